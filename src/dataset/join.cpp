#include <algorithm>

#include "batchmill/annotations.h"
#include "core/labels.h"
#include "core/text.h"
#include "dataset/categories.h"
#include "dataset/lookup.h"
#include "dataset/row_names.h"

namespace batchmill {
namespace {

std::vector<Label> distinct_keys(const Column& column) {
  std::vector<Label> keys;
  visit_labels(column, [&](std::optional<Label> key) {
    if (!key) fail<ValueError>("{} is missing in row {}", column.origin(), keys.size());
    keys.push_back(*std::move(key));
  });
  const std::vector<std::int32_t> firsts = places_among(keys, keys, "", "");
  for (int64_t row = 0; row < std::ssize(keys); ++row) {
    if (firsts[row] == row) continue;
    fail<ValueError>("{} holds '{}' more than once, in rows {} and {}", column.origin(),
                     printable(label_text(keys[row])), firsts[row], row);
  }
  return keys;
}

// For each row of `on`, the row of `keys` that has its label, or -1.
std::vector<int64_t> matching_rows(const Column& on, const Column& keys, UnseenLabel unseen) {
  Coded own = read_coded(on);
  const std::vector<std::int32_t> places =
      places_among(own.labels, distinct_keys(keys), on.origin(), keys.origin());
  const std::string absent = unplaced_text(own.codes, own.labels, places);
  if (unseen == UnseenLabel::Error && !absent.empty()) {
    fail<ValueError>("{}: {} lacks {}; unseen=\"missing\" gives them missing values", on.origin(),
                     keys.origin(), absent);
  }
  for (int64_t& code : own.codes) code = code < 0 ? -1 : places[code];
  return std::move(own.codes);
}

}  // namespace

Dataset join_fields(const Dataset& dataset, const std::string& on, const Dataset& other,
                    const std::string& key, UnseenLabel unseen) {
  Table view = dataset.table();
  ColumnPtr own = on == "obs_names" ? cell_names_of(view) : nullptr;
  if (!own) own = view.column(on);
  const auto rows = std::make_shared<const std::vector<int64_t>>(
      matching_rows(*own, *other.table().column(key), unseen));
  const bool are_cells = view.row_names || on.starts_with("obs/") || on == "obs_names";
  for (const auto& [name, column] : other.table().columns) {
    if (name == key) continue;
    const std::string field = are_cells ? "obs/" + name : name;
    if (dataset.schema().contains(field)) {
      fail<ValueError>("cannot join: there is a field '{}' already; rename or drop one of the two",
                       field);
    }
    if (!holds_labels(column->field())) {
      fail<ValueError>("{}: expected one number, string or category a row, found {}",
                       column->origin(), type_text(column->field()));
    }
    view.columns.push_back({field, lookup_column(column, rows)});
  }
  return Dataset(std::move(view));
}

}  // namespace batchmill
