#include <algorithm>
#include <bit>
#include <cstring>
#include <optional>

#include "collate/gather.h"
#include "collate/stream_buffer.h"
#include "core/cloned.h"
#include "core/dtype.h"

namespace batchmill {
namespace {

// Integers wrap as in NumPy, but not without a word.
template <class T>
void add_to(T& total, T value, LateWarning* wrapped) {
  if constexpr (std::is_integral_v<T> && !std::is_same_v<T, bool>) {
    if (__builtin_add_overflow(total, value, &total) && wrapped) wrapped->raise();
  } else {
    total = static_cast<T>(total + value);
  }
}

// The loop has no exit, so that it vectorises.
template <class Index>
BATCHMILL_INLINED bool ascends(std::span<const Index> indices) {
  Index unordered = 0;
  for (size_t i = 1; i < indices.size(); ++i) unordered |= indices[i] <= indices[i - 1];
  return unordered == 0 && (indices.empty() || indices.back() != kIgnored<Index>);
}

BATCHMILL_CLONED bool is_canonical(std::span<const std::uint16_t> row) { return ascends(row); }
BATCHMILL_CLONED bool is_canonical(std::span<const std::uint32_t> row) { return ascends(row); }

// Calls `visit(i, values, indices)` for each row. Rows lie far apart, so the processor is told of
// the next one while it works on this one.
template <class Visitor>
void visit_rows(const Picked& picked, const Ranges& ranges, const Visitor& visit) {
  visit_indices(*picked.rows, [&](const auto* all_indices) {
    const auto indices_of = [&](int64_t i) {
      return std::span(all_indices + picked.rows->offsets()[picked.slots[i]], picked.length(i));
    };
    for_each_in(ranges, [&](int64_t i) {
      for (int64_t byte = 0; i + 1 < picked.size() && byte < 512; byte += 64) {
        __builtin_prefetch(picked.at(i + 1) + byte);
        __builtin_prefetch(std::as_bytes(indices_of(i + 1)).data() + byte);
      }
      visit(i, picked.at(i), indices_of(i));
    });
  });
}

// Makes a row piece by piece in the cache, and sends each piece on past it.
template <class T, class Index>
void stream_row(const T* values, std::span<const Index> indices, std::span<T> out,
                StreamBuffer& buffer) {
  auto* const piece = reinterpret_cast<T*>(buffer.data());
  const Index* index = indices.data();
  const Index* const last = index + indices.size();
  for (size_t begin = 0; begin < out.size();) {
    const size_t end = std::min(out.size(), begin + StreamBuffer::room_at(&out[begin]) / sizeof(T));
    for (; index != last && *index < end; ++index) piece[*index - begin] = *values++;
    buffer.flush(std::as_writable_bytes(out.subspan(begin, end - begin)));
    begin = end;
  }
}

template <class T, class Index>
[[gnu::noinline]] void scatter(const T* values, std::span<const Index> indices, std::span<T> out,
                               StreamBuffer* stream, LateWarning* wrapped) {
  const bool canonical = is_canonical(indices);
  if (canonical && stream) return stream_row(values, indices, out, *stream);
  // Clearing a row just before it is filled keeps it in the cache.
  if (!stream) std::ranges::fill(std::as_writable_bytes(out), std::byte{0});
  T* const row = stream ? reinterpret_cast<T*>(stream->data()) : out.data();
  if (canonical) {
    for (const Index index : indices) row[index] = *values++;
    return;
  }
  for (const Index index : indices) {
    const T value = *values++;
    if (index == kIgnored<Index>) continue;
    // Adding it to the cleared cell would turn -0.0 into 0.0.
    if (row[index] == T{}) {
      row[index] = value;
    } else {
      add_to(row[index], value, wrapped);
    }
  }
  if (stream) stream->flush(std::as_writable_bytes(out));
}

struct Entry {
  std::int32_t index;
  int64_t place;

  auto operator<=>(const Entry&) const = default;
};

// Puts the entries of rows in the order of their indices.
class RowSorter {
 public:
  explicit RowSorter(int64_t width) : width_(width) {}

  template <class Index>
  std::span<const Entry> sorted(std::span<const Index> indices) {
    entries_.clear();
    for (int64_t place = 0; place < std::ssize(indices); ++place) {
      if (indices[place] == kIgnored<Index>) continue;
      entries_.push_back({static_cast<std::int32_t>(indices[place]), place});
    }
    if (std::ssize(entries_) * 256 < width_ || !sort_by_bits()) std::ranges::sort(entries_);
    return entries_;
  }

 private:
  // Unless a row is very sparse, a pass over one bit for each column beats comparisons. It gives
  // up if an index repeats.
  bool sort_by_bits() {
    places_.resize(width_);
    present_.assign(ceil_div(width_, 64), 0);
    for (const Entry& entry : entries_) {
      const uint64_t bit = uint64_t{1} << (entry.index & 63);
      if ((present_[entry.index >> 6] & bit) != 0) return false;
      present_[entry.index >> 6] |= bit;
      places_[entry.index] = entry.place;
    }
    Entry* out = entries_.data();
    for (size_t word = 0; word < present_.size(); ++word) {
      for (uint64_t bits = present_[word]; bits != 0; bits &= bits - 1) {
        const auto index = static_cast<std::int32_t>(word * 64 + std::countr_zero(bits));
        *out++ = {index, places_[index]};
      }
    }
    return true;
  }

