#include <algorithm>
#include <array>
#include <bit>

#include "codec/packed_layout.h"
#include "codec/packed_row.h"

namespace batchmill::codec {
namespace {

using namespace packed;

// No loop that is meant to be vectorised has a branch or an early exit.
template <class Index>
BATCHMILL_INLINED void pack_indices(const Index* __restrict indices, Header& header,
                                    std::byte* __restrict out) {
  const int64_t count = header.count;
  auto* const codes = reinterpret_cast<uint8_t*>(out);
  codes[0] = static_cast<uint8_t>(std::min<uint32_t>(indices[0], kException));
  uint32_t exceptions = codes[0] == kException;
  for (int64_t i = 1; i < count; ++i) {
    const uint32_t code =
        std::min<uint32_t>(widened(indices[i]) - widened(indices[i - 1]), kException);
    codes[i] = static_cast<uint8_t>(code);
    exceptions += code == kException;
  }
  if (exceptions > kMostExceptions || count + 4 * exceptions >= count * int64_t{sizeof(Index)}) {
    header.indices = sizeof(Index) == 2 ? IndexForm::Plain16 : IndexForm::Plain32;
    std::memcpy(out, indices, count * sizeof(Index));
    return;
  }
  header.index_exceptions = static_cast<uint16_t>(exceptions);
  for (int64_t done = 0, i = -1; done < exceptions; ++done) {
    i = next_exception(codes, i + 1, count);
    store(out + count, done, widened(indices[i]) - (i > 0 ? widened(indices[i - 1]) : 0U));
  }
}

// Compares bits, so that -0.0 and NaN are exceptions. Returns how many there are.
template <class T>
BATCHMILL_INLINED int64_t code_counts(const std::byte* __restrict values, int64_t count,
                                      uint8_t* __restrict codes) {
  uint32_t exceptions = 0;
  for (int64_t i = 0; i < count; ++i) {
    const auto bits = load<Bits<T>>(values, i);
    const Bits<T> small = std::min(bits, std::bit_cast<Bits<T>>(T{kException}));
    const auto whole = static_cast<std::int32_t>(std::bit_cast<T>(small));
    const bool exact = std::bit_cast<Bits<T>>(static_cast<T>(whole)) == bits;
    const std::int32_t code = whole | (exact ? 0 : kException);
    codes[i] = static_cast<uint8_t>(code);
    exceptions += code == kException;
  }
  return exceptions;
}

// The first distinct values get a code each. It gives up once there are `too_many` exceptions.
template <class Item>
int64_t code_palette(const std::byte* values, int64_t count, int64_t too_many, uint8_t* codes,
                     std::array<Item, 256>& palette, uint16_t& used) {
  constexpr int kSlotBits = 10;
  std::array<uint8_t, 1 << kSlotBits> slots;
  slots.fill(kException);
  int64_t exceptions = 0;
  for (int64_t i = 0; i < count && exceptions < too_many; ++i) {
    const auto item = load<Item>(values, i);
    uint64_t slot = (item ^ uint64_t{item} >> 29) * 0x9e3779b97f4a7c15 >> (64 - kSlotBits);
    while (slots[slot] != kException && palette[slots[slot]] != item) {
      slot = (slot + 1) % slots.size();
    }
    if (slots[slot] == kException && used < kException) {
      palette[used] = item;
      slots[slot] = static_cast<uint8_t>(used++);
    }
    codes[i] = slots[slot];
    exceptions += codes[i] == kException;
  }
  return exceptions;
}

// Leaves the form plain if a byte for each value does not pay.
template <class T>
BATCHMILL_INLINED void code_values(const std::byte* values, Header& header, std::byte* out) {
  const int64_t count = header.count;
  auto* const codes = reinterpret_cast<uint8_t*>(out);
  const int64_t too_many = std::min(count - count / int64_t{sizeof(T)} - 1, kMostExceptions);
  std::array<Bits<T>, 256> palette;
  uint16_t used = 0;
  int64_t exceptions = code_counts<T>(values, count, codes);
  if (exceptions > count / 8) {
    exceptions = code_palette(values, count, too_many, codes, palette, used);
  }
  if (used + exceptions >= too_many) return;
  header.values = used > 0 ? ValueForm::Palette : ValueForm::Counts;
  header.palette = used;
  header.value_exceptions = static_cast<uint16_t>(exceptions);
  std::memcpy(out + count, palette.data(), used * sizeof(T));
  for (int64_t done = 0, i = -1; done < exceptions; ++done) {
    i = next_exception(codes, i + 1, count);
    store(out + count, used + done, load<Bits<T>>(values, i));
  }
}

BATCHMILL_CLONED void pack_entries(const SparseRow& row, Header& header, std::byte* out) {
  if (row.index_dtype == DType::UInt16) {
    pack_indices(reinterpret_cast<const uint16_t*>(row.indices), header, out);
  } else {
    pack_indices(reinterpret_cast<const uint32_t*>(row.indices), header, out);
  }
  out += header.index_bytes();
  const int64_t width = item_size(row.dtype);
  if (row.dtype == DType::Float32) {
    code_values<float>(row.values, header, out);
  } else if (row.dtype == DType::Float64) {
    code_values<double>(row.values, header, out);
  } else if (width == 2) {
    code_values<uint16_t>(row.values, header, out);
  } else if (width == 4) {
    code_values<uint32_t>(row.values, header, out);
  } else if (width == 8) {
    code_values<uint64_t>(row.values, header, out);
  }
  if (header.values == ValueForm::Plain) std::memcpy(out, row.values, row.count * width);
}

}  // namespace

int64_t packed_bound(int64_t count, DType dtype, DType index_dtype) {
  return kHeaderBytes + count * (item_size(dtype) + item_size(index_dtype));
}

int64_t RowPacker::pack(SparseRow row, Unselected unselected, std::byte* out) {
  row = without_unselected(row, unselected);
  if (row.count > std::numeric_limits<uint32_t>::max()) {
    fail<Damage>("a row has {} stored values; the limit is 2^32 - 1", row.count);
  }
  Header header{static_cast<uint32_t>(row.count)};
  if (row.count > 0) pack_entries(row, header, out + kHeaderBytes);
  store(out, 0, header);
  return packed_bytes(out, row.dtype);
}

}  // namespace batchmill::codec
