#include "dataset/lookup.h"

#include <algorithm>

#include "core/mapped.h"
#include "dataset/adapted_columns.h"
#include "dataset/concat.h"
#include "dataset/provenance.h"

namespace batchmill {
namespace {

class LookupColumn final : public Column, public Traceable {
 public:
  LookupColumn(ColumnPtr values, std::shared_ptr<const std::vector<int64_t>> rows)
      : Column(values->field(), std::ssize(*rows), values->origin()),
        values_(std::move(values)),
        rows_(std::move(rows)) {}

  Layout layout() const override { return values_->layout(); }
  Blocks blocks(int64_t block_rows) const override {
    return Blocks::regular(rows(), 1, block_rows);
  }

  void lengths(std::span<const int64_t> rows, int64_t* out) const override {
    values_->lengths(mapped(rows, [&](int64_t row) { return place_of(row); }), out);
  }

  void read(std::span<const Run> runs, const Target& target, ReadJob& job) const override {
    std::vector<Run> own;
    for (const Run& run : runs) {
      for (int64_t i = 0; i < run.count; ++i)
        own.push_back({place_of(run.row + i), 1, run.slot + i});
    }
    values_->read(own, target, job);
  }

  Provenance provenance() const override { return {{{values_}}}; }

 private:
  // The missing value is the last.
  int64_t place_of(int64_t row) const {
    return (*rows_)[row] < 0 ? values_->rows() - 1 : (*rows_)[row];
  }

  ColumnPtr values_;
  std::shared_ptr<const std::vector<int64_t>> rows_;
};

}  // namespace

ColumnPtr lookup_column(ColumnPtr values, std::shared_ptr<const std::vector<int64_t>> rows) {
  if (std::ranges::find(*rows, -1) != rows->end()) {
    ColumnPtr missing = missing_column(values->field(), 1, values->origin());
    values = concat_tables({Table::of({{"", values}}), Table::of({{"", missing}})}).column("");
  }
  return std::make_shared<LookupColumn>(std::move(values), std::move(rows));
}

}  // namespace batchmill
