#include "dataset/time_units.h"

#include "dataset/adapted_columns.h"

namespace batchmill {
namespace {

constexpr std::string_view kNote = "times in ";

}  // namespace

ColumnPtr with_time_unit(const ColumnPtr& column, std::string_view unit) {
  return noted_column(column, [note = std::string(kNote).append(unit)](Layout& layout) {
    layout.notes.push_back(note);
  });
}

std::string time_unit_of(const Column& column) {
  const Field& field = column.field();
  if (field.kind == Kind::Sparse || field.categories) return {};
  if (field.dtype != DType::Int64 && field.dtype != DType::Int32) return {};
  // The layout of ragged rows can take a read. A deferred column, which is dense, has only that.
  const Layout layout = field.kind == Kind::Dense ? column.layout() : noted_layout(column);
  for (const std::string& note : layout.notes) {
    if (note.starts_with(kNote)) return note.substr(kNote.size());
  }
  return {};
}

}  // namespace batchmill
