#include "dataset/combinations.h"

#include <algorithm>
#include <map>

#include "core/classes.h"
#include "core/host.h"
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

  const Array array = Array::empty(DType::Int32, {table.rows});
  const std::span<std::int32_t> codes = array.values<std::int32_t>();
  std::map<Combination, std::int32_t> met;
  Combination own(fields.size());
  for (int64_t row = 0; row < table.rows; ++row) {
    if (row % kMiB == 0) check_interrupt();
    for (size_t i = 0; i < fields.size(); ++i) own[i] = fields[i].of(row);
    codes[row] = counts(own) ? met.try_emplace(own, met.size()).first->second : -1;
  }
  std::vector<Label> labels;
  std::vector<std::int32_t> rank(met.size());
  for (const auto& [combination, code] : met) {
    rank[code] = static_cast<std::int32_t>(labels.size());
    labels.emplace_back(int64_t{rank[code]});
  }
  for (std::int32_t& code : codes) code = code < 0 ? code : rank[code];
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
