#pragma once

#include <cstring>
#include <limits>
#include <type_traits>

#include "core/cloned.h"
#include "core/rows.h"

/// The bytes of a packed row, for the code that writes and reads them. Disk caches hold these
/// bytes, so a change here needs a new version of their format.
namespace batchmill::codec::packed {

using std::uint16_t;
using std::uint32_t;
using std::uint8_t;

enum class IndexForm : uint8_t { Steps, Plain16, Plain32 };
enum class ValueForm : uint8_t { Counts, Palette, Plain };

// Then come the indices, their exceptions, the values, the palette and the values' exceptions.
struct Header {
  uint32_t count = 0;
  uint16_t index_exceptions = 0;
  uint16_t value_exceptions = 0;
  uint16_t palette = 0;
  IndexForm indices = IndexForm::Steps;
  ValueForm values = ValueForm::Plain;

  int64_t index_bytes() const {
    if (indices == IndexForm::Steps) return int64_t{count} + 4 * index_exceptions;
    return int64_t{count} * (indices == IndexForm::Plain16 ? 2 : 4);
  }

  int64_t value_bytes(int64_t width) const {
    return values == ValueForm::Plain ? count * width
                                      : count + (palette + value_exceptions) * width;
  }
};

inline constexpr int64_t kHeaderBytes = sizeof(Header);
inline constexpr uint8_t kException = 255;
inline constexpr int64_t kMostExceptions = std::numeric_limits<uint16_t>::max();

template <class T>
BATCHMILL_INLINED T load(const std::byte* items, int64_t i = 0) {
  T item;
  std::memcpy(&item, items + i * sizeof(T), sizeof(T));
  return item;
}

template <class T>
BATCHMILL_INLINED void store(std::byte* items, int64_t i, T item) {
  std::memcpy(items + i * sizeof(T), &item, sizeof(T));
}

// The place of the next exception, or `count`.
inline int64_t next_exception(const uint8_t* codes, int64_t from, int64_t count) {
  const void* found = std::memchr(codes + from, kException, count - from);
  return found ? static_cast<const uint8_t*>(found) - codes : count;
}

template <class T>
using Bits = std::conditional_t<sizeof(T) == 2, uint16_t,
                                std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>>;

BATCHMILL_INLINED uint32_t widened(uint32_t index) { return index; }
BATCHMILL_INLINED uint32_t widened(uint16_t index) {
  return index == kIgnored<uint16_t> ? kIgnored<uint32_t> : index;
}

}  // namespace batchmill::codec::packed
