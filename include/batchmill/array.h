#pragma once

#include <algorithm>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <type_traits>
#include <vector>

namespace batchmill {

enum class DType : std::uint8_t {
  Bool,
  Int8,
  Int16,
  Int32,
  Int64,
  UInt8,
  UInt16,
  UInt32,
  UInt64,
  Float16,
  Float32,
  Float64,
  Complex64,
  Complex128,
};

std::int64_t item_size(DType dtype);

/// NumPy's name for the type, such as "float32".
std::string_view dtype_name(DType dtype);

/// The inverse of `dtype_name`. Throws TypeError for any other name.
DType parse_dtype(std::string_view name);

template <class T>
constexpr DType dtype_of() {
  using U = std::remove_cv_t<T>;
  if constexpr (std::is_same_v<U, bool>) {
    return DType::Bool;
  } else if constexpr (std::is_integral_v<U>) {
    constexpr int first = static_cast<int>(std::is_signed_v<U> ? DType::Int8 : DType::UInt8);
    return static_cast<DType>(first + (sizeof(U) > 1) + (sizeof(U) > 2) + (sizeof(U) > 4));
  } else if constexpr (std::is_same_v<U, float>) {
    return DType::Float32;
  } else if constexpr (std::is_same_v<U, double>) {
    return DType::Float64;
  } else if constexpr (std::is_same_v<U, std::complex<float>>) {
    return DType::Complex64;
  } else {
    static_assert(std::is_same_v<U, std::complex<double>>, "no DType has this C++ type");
    return DType::Complex128;
  }
}

using Shape = std::vector<std::int64_t>;

/// Shared bytes. A pooled buffer goes back to its pool when the last copy of the pointer is gone.
using Buffer = std::shared_ptr<std::byte>;

/// A C-contiguous array in native byte order. Copies share the data.
struct Array {
  DType dtype = DType::UInt8;
  Shape shape;
  Buffer data;

  /// An array whose values are not set.
  static Array empty(DType dtype, Shape shape);

  /// A one-dimensional copy of `values`.
  template <class T>
  static Array copy_of(const std::vector<T>& values) {
    Array array = empty(dtype_of<T>(), {static_cast<std::int64_t>(values.size())});
    std::copy(values.begin(), values.end(), array.values<T>().begin());
    return array;
  }

  /// The same data under another shape. Throws ValueError if the sizes differ.
  Array reshaped(Shape new_shape) const;

  /// The number of items.
  std::int64_t size() const;

  /// All items in C order. Throws TypeError unless `T` is the array's type.
  template <class T>
  std::span<T> values() const {
    require(dtype_of<T>());
    return {reinterpret_cast<T*>(data.get()), static_cast<std::size_t>(size())};
  }

 private:
  void require(DType wanted) const;
};

}  // namespace batchmill
