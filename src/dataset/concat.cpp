#include "dataset/concat.h"

#include <algorithm>
#include <map>

#include "core/dtype.h"
#include "core/text.h"

namespace batchmill {
namespace {

// Categories keep the order in which they are first met.
void unify_categories(Field& field, std::vector<ConcatPart>& parts) {
  std::vector<Label> labels;
  std::map<Label, std::int32_t> codes;
  for (ConcatPart& part : parts) {
    const Field& own = part.column->field();
    field.ordered &= own.ordered && *own.categories == *field.categories;
    std::vector<std::int32_t> map;
    for (const Label& label : *own.categories) {
      const auto [entry, is_new] = codes.emplace(label, labels.size());
      if (is_new) labels.push_back(label);
      map.push_back(entry->second);
    }
    part.map = std::make_shared<const std::vector<std::int32_t>>(std::move(map));
  }
  field.categories = std::make_shared<const std::vector<Label>>(std::move(labels));
}

ColumnPtr join_columns(std::vector<ConcatPart> parts) {
  const Column& first = *parts[0].column;
  Field field = first.field();
  for (const ConcatPart& part : parts) {
    const Field& own = part.column->field();
    if (own.kind != field.kind || own.shape != field.shape ||
        !own.categories != !field.categories || own.enum_values != field.enum_values) {
      fail<ValueError>("{} is {}, but {} is {}", part.column->origin(), type_text(own),
                       first.origin(), type_text(first.field()));
    }
    if (own.columns && field.columns && *own.columns != *field.columns) {
      fail<ValueError>("{} has other columns than {}", part.column->origin(), first.origin());
    }
    field.dtype = promote(field.dtype, own.dtype);
    field.fixed_length &= own.fixed_length;
  }
  if (field.categories) unify_categories(field, parts);
  return concat_column(std::move(field), std::move(parts));
}

}  // namespace

Table concat_tables(const std::vector<Table>& tables) {
  if (tables.empty()) fail<ValueError>("expected at least one dataset to concatenate");
  if (tables.size() == 1) return tables[0];
  const std::vector<std::string> names = tables[0].names();
  Table joined;
  for (size_t i = 0; i < tables.size(); ++i) {
    if (!std::ranges::is_permutation(tables[i].names(), names)) {
      fail<ValueError>("dataset {} has the fields {}, but the first has {}", i,
                       join(tables[i].names()), join(names));
    }
    for (const int64_t end : tables[i].segment_ends) {
      if (end > 0) joined.segment_ends.push_back(joined.rows + end);
    }
    joined.rows += tables[i].rows;
  }
  if (joined.segment_ends.empty()) joined.segment_ends.push_back(0);
  for (const std::string& name : names) {
    std::vector<ConcatPart> parts;
    parts.reserve(tables.size());
    for (const Table& table : tables) parts.push_back({table.column(name)});
    joined.columns.push_back({name, join_columns(std::move(parts))});
  }
  return joined;
}

}  // namespace batchmill
