#include <algorithm>
#include <bit>
#include <cstring>

#include "collate/gather.h"
#include "core/dtype.h"

namespace batchmill {
namespace {

template <class Index>
constexpr Index kIgnored = std::numeric_limits<Index>::max();

// As in NumPy: integers wrap, and bools are joined by "or".
template <class T>
T sum(T a, T b) {
  if constexpr (std::is_same_v<T, bool>) {
    return a || b;
  } else if constexpr (std::is_integral_v<T>) {
    return static_cast<T>(static_cast<uint64_t>(+a) + static_cast<uint64_t>(+b));
  } else {
    return a + b;
  }
}

// The loop has no exit, so that it vectorises.
template <class Index>
bool is_canonical(const Index* indices, int64_t count) {
  Index unordered = 0;
  for (int64_t i = 1; i < count; ++i) unordered |= indices[i] <= indices[i - 1];
  return unordered == 0 && (count == 0 || indices[count - 1] != kIgnored<Index>);
}

template <class T, class Index>
void scatter(const T* values, const Index* indices, int64_t count, T* out) {
  if (is_canonical(indices, count)) {
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; ++i) out[indices[i]] = values[i];
    return;
  }
  for (int64_t i = 0; i < count; ++i) {
    if (indices[i] != kIgnored<Index>) out[indices[i]] = sum(out[indices[i]], values[i]);
  }
}

// Sorts rows and sums their repeats.
template <class T>
class Canonicalizer {
 public:
  explicit Canonicalizer(int64_t width) : width_(width) {}

  /// Returns the number of entries written.
  template <class Index, class Out>
  int64_t write(const T* values, const Index* indices, int64_t count, T* out_values, Out* out) {
    const Out* const first = out;
    if (count * 256 < width_) {
      std::vector<int64_t> order;
      for (int64_t i = 0; i < count; ++i) {
        if (indices[i] != kIgnored<Index>) order.push_back(i);
      }
      std::ranges::stable_sort(order, {}, [&](int64_t i) { return indices[i]; });
      for (const int64_t i : order) {
        if (out != first && std::cmp_equal(out[-1], indices[i])) {
          out_values[-1] = sum(out_values[-1], values[i]);
        } else {
          *out++ = static_cast<Out>(indices[i]);
          *out_values++ = values[i];
        }
      }
      return out - first;
    }
    // Unless the row is very sparse, a pass over one bit for each column beats a sort.
    if (!dense_) dense_ = heap().allocate(width_ * static_cast<int64_t>(sizeof(T)));
    T* dense = reinterpret_cast<T*>(dense_.get());
    present_.resize(ceil_div(width_, 64));
    for (int64_t i = 0; i < count; ++i) {
      const Index index = indices[i];
      if (index == kIgnored<Index>) continue;
      const uint64_t bit = uint64_t{1} << index % 64;
      dense[index] = (present_[index / 64] & bit) != 0 ? sum(dense[index], values[i]) : values[i];
      present_[index / 64] |= bit;
    }
    for (size_t word = 0; word < present_.size(); ++word) {
      for (uint64_t bits = std::exchange(present_[word], 0); bits != 0; bits &= bits - 1) {
        *out = static_cast<Out>(word * 64 + std::countr_zero(bits));
        *out_values++ = dense[*out++];
      }
    }
    return out - first;
  }

 private:
  int64_t width_;
  Buffer dense_;
  std::vector<uint64_t> present_;
};

template <class T, class Index, class Out>
void fill_csr(const Picked& picked, const Index* all_indices, Csr& csr, Out* indptr) {
  T* out_values = reinterpret_cast<T*>(csr.data.data.get());
  Out* out_indices = csr.indices.values<Out>().data();
  Canonicalizer<T> canonicalizer(csr.columns);
  int64_t size = 0;
  *indptr = 0;
  for (int64_t i = 0; i < picked.size(); ++i) {
    const T* values = reinterpret_cast<const T*>(picked.at(i));
    const Index* indices = all_indices + picked.rows->offsets()[picked.slots[i]];
    const int64_t count = picked.length(i);
    if (is_canonical(indices, count)) {
      std::copy_n(values, count, out_values + size);
      std::copy_n(indices, count, out_indices + size);
      size += count;
    } else {
      size += canonicalizer.write(values, indices, count, out_values + size, out_indices + size);
    }
    *++indptr = static_cast<Out>(size);
  }
  csr.data.shape = csr.indices.shape = {size};
}

}  // namespace

Array densify(const Field& field, const Picked& picked, Allocator& memory) {
  const int64_t width = field.shape[0];
  Array array = memory.array(field.dtype, {picked.size(), width});
  visit_dtype(field.dtype, [&]<class T>(T) {
    visit_indices(*picked.rows, [&](const auto* indices) {
      for (int64_t i = 0; i < picked.size(); ++i) {
        // Clearing a row just before it is filled keeps it in the cache.
        std::byte* out = array.data.get() + i * width * sizeof(T);
        std::memset(out, 0, width * sizeof(T));
        scatter(reinterpret_cast<const T*>(picked.at(i)),
                indices + picked.rows->offsets()[picked.slots[i]], picked.length(i),
                reinterpret_cast<T*>(out));
      }
    });
  });
  return array;
}

Csr gather_csr(const Field& field, const Picked& picked, Allocator& memory) {
  int64_t most = 0;
  for (int64_t i = 0; i < picked.size(); ++i) most += picked.length(i);
  const DType index_dtype = most > INT32_MAX ? DType::Int64 : DType::Int32;
  Csr csr{memory.array(field.dtype, {most}), memory.array(index_dtype, {most}),
          memory.array(index_dtype, {picked.size() + 1}), field.shape[0]};
  visit_dtype(field.dtype, [&]<class T>(T) {
    visit_indices(*picked.rows, [&](const auto* indices) {
      if (index_dtype == DType::Int32) {
        fill_csr<T>(picked, indices, csr, csr.indptr.values<std::int32_t>().data());
      } else {
        fill_csr<T>(picked, indices, csr, csr.indptr.values<int64_t>().data());
      }
    });
  });
  return csr;
}

}  // namespace batchmill
