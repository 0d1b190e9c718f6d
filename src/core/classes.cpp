#include "core/classes.h"

#include <algorithm>
#include <unordered_map>

#include "core/dtype.h"
#include "core/labels.h"

namespace batchmill {

Classes::Classes(const Column& column) {
  const bool is_categorical = column.field().categories && holds_labels(column.field());
  is_categorical ? read_categorical(column) : read_values(column);
  for (int64_t row = 0; row < rows(); ++row) ++sizes_[of(row)];
}

void Classes::read_categorical(const Column& column) {
  require_plausible(column, column.rows());
  sizes_.resize(column.field().categories->size() + 1);
  const int64_t step = rows_at_once(column);
  for (int64_t first = 0; first < column.rows(); first += step) {
    const Rows some = read_range(column, first, std::min(column.rows(), first + step));
    std::vector<int64_t> codes(some.count);
    convert(some.at(0), some.dtype, reinterpret_cast<std::byte*>(codes.data()), DType::Int64,
            some.count);
    for (const int64_t code : codes) codes_.push_back(code < 0 ? 0 : code + 1);
  }
}

void Classes::read_values(const Column& column) {
  std::unordered_map<Label, int64_t> met;
  visit_labels(column, [&](const std::optional<Label>& label) {
    codes_.push_back(label ? met.try_emplace(*label, std::ssize(met) + 1).first->second : 0);
  });
  std::vector<const std::pair<const Label, int64_t>*> sorted;
  sorted.reserve(met.size());
  for (const auto& entry : met) sorted.push_back(&entry);
  std::ranges::sort(sorted, [](const auto* a, const auto* b) { return a->first < b->first; });
  class_of_code_.resize(met.size() + 1);
  sizes_.resize(met.size() + 1);
  int64_t number = 0;
  for (const auto* entry : sorted) class_of_code_[entry->second] = ++number;
}

}  // namespace batchmill
