#include "dataset/combinations.h"

#include <algorithm>
#include <map>

#include "core/combinations.h"
#include "core/mapped.h"
#include "dataset/composite_columns.h"
#include "dataset/memory_columns.h"

namespace batchmill {
namespace {

// Each field's class, where 0 is for a missing label.
using Combination = std::vector<int64_t>;

ColumnPtr combinations(const Table& table, const std::string& first,
                       const std::vector<std::string>& others, bool (*counts)(const Combination&)) {
  if (others.empty()) return table.column(first);
  std::vector<Classes> fields{Classes(*table.column(first))};
  for (const std::string& name : others) fields.emplace_back(*table.column(name));

  Combinations all;
  for (const Classes& field : fields) all.add(field);

  std::map<Combination, int64_t> in_order;
  for (int64_t row = 0, next = 0; row < table.rows; ++row) {
    if (all.of(row) < next) continue;
    const Combination own = mapped(fields, [&](const Classes& field) { return field.of(row); });
    if (counts(own)) in_order[own] = next;
    ++next;
  }
  std::vector<Label> labels;
  std::vector<std::int32_t> rank(all.count(), -1);
  for (const auto& [combination, number] : in_order) {
    rank[number] = static_cast<std::int32_t>(labels.size());
    labels.emplace_back(int64_t{rank[number]});
  }
  const Array array = Array::empty(DType::Int32, {table.rows});
  const std::span<std::int32_t> codes = array.values<std::int32_t>();
  for (int64_t row = 0; row < table.rows; ++row) codes[row] = rank[all.of(row)];
  return categorical_column(memory_column(array, first), std::move(labels));
}

}  // namespace

ColumnPtr all_combinations(const Table& table, const std::string& first,
                           const std::vector<std::string>& others) {
  return combinations(table, first, others, [](const Combination&) { return true; });
}

ColumnPtr complete_combinations(const Table& table, const std::string& first,
                                const std::vector<std::string>& others) {
  return combinations(table, first, others,
                      [](const Combination& one) { return std::ranges::count(one, 0) == 0; });
}

}  // namespace batchmill
