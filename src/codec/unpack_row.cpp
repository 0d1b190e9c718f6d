#include <array>

#include "codec/packed_layout.h"
#include "codec/packed_row.h"

namespace batchmill::codec {
namespace {

using namespace packed;

// A running sum, eight at a time.
BATCHMILL_INLINED void add_up(uint32_t* steps, int64_t count) {
  using Lanes [[gnu::vector_size(32)]] = uint32_t;
  const Lanes zero{};
  Lanes total{};
  int64_t i = 0;
  for (; i + 8 <= count; i += 8) {
    Lanes sums;
    std::memcpy(&sums, steps + i, sizeof sums);
    sums += __builtin_shufflevector(sums, zero, 8, 0, 1, 2, 8, 4, 5, 6);
    sums += __builtin_shufflevector(sums, zero, 8, 8, 0, 1, 8, 8, 4, 5);
    sums += __builtin_shufflevector(sums, zero, 8, 8, 8, 8, 3, 3, 3, 3);
    const Lanes done = sums + total;
    std::memcpy(steps + i, &done, sizeof done);
    total += __builtin_shufflevector(sums, sums, 7, 7, 7, 7, 7, 7, 7, 7);
  }
  for (uint32_t sum = total[0]; i < count; ++i) steps[i] = sum += steps[i];
}

template <class Item>
BATCHMILL_INLINED void put_exceptions(const std::byte* coded, int64_t count, const std::byte* whole,
                                      int64_t exceptions, std::byte* out) {
  for (int64_t done = 0, i = -1; done < exceptions; ++done) {
    i = next_exception(reinterpret_cast<const uint8_t*>(coded), i + 1, count);
    if (i == count) return;
    store(out, i, load<Item>(whole, done));
  }
}

BATCHMILL_INLINED void unpack_indices(const Header& header, const std::byte* __restrict in,
                                      uint32_t* __restrict out) {
  const int64_t count = header.count;
  if (header.indices == IndexForm::Plain32) {
    std::memcpy(out, in, count * 4);
  } else if (header.indices == IndexForm::Plain16) {
    for (int64_t i = 0; i < count; ++i) out[i] = widened(load<uint16_t>(in, i));
  } else {
    for (int64_t i = 0; i < count; ++i) out[i] = load<uint8_t>(in, i);
    put_exceptions<uint32_t>(in, count, in + count, header.index_exceptions,
                             reinterpret_cast<std::byte*>(out));
    add_up(out, count);
  }
}

template <class T>
BATCHMILL_INLINED void unpack_values(const Header& header, const std::byte* __restrict in,
                                     std::byte* __restrict out) {
  const int64_t count = header.count;
  if (header.values == ValueForm::Counts) {
    for (int64_t i = 0; i < count; ++i) store(out, i, static_cast<T>(load<uint8_t>(in, i)));
  } else {
    std::array<Bits<T>, 256> palette{};
    std::memcpy(palette.data(), in + count, header.palette * sizeof(T));
    for (int64_t i = 0; i < count; ++i) store(out, i, palette[load<uint8_t>(in, i)]);
  }
  put_exceptions<Bits<T>>(in, count, in + count + header.palette * sizeof(T),
                          header.value_exceptions, out);
}

BATCHMILL_CLONED void unpack_entries(const Header& header, const std::byte* in, DType dtype,
                                     std::byte* values, uint32_t* indices) {
  unpack_indices(header, in, indices);
  in += header.index_bytes();
  const int64_t width = item_size(dtype);
  if (header.values == ValueForm::Plain) {
    std::memcpy(values, in, header.count * width);
  } else if (dtype == DType::Float32) {
    unpack_values<float>(header, in, values);
  } else if (dtype == DType::Float64) {
    unpack_values<double>(header, in, values);
  } else if (width == 2) {
    unpack_values<uint16_t>(header, in, values);
  } else if (width == 4) {
    unpack_values<uint32_t>(header, in, values);
  } else {
    unpack_values<uint64_t>(header, in, values);
  }
}

}  // namespace

int64_t packed_count(const std::byte* packed) { return load<Header>(packed).count; }

int64_t packed_bytes(const std::byte* packed, DType dtype) {
  const auto header = load<Header>(packed);
  return kHeaderBytes + header.index_bytes() + header.value_bytes(item_size(dtype));
}

void require_packed_row(std::span<const std::byte> bytes, DType dtype) {
  const bool whole = std::ssize(bytes) >= kHeaderBytes;
  const Header header = whole ? load<Header>(bytes.data()) : Header();
  const bool codable = item_size(dtype) >= 2 && item_size(dtype) <= 8;
  if (!whole || header.indices > IndexForm::Plain32 || header.values > ValueForm::Plain ||
      (header.values != ValueForm::Plain && !codable) || header.palette > kException ||
      packed_bytes(bytes.data(), dtype) != std::ssize(bytes)) {
    fail<Damage>("{} bytes are not a packed row", bytes.size());
  }
}

void unpack_row(const std::byte* packed, DType dtype, std::byte* values, uint32_t* indices) {
  const auto header = load<Header>(packed);
  if (header.count > 0) unpack_entries(header, packed + kHeaderBytes, dtype, values, indices);
}

}  // namespace batchmill::codec
