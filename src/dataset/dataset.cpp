#include "batchmill/dataset.h"

#include "dataset/concat.h"
#include "dataset/memory_columns.h"
#include "dataset/take.h"

namespace batchmill {

Dataset::Dataset(Table table) : table_(std::make_shared<const Table>(std::move(table))) {
  std::vector<Field> fields;
  for (const auto& [name, column] : table_->columns)
    fields.emplace_back(column->field()).name = name;
  schema_ = std::make_shared<const Schema>(std::move(fields));
}

int64_t Dataset::size() const { return table_->rows; }

Dataset Dataset::select(const std::vector<std::string>& fields) const {
  Table view{{}, table_->rows, table_->segment_ends};
  for (const size_t i : select_names(table_->names(), fields))
    view.columns.push_back(table_->columns[i]);
  return Dataset(std::move(view));
}

Dataset Dataset::take(std::vector<int64_t> rows) const {
  normalize_rows(rows, size());
  return Dataset(take_rows(*table_, std::move(rows)));
}

Dataset Dataset::slice(int64_t begin, int64_t end) const {
  if (begin < 0 || begin > end || end > size()) {
    fail<IndexError>("rows {} to {} are out of range for a dataset of {} rows", begin, end, size());
  }
  return end - begin == size() ? *this : Dataset(slice_rows(*table_, begin, end));
}

Dataset from_arrays(const std::vector<std::pair<std::string, Value>>& fields) {
  if (fields.empty()) fail<ValueError>("expected at least one field");
  std::vector<NamedColumn> columns;
  columns.reserve(fields.size());
  for (const auto& [name, value] : fields) columns.push_back({name, memory_column(value, name)});
  return Dataset(Table::of(std::move(columns)));
}

Dataset concat(const std::vector<Dataset>& datasets) {
  std::vector<Table> tables;
  tables.reserve(datasets.size());
  for (const Dataset& dataset : datasets) tables.push_back(dataset.table());
  return Dataset(concat_tables(tables));
}

}  // namespace batchmill
