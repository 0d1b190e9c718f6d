#include "core/dtype.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>

namespace batchmill {
namespace {

struct Traits {
  std::string_view name;
  int size;
};

constexpr std::array<Traits, 14> kTraits{{{"bool", 1},
                                          {"int8", 1},
                                          {"int16", 2},
                                          {"int32", 4},
                                          {"int64", 8},
                                          {"uint8", 1},
                                          {"uint16", 2},
                                          {"uint32", 4},
                                          {"uint64", 8},
                                          {"float16", 2},
                                          {"float32", 4},
                                          {"float64", 8},
                                          {"complex64", 8},
                                          {"complex128", 16}}};

template <class T>
constexpr bool kComplex =
    std::is_same_v<T, std::complex<float>> || std::is_same_v<T, std::complex<double>>;

template <class To, class From>
To cast_value(From value) {
  if constexpr (std::is_same_v<To, bool>) {
    return value != From{};
  } else if constexpr (kComplex<To> && !kComplex<From>) {
    return To(static_cast<typename To::value_type>(value));
  } else if constexpr (kComplex<From> && !kComplex<To>) {
    return cast_value<To>(value.real());
  } else if constexpr (std::is_integral_v<To> && !std::is_integral_v<From>) {
    using Limits = std::numeric_limits<To>;
    const auto wide = static_cast<double>(value);
    if (wide >= static_cast<double>(Limits::max())) return Limits::max();
    if (wide <= static_cast<double>(Limits::min())) return Limits::min();
    return std::isnan(wide) ? To{} : static_cast<To>(wide);
  } else {
    return static_cast<To>(value);
  }
}

// The width of the narrowest float that NumPy takes to hold the type.
int64_t float_width(DType dtype) {
  if (is_complex(dtype)) return item_size(dtype) / 2;
  return is_float(dtype) ? item_size(dtype) : std::min<int64_t>(2 * item_size(dtype), 8);
}

}  // namespace

int64_t item_size(DType dtype) { return kTraits[static_cast<size_t>(dtype)].size; }

std::string_view dtype_name(DType dtype) { return kTraits[static_cast<size_t>(dtype)].name; }

DType parse_dtype(std::string_view name) {
  for (size_t i = 0; i < kTraits.size(); ++i) {
    if (kTraits[i].name == name) return static_cast<DType>(i);
  }
  fail<TypeError>("expected a bool, integer, float or complex dtype, found {}", name);
}

DType promote(DType a, DType b) {
  if (a > b) std::swap(a, b);
  if (a == b || a == DType::Bool) return b;
  if (is_integer(b)) {
    if (is_signed(a) == is_signed(b)) return b;
    if (item_size(a) > item_size(b)) return a;
    if (b == DType::UInt64) return DType::Float64;
    return b == DType::UInt32 ? DType::Int64 : b == DType::UInt16 ? DType::Int32 : DType::Int16;
  }
  const int64_t width = std::max(float_width(a), float_width(b));
  if (is_complex(b)) return width == 8 ? DType::Complex128 : DType::Complex64;
  return width == 8 ? DType::Float64 : width == 4 ? DType::Float32 : DType::Float16;
}

void convert(const std::byte* source, DType from, std::byte* out, DType to, int64_t count) {
  if (count == 0) return;
  if (from == to) {
    std::memcpy(out, source, count * item_size(to));
    return;
  }
  visit_dtype(from, [&]<class From>(From) {
    visit_dtype(to, [&]<class To>(To) {
      To* items = reinterpret_cast<To*>(out);
      const std::byte* in = source;
      for (int64_t i = 0, n = count; i < n; ++i) items[i] = cast_value<To>(load<From>(in, i));
    });
  });
}

void check_exact(const std::byte* source, DType from, DType to, int64_t count) {
  if (!is_integer(from) || item_size(from) < 8 || is_integer(to)) return;
  visit_integer(from, [&]<class T>(T) {
    for (int64_t i = 0; i < count; ++i) {
      const T value = load<T>(source, i);
      if (static_cast<__int128_t>(static_cast<double>(value)) != static_cast<__int128_t>(value)) {
        fail<Damage>("the {} value {} has no exact form in {}, the type of the whole field",
                     dtype_name(from), value, dtype_name(to));
      }
    }
  });
}

void swap_bytes(std::byte* items, DType dtype, int64_t count) {
  const int64_t width = item_size(dtype) / (is_complex(dtype) ? 2 : 1);
  const int64_t numbers = count * item_size(dtype) / width;
  const auto swap_all = [&]<class T>(T, auto swap) {
    for (int64_t i = 0; i < numbers; ++i) {
      const T value = swap(load<T>(items, i));
      std::memcpy(items + i * sizeof(T), &value, sizeof(T));
    }
  };
  if (width == 2) swap_all(std::uint16_t{}, [](auto v) { return __builtin_bswap16(v); });
  if (width == 4) swap_all(std::uint32_t{}, [](auto v) { return __builtin_bswap32(v); });
  if (width == 8) swap_all(std::uint64_t{}, [](auto v) { return __builtin_bswap64(v); });
}

}  // namespace batchmill
