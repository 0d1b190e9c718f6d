#include "dataset/source_rows.h"

#include <numeric>
#include <set>

#include "batchmill/annotations.h"
#include "dataset/base_columns.h"
#include "dataset/claims.h"

namespace batchmill {
namespace {

class CountingColumn final : public MemoryColumn {
 public:
  explicit CountingColumn(int64_t rows) : MemoryColumn({.dtype = DType::Int64}, rows, "rows") {}

 private:
  void copy(const Run& run, const Target& target) const override {
    std::vector<int64_t> numbers(run.count);
    std::iota(numbers.begin(), numbers.end(), run.row);
    target.put(run.slot, reinterpret_cast<const std::byte*>(numbers.data()), DType::Int64,
               run.count);
  }
};

}  // namespace

ColumnPtr counting_column(int64_t rows) { return std::make_shared<CountingColumn>(rows); }

ColumnPtr concat_source_rows(const std::vector<const Table*>& tables) {
  std::vector<ConcatPart> parts;
  for (const Table* table : tables) {
    if (!parts.emplace_back(ConcatPart{table->source_rows}).column) return nullptr;
  }
  ColumnPtr all = concat_column({.dtype = DType::Int64}, std::move(parts));
  std::set<ColumnPtr> opened;
  visit_sources(all,
                [&](const ConcatPart& part, const Provenance&) { opened.insert(part.column); });
  return opened.size() == 1 ? all : nullptr;
}

std::vector<int64_t> source_rows(const Dataset& dataset) {
  require_plausible_at_once(dataset.table(), dataset.size());
  return read_integers(*dataset.table().source_rows);
}

}  // namespace batchmill
