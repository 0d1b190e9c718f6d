#include "statistics/tally.h"

#include "core/dtype.h"

namespace batchmill::stats {

std::unique_ptr<Tally> tally_columns(const FieldPass& pass, const Grouping& groups,
                                     const std::string& title, Adjustment change) {
  const Field& field = pass.field();
  auto tally = (field.kind == Kind::Sparse ? sparse_tally : dense_tally)(field, groups, change);
  pass.run(title, std::bind_front(&Tally::add, tally.get()));
  return tally;
}

Elements::Elements(const Stretch& stretch) : items_(std::get_if<Array>(&stretch.value)) {
  if (const auto* csr = std::get_if<Csr>(&stretch.value)) {
    items_ = &csr->data;
    offsets_ = &csr->indptr;
  } else if (const auto* ragged = std::get_if<Ragged>(&stretch.value)) {
    items_ = &ragged->values;
    offsets_ = &ragged->offsets;
  }
}

int64_t Elements::begin(int64_t row) const {
  if (!offsets_) return row;
  const std::byte* const offsets = offsets_->data.get();
  return offsets_->dtype == DType::Int32 ? load<std::int32_t>(offsets, row)
                                         : load<int64_t>(offsets, row);
}

void Elements::read(int64_t first, std::span<double> out) const {
  convert(items_->data.get() + first * item_size(items_->dtype), items_->dtype,
          std::as_writable_bytes(out).data(), DType::Float64, std::ssize(out));
}

}  // namespace batchmill::stats
