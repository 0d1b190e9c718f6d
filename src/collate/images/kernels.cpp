#include "collate/images/kernels.h"

#include <algorithm>
#include <cstring>
#include <type_traits>

#include "core/cloned.h"
#include "core/dtype.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace batchmill::images {
namespace {

// A size that the compiler knows, so that it can turn the copies into vector shuffles.
template <int64_t N>
constexpr std::integral_constant<int64_t, N> kFixed;

template <class Size>
BATCHMILL_INLINED void reverse_units(const std::byte* __restrict in, std::byte* __restrict out,
                                     int64_t lines, int64_t length, Size unit) {
  for (int64_t line = 0; line < lines; ++line, in += length * unit, out += length * unit) {
    for (int64_t i = 0; i < length; ++i)
      std::memcpy(out + i * unit, in + (length - 1 - i) * unit, unit);
  }
}

BATCHMILL_CLONED void reverse_cloned(const std::byte* in, std::byte* out, int64_t lines,
                                     int64_t length, int64_t unit) {
  switch (unit) {
    case 1:
      return reverse_units(in, out, lines, length, kFixed<1>);
    case 2:
      return reverse_units(in, out, lines, length, kFixed<2>);
    case 3:
      return reverse_units(in, out, lines, length, kFixed<3>);
    case 4:
      return reverse_units(in, out, lines, length, kFixed<4>);
    case 8:
      return reverse_units(in, out, lines, length, kFixed<8>);
    case 12:
      return reverse_units(in, out, lines, length, kFixed<12>);
    default:
      return reverse_units(in, out, lines, length, unit);
  }
}

template <class Size>
BATCHMILL_INLINED void transpose_items(const std::byte* __restrict in, std::byte* __restrict out,
                                       int64_t rows, int64_t columns, Size item) {
  if (columns == 3) {
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t column = 0; column < 3; ++column) {
        std::memcpy(out + (column * rows + row) * item, in + (row * 3 + column) * item, item);
      }
    }
  } else if (rows == 3) {
    for (int64_t column = 0; column < columns; ++column) {
      for (int64_t row = 0; row < 3; ++row) {
        std::memcpy(out + (column * 3 + row) * item, in + (row * columns + column) * item, item);
      }
    }
  } else {
    // A band of rows stays in the cache while each of its columns is read.
    constexpr int64_t kBand = 64;
    for (int64_t first = 0; first < rows; first += kBand) {
      const int64_t end = std::min(rows, first + kBand);
      for (int64_t column = 0; column < columns; ++column) {
        for (int64_t row = first; row < end; ++row) {
          std::memcpy(out + (column * rows + row) * item, in + (row * columns + column) * item,
                      item);
        }
      }
    }
  }
}

BATCHMILL_CLONED void transpose_cloned(const std::byte* in, std::byte* out, int64_t rows,
                                       int64_t columns, int64_t item) {
  switch (item) {
    case 1:
      return transpose_items(in, out, rows, columns, kFixed<1>);
    case 2:
      return transpose_items(in, out, rows, columns, kFixed<2>);
    case 4:
      return transpose_items(in, out, rows, columns, kFixed<4>);
    default:
      return transpose_items(in, out, rows, columns, item);
  }
}

// It divides, where multiplying by the inverse would differ from NumPy in the last bit.
template <class In, class Out>
BATCHMILL_INLINED void standardize_items(const In* __restrict in, Out* __restrict out,
                                         int64_t count, const Out* mean, const Out* deviation) {
  for (int64_t i = 0; i < count; ++i) out[i] = (static_cast<Out>(in[i]) - mean[i]) / deviation[i];
}

BATCHMILL_CLONED void standardize_bytes(const std::uint8_t* in, float* out, int64_t count,
                                        const float* mean, const float* deviation) {
  standardize_items(in, out, count, mean, deviation);
}

BATCHMILL_CLONED void standardize_floats(const float* in, float* out, int64_t count,
                                         const float* mean, const float* deviation) {
  standardize_items(in, out, count, mean, deviation);
}

#ifdef __x86_64__
// Compilers do not vectorise this conversion. Returns the number of items done.
[[gnu::target("avx2,f16c")]] int64_t narrow_to_half(const std::byte* in, std::byte* out,
                                                    int64_t count) {
  int64_t done = 0;
  for (; done + 8 <= count; done += 8) {
    const __m256 floats = _mm256_loadu_ps(reinterpret_cast<const float*>(in + 4 * done));
    _mm_storeu_si128(reinterpret_cast<__m128i*>(out + 2 * done),
                     _mm256_cvtps_ph(floats, _MM_FROUND_TO_NEAREST_INT));
  }
  return done;
}
#endif

}  // namespace

void reverse(const std::byte* in, std::byte* out, int64_t lines, int64_t length,
             int64_t unit_bytes) {
  reverse_cloned(in, out, lines, length, unit_bytes);
}

void transpose(const std::byte* in, std::byte* out, int64_t rows, int64_t columns,
               int64_t item_bytes) {
  transpose_cloned(in, out, rows, columns, item_bytes);
}

void standardize(const std::uint8_t* in, float* out, int64_t count, const float* mean,
                 const float* deviation) {
  standardize_bytes(in, out, count, mean, deviation);
}

void standardize(const float* in, float* out, int64_t count, const float* mean,
                 const float* deviation) {
  standardize_floats(in, out, count, mean, deviation);
}

void standardize(const double* in, double* out, int64_t count, const double* mean,
                 const double* deviation) {
  standardize_items(in, out, count, mean, deviation);
}

void cast_items(const std::byte* in, DType from, std::byte* out, DType to, int64_t count) {
  int64_t done = 0;
#ifdef __x86_64__
  // Every processor with AVX2 has F16C, which Clang cannot ask for.
  if (from == DType::Float32 && to == DType::Float16 && __builtin_cpu_supports("avx2")) {
    done = narrow_to_half(in, out, count);
  }
#endif
  convert(in + done * item_size(from), from, out + done * item_size(to), to, count - done);
}

}  // namespace batchmill::images
