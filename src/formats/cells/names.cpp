#include "formats/cells/names.h"

#include <map>

#include "core/labels.h"
#include "core/random.h"
#include "dataset/memory_columns.h"

namespace batchmill::cells {
namespace {

std::vector<std::string> read_texts(const Column& column) {
  if (!holds_labels(column.field())) {
    fail<FormatError>("{}: expected one name a row, found {}", column.origin(),
                      type_text(column.field()));
  }
  if (column.field().kind == Kind::String) return read_strings(column);
  std::vector<std::string> texts;
  for (const auto& label : read_labels(column)) texts.push_back(label ? label_text(*label) : "");
  return texts;
}

}  // namespace

Names shared_names(std::vector<std::string> names) {
  static Mutex mutex;
  static std::map<uint64_t, Names::weak_type> known;
  uint64_t key = 0;
  for (const std::string& name : names) key = key_of_text(name, key);

  const std::lock_guard lock(mutex);
  if (Names same = known[key].lock(); same && *same == names) return same;
  std::erase_if(known, [](const auto& entry) { return entry.second.expired(); });
  auto shared = std::make_shared<const std::vector<std::string>>(std::move(names));
  known[key] = shared;
  return shared;
}

Names read_names(const Column& column) { return shared_names(read_texts(column)); }

ColumnPtr as_names(ColumnPtr column) {
  if (column->field().kind == Kind::String) return column;
  return memory_column(Strings::copy_of(read_texts(*column)), column->origin());
}

std::vector<std::string> numbered_names(int64_t count) {
  std::vector<std::string> names;
  names.reserve(count);
  for (int64_t i = 0; i < count; ++i) names.push_back(std::to_string(i));
  return names;
}

ColumnPtr with_names(ColumnPtr matrix, Names names, GeneTable genes) {
  Field field = matrix->field();
  const bool numeric = field.kind == Kind::Dense || field.kind == Kind::Sparse;
  if (!numeric || field.shape != Shape{std::ssize(*names)}) {
    fail<FormatError>("{}: expected a number for each of {} genes in a row, found {}",
                      matrix->origin(), names->size(), type_text(field));
  }
  field.columns = std::move(names);
  return described_column(std::move(matrix), std::move(field), std::move(genes));
}

}  // namespace batchmill::cells
