#include "batchmill/dataset.h"

#include <set>

#include "core/mapped.h"
#include "core/text.h"
#include "dataset/concat.h"
#include "dataset/genes.h"
#include "dataset/memory_columns.h"
#include "dataset/row_names.h"
#include "dataset/source_rows.h"
#include "dataset/take.h"
#include "dataset/uneven_rows.h"
#include "dataset/windows.h"

namespace batchmill {

Dataset::Dataset(Table table) {
  if (!table.source_rows) table.source_rows = counting_column(table.rows);
  table_ = std::make_shared<const Table>(std::move(table));
  std::vector<Field> fields;
  for (const auto& [name, column] : table_->columns)
    fields.emplace_back(column->field()).name = name;
  schema_ = std::make_shared<const Schema>(std::move(fields));
}

int64_t Dataset::size() const { return table_->rows; }

Dataset Dataset::select(const std::vector<std::string>& fields) const {
  if (fields.empty()) fail<ValueError>("expected at least one field");
  Table view = *table_;
  view.columns.clear();
  for (const size_t i : select_names(table_->names(), fields))
    view.columns.push_back(table_->columns[i]);
  if (const NamedColumn* matrix = main_matrix(*table_); matrix && !main_matrix(view)) {
    view.genes = [column = matrix->column] { return ColumnPtr(column); };
  }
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

Dataset Dataset::rename(const std::vector<std::pair<std::string, std::string>>& names) const {
  const NameIndex index(table_->names());
  std::vector<NamedColumn> columns = table_->columns;
  std::vector<bool> renamed(columns.size());
  for (const auto& [from, to] : names) {
    for (const size_t i : index.require(from)) {
      const std::string& old = table_->columns[i].name;
      if (renamed[i]) fail<ValueError>("the field '{}' is given two new names", old);
      renamed[i] = true;
      const std::string_view below =
          old == from ? "" : trim_slashes(std::string_view(old).substr(trim_slashes(from).size()));
      columns[i].name = trim_slashes(fmt::format("{}/{}", trim_slashes(to), below));
      if (columns[i].name.empty()) fail<ValueError>("the new name of '{}' is empty", old);
    }
  }
  Table view = *table_;
  view.columns = Table::of(std::move(columns)).columns;
  return Dataset(std::move(view));
}

Dataset Dataset::windows(
    const std::vector<std::pair<std::string, std::vector<int64_t>>>& offsets) const {
  return Dataset(window_rows(*table_, offsets));
}

Dataset from_arrays(const std::vector<std::pair<std::string, Value>>& fields) {
  if (fields.empty()) fail<ValueError>("expected at least one field");
  std::vector<NamedColumn> columns;
  columns.reserve(fields.size());
  for (const auto& [name, value] : fields) columns.push_back({name, memory_column(value, name)});
  return Dataset(Table::of(std::move(columns)));
}

Dataset concat(const std::vector<Dataset>& datasets) {
  std::vector<Table> tables = mapped(datasets, &Dataset::table);
  make_uneven_bytes_ragged(tables);
  return Dataset(concat_tables(tables));
}

Dataset zip(const std::vector<Dataset>& datasets) {
  if (datasets.empty()) fail<ValueError>("expected at least one dataset to zip");
  Table joined{.rows = datasets[0].size(), .source_rows = datasets[0].table().source_rows};
  std::set<std::string_view> names;
  std::set<int64_t> edges;
  std::vector<const Table*> tables;
  for (size_t i = 0; i < datasets.size(); ++i) {
    const Table& table = datasets[i].table();
    if (table.rows != joined.rows) {
      fail<ValueError>("cannot zip: dataset 0 ({}) has {} rows, but dataset {} ({}) has {}",
                       join(datasets[0].table().names(), ", ", 5), joined.rows, i,
                       join(table.names(), ", ", 5), table.rows);
    }
    for (const NamedColumn& column : table.columns) {
      if (!names.insert(column.name).second) {
        fail<ValueError>(
            "cannot zip: dataset {} has a field '{}' as an earlier one does; rename it", i,
            column.name);
      }
      joined.columns.push_back(column);
    }
    if (!joined.genes) joined.genes = table.genes;
    joined.scattered |= table.scattered;
    tables.push_back(&table);
    edges.insert(table.segment_ends.begin(), table.segment_ends.end());
  }
  joined.row_names = zip_names(tables);
  joined.segment_ends.assign(edges.begin(), edges.end());
  return Dataset(std::move(joined));
}

}  // namespace batchmill
