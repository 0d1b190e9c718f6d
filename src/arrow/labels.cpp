#include "arrow/labels.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>

#include "core/host.h"
#include "dataset/adapted_columns.h"
#include "dataset/composite_columns.h"
#include "dataset/concat.h"
#include "dataset/concat_column.h"

namespace batchmill::arrow {
namespace {

// The one order that agrees with each batch's. Unset if there is none, or there are several.
std::optional<std::vector<Label>> common_order(const std::vector<ColumnPtr>& batches) {
  struct Place {
    std::set<Label> next;
    int64_t earlier = 0;
  };
  std::map<Label, Place> places;
  for (const ColumnPtr& batch : batches) {
    Place* before = nullptr;
    for (const Label& label : *batch->field().categories) {
      Place& place = places[label];
      if (before && before->next.insert(label).second) ++place.earlier;
      before = &place;
    }
  }
  std::vector<Label> order;
  for (const auto& [label, place] : places) {
    if (place.earlier == 0) order.push_back(label);
  }
  for (size_t done = 0; done < places.size(); ++done) {
    if (order.size() != done + 1) return std::nullopt;
    for (const Label& label : places[order[done]].next) {
      if (--places[label].earlier == 0) order.push_back(label);
    }
  }
  return order;
}

ColumnPtr join_in_order(const std::vector<ColumnPtr>& batches, std::vector<Label> order) {
  std::map<Label, std::int32_t> codes;
  for (const Label& label : order) codes.emplace(label, codes.size());
  std::vector<ConcatPart> parts;
  for (const ColumnPtr& batch : batches) {
    std::vector<std::int32_t> map;
    for (const Label& label : *batch->field().categories) map.push_back(codes.at(label));
    parts.push_back({batch, std::make_shared<const std::vector<std::int32_t>>(std::move(map))});
  }
  Field field = batches[0]->field();
  field.categories = std::make_shared<const std::vector<Label>>(std::move(order));
  return concat_column(std::move(field), std::move(parts));
}

ColumnPtr named_integers(const ColumnPtr& column) {
  return noted_column(column, [](Layout& layout) { layout.named_integers = true; });
}

}  // namespace

ColumnPtr join_batches(const std::string& name, const std::vector<ColumnPtr>& batches) {
  if (batches.size() > 1 && batches[0]->field().ordered) {
    if (auto order = common_order(batches)) return join_in_order(batches, *std::move(order));
    warn(fmt::format(
        "{}: its categories are taken as unordered, since the dictionaries of its record batches "
        "do not fix one order; give every batch the same dictionary",
        name));
  }
  std::vector<Table> tables;
  tables.reserve(batches.size());
  for (const ColumnPtr& batch : batches) tables.push_back(Table::of({{name, batch}}));
  return concat_tables(tables).columns[0].column;
}

ColumnPtr with_class_names(const ColumnPtr& column, const std::vector<std::string>& names) {
  Field field = column->field();
  if (field.dtype != DType::Int64) return column;
  const std::vector<Label> labels(names.begin(), names.end());
  // This is the form in which `to_arrow`, and so a pickle, has such a field.
  if (field.categories) {
    return *field.categories == labels ? named_integers(column) : column;
  }
  const auto is_code = [&](int64_t value) { return value >= -1 && value < std::ssize(names); };
  if (field.shape.empty() && std::ranges::all_of(read_integers(*column), is_code)) {
    return named_integers(categorical_column(column, labels));
  }
  for (const std::string& name : names) {
    field.enum_values.emplace_back(name, std::ssize(field.enum_values));
  }
  return named_integers(described_column(column, std::move(field)));
}

}  // namespace batchmill::arrow
