#pragma once

#include <complex>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "core/base.h"

namespace batchmill {

#ifdef __aarch64__
using Half = __fp16;  // GCC 12 has no _Float16 for C++ here.
#else
using Half = _Float16;
#endif

constexpr bool is_signed(DType t) { return t >= DType::Int8 && t <= DType::Int64; }
constexpr bool is_unsigned(DType t) { return t >= DType::UInt8 && t <= DType::UInt64; }
constexpr bool is_integer(DType t) { return is_signed(t) || is_unsigned(t); }
constexpr bool is_float(DType t) { return t >= DType::Float16 && t <= DType::Float64; }
constexpr bool is_complex(DType t) { return t >= DType::Complex64; }

/// Calls `visit` with a value of the C++ type of an integer `dtype`.
template <class Visitor>
decltype(auto) visit_integer(DType dtype, Visitor&& visit) {
  switch (dtype) {
    case DType::Int8:
      return visit(std::int8_t{});
    case DType::Int16:
      return visit(std::int16_t{});
    case DType::Int32:
      return visit(std::int32_t{});
    case DType::Int64:
      return visit(std::int64_t{});
    case DType::UInt8:
      return visit(std::uint8_t{});
    case DType::UInt16:
      return visit(std::uint16_t{});
    case DType::UInt32:
      return visit(std::uint32_t{});
    case DType::UInt64:
      return visit(std::uint64_t{});
    default:
      fail<Damage>("expected integers, found {}", dtype_name(dtype));
  }
}

/// Calls `visit` with a value of the C++ type of `dtype`.
template <class Visitor>
decltype(auto) visit_dtype(DType dtype, Visitor&& visit) {
  switch (dtype) {
    case DType::Bool:
      return visit(bool{});
    case DType::Float16:
      return visit(Half{});
    case DType::Float32:
      return visit(float{});
    case DType::Float64:
      return visit(double{});
    case DType::Complex64:
      return visit(std::complex<float>{});
    case DType::Complex128:
      return visit(std::complex<double>{});
    default:
      return visit_integer(dtype, visit);
  }
}

/// The type that NumPy promotes the two to.
DType promote(DType a, DType b);

/// Casts `count` items as NumPy's `astype` does, except that a float outside an integer type's
/// range saturates and NaN becomes 0. `source` need not be aligned.
void convert(const std::byte* source, DType from, std::byte* out, DType to, int64_t count);

/// Throws Damage if a 64-bit integer would lose digits in the type it is promoted to.
void check_exact(const std::byte* source, DType from, DType to, int64_t count);

/// Reverses the bytes of each number, in place.
void swap_bytes(std::byte* items, DType dtype, int64_t count);

/// Item `index` of native items that need not be aligned.
template <class T>
T load(const std::byte* items, int64_t index) {
  // A file may hold any byte where a bool belongs.
  if constexpr (std::is_same_v<T, bool>) {
    return items[index] != std::byte{0};
  } else {
    T value;
    std::memcpy(&value, items + index * sizeof(T), sizeof(T));
    return value;
  }
}

}  // namespace batchmill