  int64_t width_;
  std::vector<Entry> entries_;
  std::vector<int64_t> places_;
  std::vector<uint64_t> present_;
};

// Writes sorted entries, summing repeats, and returns how many that makes.
int64_t write_sorted(std::span<const Entry> entries, DType dtype, const std::byte* stored,
                     std::byte* out_values, std::int32_t* out_indices, LateWarning* wrapped) {
  int64_t size = 0;
  visit_dtype(dtype, [&]<class T>(T) {
    const T* values = reinterpret_cast<const T*>(stored);
    T* out = reinterpret_cast<T*>(out_values);
    for (const Entry& entry : entries) {
      if (size > 0 && out_indices[size - 1] == entry.index) {
        add_to(out[size - 1], values[entry.place], wrapped);
      } else {
        out_indices[size] = entry.index;
        out[size++] = values[entry.place];
      }
    }
  });
  return size;
}

Array as_type(const Array& array, DType dtype, Allocator& memory) {
  Array out = memory.array(dtype, array.shape);
  convert(array.data.get(), array.dtype, out.data.get(), dtype, array.size());
  return out;
}

// Whether rows that were unpacked for this batch can be handed out as they lie.
bool is_csr_already(const Picked& picked) {
  const Rows& rows = *picked.rows;
  if (!picked.is_own || rows.index_dtype != DType::UInt32 ||
      rows.offsets()[rows.count] > INT32_MAX) {
    return false;
  }
  const auto* const indices = reinterpret_cast<const std::uint32_t*>(rows.indices.get());
  for (int64_t i = 0; i < rows.count; ++i) {
    if (!is_canonical(std::span(indices + rows.offsets()[i], rows.length(i)))) return false;
  }
  return true;
}

}  // namespace

Array densify(const Field& field, const Picked& picked, const BatchContext& context) {
  Array array = context.memory.array(field.dtype, {picked.size(), field.shape[0]});
  const int64_t row_bytes = field.shape[0] * item_size(field.dtype);
  context.share(picked.size(), picked.size() * row_bytes, [&](const Ranges& ranges) {
    std::optional<StreamBuffer> stream;
    if (StreamBuffer::pays(picked.size(), row_bytes)) stream.emplace(row_bytes);
    visit_rows(picked, ranges, [&](int64_t i, const std::byte* values, auto indices) {
      visit_dtype(field.dtype, [&]<class T>(T) {
        const std::span out(reinterpret_cast<T*>(array.data.get() + i * row_bytes), field.shape[0]);
        scatter(reinterpret_cast<const T*>(values), indices, out, stream ? &*stream : nullptr,
                context.wrapped);
      });
    });
  });
  return array;
}

Csr gather_csr(const Field& field, const Picked& picked, const BatchContext& context) {
  Allocator& memory = context.memory;
  if (is_csr_already(picked)) {
    const Rows& rows = *picked.rows;
    const Shape entries{rows.offsets()[rows.count]};
    const Array indptr{DType::Int64, {rows.count + 1}, rows.offsets_data};
    return {{field.dtype, entries, rows.values},
            {DType::Int32, entries, rows.indices},
            as_type(indptr, DType::Int32, memory),
            field.shape[0]};
  }
  Csr csr{.columns = field.shape[0]};
  csr.indptr = offsets_of(picked.size(), memory, [&](int64_t i) { return picked.length(i); });
  const auto indptr = csr.indptr.values<int64_t>();
  csr.data = memory.array(field.dtype, {indptr.back()});
  csr.indices = memory.array(DType::Int32, {indptr.back()});
  const int64_t value_bytes = item_size(field.dtype);
  const auto values_at = [&](int64_t entry) { return csr.data.data.get() + entry * value_bytes; };
  std::int32_t* const out_indices = csr.indices.values<std::int32_t>().data();
  // Rows shrink where entries repeat or are ignored. A thread lays consecutive rows end to end, so
  // gaps are left only where it took over from another.
  std::vector<Range> written(picked.size());
  context.share(picked.size(), indptr.back() * (value_bytes + 4), [&](const Ranges& ranges) {
    RowSorter sorter(csr.columns);
    int64_t last = -2;
    visit_rows(picked, ranges, [&](int64_t i, const std::byte* values, auto indices) {
      const int64_t begin = std::exchange(last, i) == i - 1 ? written[i - 1].end : indptr[i];
      int64_t count = std::ssize(indices);
      if (is_canonical(indices)) {
        std::copy_n(values, count * value_bytes, values_at(begin));
        std::copy_n(indices.data(), count, out_indices + begin);
      } else {
        count = write_sorted(sorter.sorted(indices), field.dtype, values, values_at(begin),
                             out_indices + begin, context.wrapped);
      }
      written[i] = {begin, begin + count};
    });
  });
  for (int64_t i = 0; i < picked.size(); ++i) {
    const auto [begin, end] = written[i];
    indptr[i + 1] = indptr[i] + end - begin;
    if (begin == indptr[i]) continue;
    std::memmove(values_at(indptr[i]), values_at(begin), (end - begin) * value_bytes);
    std::copy(out_indices + begin, out_indices + end, out_indices + indptr[i]);
  }
  csr.data.shape = csr.indices.shape = {indptr.back()};
  if (indptr.back() > INT32_MAX) {
    csr.indices = as_type(csr.indices, DType::Int64, memory);
  } else {
    csr.indptr = as_type(csr.indptr, DType::Int32, memory);
  }
  return csr;
}

}  // namespace batchmill
