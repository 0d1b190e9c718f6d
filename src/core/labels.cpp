#include "core/labels.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "core/dtype.h"

namespace batchmill {
namespace {

template <class T>
T number_at(const Rows& rows, int64_t slot) {
  T value{};
  convert(rows.at(slot), rows.dtype, reinterpret_cast<std::byte*>(&value), dtype_of<T>(), 1);
  return value;
}

std::optional<Label> label_at(const Field& field, const Rows& rows, int64_t slot) {
  if (field.kind == Kind::String) {
    const int64_t size = rows.sizes()[slot];
    if (size == Rows::kMissing) return std::nullopt;
    return std::string(reinterpret_cast<const char*>(rows.at(slot)), size);
  }
  if (field.dtype == DType::Bool) return number_at<bool>(rows, slot);
  if (is_float(field.dtype)) {
    const auto value = number_at<double>(rows, slot);
    return std::isnan(value) ? std::nullopt : std::optional<Label>(value);
  }
  const auto value = number_at<int64_t>(rows, slot);
  if (field.categories) return value < 0 ? std::nullopt : std::optional((*field.categories)[value]);
  // No other kind of label can hold the upper half of uint64.
  if (value < 0 && is_unsigned(field.dtype)) return std::to_string(static_cast<uint64_t>(value));
  return value;
}

}  // namespace

int64_t rows_at_once(const Column& column) {
  // The chunk on the edge between two reads is decoded twice.
  return std::clamp<int64_t>(std::llround(4 * column.layout().chunk_rows), 1 << 18, 1 << 20);
}

void visit_labels(const Column& column, const std::function<void(std::optional<Label>)>& visit) {
  if (!holds_labels(column.field())) {
    fail<ValueError>("{}: expected one number, string or category a row, found {}", column.origin(),
                     type_text(column.field()));
  }
  require_plausible(column, column.rows());
  const int64_t step = rows_at_once(column);
  for (int64_t first = 0; first < column.rows(); first += step) {
    const Rows rows = read_range(column, first, std::min(column.rows(), first + step));
    for (int64_t slot = 0; slot < rows.count; ++slot) visit(label_at(column.field(), rows, slot));
  }
}

bool holds_labels(const Field& field) { return field.shape.empty() && !is_complex(field.dtype); }

std::vector<std::optional<Label>> read_labels(const Column& column) {
  std::vector<std::optional<Label>> labels;
  visit_labels(column, [&](std::optional<Label> label) { labels.push_back(std::move(label)); });
  return labels;
}

Coded read_coded(const Column& column) {
  if (column.field().categories) return {read_integers(column), *column.field().categories};
  Coded coded;
  std::map<Label, int64_t> first_met;
  visit_labels(column, [&](const std::optional<Label>& label) {
    coded.codes.push_back(label ? first_met.try_emplace(*label, first_met.size()).first->second
                                : -1);
  });
  std::vector<int64_t> rank(first_met.size());
  for (const auto& [label, code] : first_met) {
    rank[code] = std::ssize(coded.labels);
    coded.labels.push_back(label);
  }
  for (int64_t& code : coded.codes) code = code < 0 ? code : rank[code];
  return coded;
}

}  // namespace batchmill
