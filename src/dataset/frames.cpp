// The tables of a dataset's cells and genes.

#include <algorithm>

#include "batchmill/annotations.h"
#include "core/dtype.h"
#include "core/labels.h"
#include "dataset/claims.h"
#include "dataset/concat.h"
#include "dataset/genes.h"
#include "dataset/lookup.h"
#include "dataset/row_names.h"

namespace batchmill {
namespace {

constexpr std::string_view kObs = "obs/";

std::vector<std::string> numbers_as_names(int64_t count) {
  std::vector<std::string> names(count);
  for (int64_t i = 0; i < count; ++i) names[i] = std::to_string(i);
  return names;
}

// Set if some file stores the column with a mask, and no other has fractions in it.
std::optional<DType> nullable_type(const ColumnPtr& column) {
  if (column->field().categories) return std::nullopt;
  std::optional<DType> type;
  bool is_masked = false;
  bool has_plain_floats = false;
  visit_sources(column, [&](const ConcatPart& part, const Provenance& source) {
    const DType own = source.masked.value_or(part.column->field().dtype);
    is_masked |= source.masked.has_value();
    has_plain_floats |= !source.masked && is_float(own);
    type = promote(type.value_or(own), own);
  });
  return is_masked && !has_plain_floats ? type : std::nullopt;
}

Frame frame_of(std::vector<std::string> index, std::string index_name,
               std::vector<NamedColumn> columns) {
  std::map<std::string, DType> nullable;
  for (const auto& [name, column] : columns) {
    if (const std::optional<DType> type = nullable_type(column)) nullable[name] = *type;
  }
  const int64_t rows = std::ssize(index);
  return {std::move(index), std::move(index_name), Dataset(Table{std::move(columns), rows, {rows}}),
          std::move(nullable)};
}

// Takes in the files' tables of genes one by one, and keeps those that have a gene first.
class GeneMerger {
 public:
  explicit GeneMerger(int64_t genes) : rows_(genes, -1) {}

  // `map` leads from its rows to the genes.
  void add(const Table& table, const IndexMap& map) {
    const ColumnPtr names = table.row_names ? table.row_names() : nullptr;
    const std::string index_name = names ? names->field().name : "";
    if (files_++ == 0) {
      index_name_ = index_name;
      for (const NamedColumn& one : table.columns) properties_.push_back({one.name});
    }
    if (index_name != index_name_) index_name_.clear();
    const std::vector<std::string> own = table.names();
    std::erase_if(properties_, [&](const Property& one) {
      return std::ranges::find(own, one.name) == own.end();
    });
    if (properties_.empty()) return;

    // Of several rows that are summed into one gene, the first speaks for it.
    std::vector<int64_t> row_of(rows_.size(), -1);
    for (int64_t row = table.rows - 1; row >= 0; --row) {
      const int64_t gene = map ? map->at(row) : row;
      if (gene >= 0) row_of.at(gene) = row;
    }
    std::erase_if(properties_,
                  [&](Property& one) { return !agrees(one, *table.column(one.name), row_of); });
    keep(table, row_of);
  }

  const std::string& index_name() const { return index_name_; }

  std::vector<NamedColumn> columns() const {
    const auto rows = std::make_shared<const std::vector<int64_t>>(rows_);
    std::vector<NamedColumn> columns;
    for (const Property& one : properties_) {
      try {
        columns.push_back({one.name, lookup_column(concat_tables(one.parts).column(""), rows)});
      } catch (const ValueError&) {
        continue;  // One file has text here and another numbers, which is no agreement either.
      }
    }
    return columns;
  }

 private:
  struct Property {
    std::string name;
    std::vector<Table> parts;
    // The values of all the parts in turn, as far as they have been compared.
    std::vector<std::optional<Label>> labels;
    size_t parts_read = 0;
  };

  bool agrees(Property& known, const Column& column, const std::vector<int64_t>& row_of) const {
    if (known.parts.empty()) return true;
    for (; known.parts_read < known.parts.size(); ++known.parts_read) {
      std::ranges::move(read_labels(*known.parts[known.parts_read].column("")),
                        std::back_inserter(known.labels));
    }
    const std::vector<std::optional<Label>> own = read_labels(column);
    for (size_t gene = 0; gene < rows_.size(); ++gene) {
      if (rows_[gene] < 0 || row_of[gene] < 0) continue;
      if (known.labels[rows_[gene]] != own[row_of[gene]]) return false;
    }
    return true;
  }

  void keep(const Table& table, const std::vector<int64_t>& row_of) {
    bool is_needed = files_ == 1;
    for (size_t gene = 0; gene < rows_.size(); ++gene) {
      if (rows_[gene] >= 0 || row_of[gene] < 0) continue;
      rows_[gene] = kept_rows_ + row_of[gene];
      is_needed = true;
    }
    if (!is_needed) return;
    for (Property& one : properties_)
      one.parts.push_back(Table::of({{"", table.column(one.name)}}));
    kept_rows_ += table.rows;
  }

  // Each gene's row among those of the kept tables, or -1.
  std::vector<int64_t> rows_;
  int64_t kept_rows_ = 0;
  int64_t files_ = 0;
  std::vector<Property> properties_;
  std::string index_name_;
};

}  // namespace

Frame obs_frame(const Dataset& dataset) {
  const Table& table = dataset.table();
  require_plausible_at_once(table, table.rows);
  std::vector<NamedColumn> columns;
  for (const auto& [name, column] : table.columns) {
    if (name.starts_with(kObs) && column->field().shape.empty()) {
      columns.push_back({name.substr(kObs.size()), column});
    }
  }
  const ColumnPtr names = cell_names_of(table);
  return frame_of(names ? read_strings(*names) : numbers_as_names(table.rows),
                  names ? names->field().name : "", std::move(columns));
}

Frame var_frame(const Dataset& dataset) {
  const ColumnPtr matrix = gene_axis(dataset.table());
  if (!matrix) refuse_no_genes(dataset.table());
  const Field& field = matrix->field();
  GeneMerger merger(field.shape[0]);
  visit_sources(matrix, [&](const ConcatPart& part, const Provenance& source) {
    Table table = source.genes ? source.genes() : Table{};
    std::erase_if(table.columns,
                  [](const auto& one) { return !holds_labels(one.column->field()); });
    table.rows = product(part.column->field().shape);
    for (const auto& [name, column] : table.columns) {
      if (column->rows() == table.rows) continue;
      fail<FormatError>("{}: expected a value for each of {} genes, found {}", column->origin(),
                        table.rows, column->rows());
    }
    merger.add(table, part.map);
  });
  return frame_of(field.columns ? *field.columns : numbers_as_names(field.shape[0]),
                  merger.index_name(), merger.columns());
}

}  // namespace batchmill
