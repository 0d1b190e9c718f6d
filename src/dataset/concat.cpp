#include "dataset/concat.h"

#include <algorithm>
#include <ranges>

#include "core/dtype.h"
#include "core/labels.h"
#include "core/text.h"
#include "dataset/adapted_columns.h"
#include "dataset/categories.h"
#include "dataset/concat_column.h"
#include "dataset/genes.h"
#include "dataset/row_names.h"
#include "dataset/source_rows.h"
#include "dataset/time_units.h"

namespace batchmill {
namespace {

// Writers store the same labels as a categorical in one file and plainly in the next, depending on
// how many repeat. Numbers beside named categories are more likely to be codes, and are refused.
ColumnPtr as_categorical(const ColumnPtr& column, const Field& like) {
  if (column->field().categories || !holds_labels(column->field())) return column;
  Coded coded = read_coded(*column);
  if (!coded.labels.empty() && !like.categories->empty() &&
      is_text(coded.labels[0]) != is_text(like.categories->front())) {
    return column;
  }
  return coded_column(std::move(coded), column->origin());
}

// Names that a source merely gave to its integers yield to a part that has the numbers alone, or
// other names for them that cannot be matched.
void drop_unshared_names(std::vector<ConcatPart>& parts) {
  const auto holds_text = [](const ConcatPart& part) {
    const Field& own = part.column->field();
    if (!own.categories) return own.kind == Kind::String;
    return own.categories->empty() || is_text(own.categories->front());
  };
  const auto is_like_first = [&](const ConcatPart& part) {
    const Field& own = part.column->field();
    return !own.enum_values.empty() && own.enum_values == parts[0].column->field().enum_values;
  };
  if (std::ranges::all_of(parts, holds_text) || std::ranges::all_of(parts, is_like_first)) return;
  for (ConcatPart& part : parts) {
    const Field& own = part.column->field();
    if (!own.categories && own.enum_values.empty()) continue;
    if (!part.column->layout().named_integers) continue;
    part.column =
        described_column(part.column, {.kind = own.kind, .dtype = own.dtype, .shape = own.shape});
  }
}

// Gives parts that hold the same things in different forms the form that can hold them all.
void match_forms(std::vector<ConcatPart>& parts) {
  std::optional<Field> categorical;
  bool sparse = false;
  for (const ConcatPart& part : parts) {
    const Field& own = part.column->field();
    sparse |= own.kind == Kind::Sparse;
    if (own.categories && (!categorical || categorical->categories->empty())) categorical = own;
  }
  for (ConcatPart& part : parts) {
    const Field& own = part.column->field();
    if (sparse && own.kind == Kind::Dense && own.shape.size() == 1) {
      part.column = as_sparse(part.column);
    } else if (categorical) {
      part.column = as_categorical(part.column, *categorical);
    }
  }
}

void require_one_time_unit(const std::vector<ConcatPart>& parts) {
  const Column* first = nullptr;
  std::string unit;
  for (const ConcatPart& part : parts) {
    const std::string own = time_unit_of(*part.column);
    if (own.empty() || own == unit) continue;
    if (first) {
      fail<ValueError>("{} counts time in {}, but {} in {}; leave it out, or save both in one unit",
                       part.column->origin(), own, first->origin(), unit);
    }
    first = part.column.get();
    unit = own;
  }
}

ColumnPtr join_columns(std::vector<ConcatPart> parts) {
  require_one_time_unit(parts);
  drop_unshared_names(parts);
  match_forms(parts);
  const Column& first = *parts[0].column;
  const Column* named = nullptr;
  Field field = first.field();
  for (const ConcatPart& part : parts) {
    const Field& own = part.column->field();
    if (own.kind != field.kind || own.shape != field.shape ||
        !own.categories != !field.categories) {
      const bool differs_behind =
          own.shape.size() == field.shape.size() &&
          !std::ranges::equal(own.shape | std::views::drop(2), field.shape | std::views::drop(2));
      fail<ValueError>("{} is {}, but {} is {}{}", part.column->origin(), type_text(own),
                       first.origin(), type_text(first.field()),
                       differs_behind ? ". Only the first two axes of a row can be ragged; slices= "
                                        "cuts the others to one length"
                                      : "");
    }
    if (own.enum_values != field.enum_values) {
      fail<ValueError>("{} has other enum members than {}", part.column->origin(), first.origin());
    }
    if (own.columns && !named) {
      named = part.column.get();
      field.columns = own.columns;
    } else if (own.columns && own.columns != field.columns && *own.columns != *field.columns) {
      fail<ValueError>("{} has other columns than {}", part.column->origin(), named->origin());
    }
    field.dtype = promote(field.dtype, own.dtype);
    field.fixed_length &= own.fixed_length;
    field.binary |= own.binary;
  }
  if (field.categories) unify_categories(field, parts);
  return concat_column(std::move(field), std::move(parts));
}

std::function<ColumnPtr()> concat_genes(const std::vector<const Table*>& tables) {
  const auto all = std::make_shared<std::vector<std::function<ColumnPtr()>>>();
  for (const Table* table : tables) {
    if (!all->emplace_back(table->genes)) return {};
  }
  return [all] {
    std::vector<ConcatPart> parts;
    for (const auto& open : *all) parts.push_back({open()});
    return join_columns(std::move(parts));
  };
}

}  // namespace

Table concat_tables(const std::vector<Table>& tables) {
  if (tables.empty()) fail<ValueError>("expected at least one dataset to concatenate");
  // Writers give empty arrays any type, so a table with no rows has no say.
  std::vector<const Table*> filled;
  for (const Table& table : tables) {
    if (table.rows > 0) filled.push_back(&table);
  }
  if (filled.size() < 2) return filled.empty() ? tables[0] : *filled[0];

  const std::vector<std::string> names = filled[0]->names();
  Table joined{.row_names = concat_names(filled), .source_rows = concat_source_rows(filled)};
  for (const Table* table : filled) {
    if (!std::ranges::is_permutation(table->names(), names)) {
      fail<ValueError>("dataset {} has the fields {}, but dataset {} has {}", table - tables.data(),
                       join(table->names()), filled[0] - tables.data(), join(names));
    }
    joined.scattered |= table->scattered;
    const int64_t before = std::exchange(joined.rows, sum(joined.rows, table->rows));
    for (const int64_t end : table->segment_ends) {
      if (end > 0) joined.segment_ends.push_back(before + end);
    }
  }
  for (size_t i = 0; i < names.size(); ++i) {
    std::vector<ConcatPart> parts;
    parts.reserve(filled.size());
    for (const Table* table : filled) {
      const NamedColumn& same_place = table->columns[i];
      parts.push_back({same_place.name == names[i] ? same_place.column : table->column(names[i])});
    }
    joined.columns.push_back({names[i], join_columns(std::move(parts))});
  }
  if (!main_matrix(joined)) joined.genes = concat_genes(filled);
  return joined;
}

}  // namespace batchmill
