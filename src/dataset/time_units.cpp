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
  // The layout of other fields can take a read.
  if (field.kind != Kind::Dense || field.categories) return {};
  if (field.dtype != DType::Int64 && field.dtype != DType::Int32) return {};
  for (const std::string& note : column.layout().notes) {
    if (note.starts_with(kNote)) return note.substr(kNote.size());
  }
  return {};
}

}  // namespace batchmill
