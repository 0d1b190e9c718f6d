#include <algorithm>
#include <array>
#include <bit>
#include <optional>

#include "codec/packed_layout.h"
#include "codec/packed_row.h"
#include "core/dtype.h"

namespace batchmill::codec {
namespace {

using namespace packed;

template <class Index>
BATCHMILL_INLINED bool has_ignored(const Index* indices, int64_t count) {
  Index most = 0;
  for (int64_t i = 0; i < count; ++i) most = std::max(most, indices[i]);
  return most == kIgnored<Index>;
}

BATCHMILL_CLONED bool has_ignored(const SparseRow& row) {
  return row.index_dtype == DType::UInt16
             ? has_ignored(reinterpret_cast<const uint16_t*>(row.indices), row.count)
             : has_ignored(reinterpret_cast<const uint32_t*>(row.indices), row.count);
}

// Copies every entry and moves on only past those that stay, as a branch could not be predicted.
template <class Index, size_t kWidth>
int64_t drop_ignored(const SparseRow& row, std::byte* values, std::byte* indices) {
  const auto [count, all_values, dtype, all_indices, index_dtype] = row;
  int64_t kept = 0;
  for (int64_t i = 0; i < count; ++i) {
    const auto index = load<Index>(all_indices, i);
    store(indices, kept, index);
    std::memcpy(values + kept * kWidth, all_values + i * kWidth, kWidth);
    kept += index != kIgnored<Index>;
  }
  return kept;
}

template <class Index>
int64_t drop_ignored(const SparseRow& row, std::byte* values, std::byte* indices) {
  constexpr std::array kByWidth{drop_ignored<Index, 1>, drop_ignored<Index, 2>,
                                drop_ignored<Index, 4>, drop_ignored<Index, 8>,
                                drop_ignored<Index, 16>};
  const auto width = static_cast<uint64_t>(item_size(row.dtype));
  return kByWidth[std::countr_zero(width)](row, values, indices);
}

// The sum of the ignored values, if all values are whole and any sum of them fits a float32.
template <class T, class Index>
std::optional<T> sum_of_ignored(const SparseRow& row, const Index* indices) {
  constexpr std::int32_t kLimit = 1 << 24;
  const auto* const values = reinterpret_cast<const T*>(row.values);
  int64_t total = 0;
  int64_t ignored = 0;
  bool whole = true;
  for (int64_t i = 0; i < row.count; ++i) {
    const auto value = static_cast<double>(values[i]);
    const auto count = static_cast<std::int32_t>(value >= 0 && value < kLimit ? value : 0);
    whole &= count == value;
    total += count;
    ignored += indices[i] == kIgnored<Index> ? count : 0;
  }
  const auto sum = static_cast<T>(ignored);
  const bool fits = total < kLimit && static_cast<int64_t>(sum) == ignored;
  return whole && fits ? std::optional(sum) : std::nullopt;
}

}  // namespace

SparseRow RowPacker::without_unselected(const SparseRow& row, Unselected unselected) {
  if (unselected == Unselected::Keep || !has_ignored(row)) return row;
  const int64_t width = item_size(row.dtype);
  kept_values_.resize(std::max<size_t>(kept_values_.size(), row.count * width));
  kept_indices_.resize(std::max<size_t>(kept_indices_.size(), row.count * 4));
  const auto shortened = [&]<class Index>(const Index* indices) {
    std::vector<std::byte> sum;
    visit_dtype(row.dtype, [&]<class T>(T) {
      if constexpr (std::is_arithmetic_v<T>) {
        if (unselected != Unselected::Sum) return;
        if (const std::optional<T> found = sum_of_ignored<T>(row, indices)) {
          sum.resize(width);
          store(sum.data(), 0, *found);
        }
      }
    });
    if (unselected == Unselected::Sum && sum.empty()) return row;
    SparseRow kept{drop_ignored<Index>(row, kept_values_.data(), kept_indices_.data()),
                   kept_values_.data(), row.dtype, kept_indices_.data(), row.index_dtype};
    if (!sum.empty()) {
      std::ranges::copy(sum, &kept_values_[kept.count * width]);
      store(kept_indices_.data(), kept.count++, kIgnored<Index>);
    }
    return kept;
  };
  return row.index_dtype == DType::UInt16
             ? shortened(reinterpret_cast<const uint16_t*>(row.indices))
             : shortened(reinterpret_cast<const uint32_t*>(row.indices));
}

}  // namespace batchmill::codec
