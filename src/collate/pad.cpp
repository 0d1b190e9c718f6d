#include "collate/pad.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "core/cloned.h"
#include "core/dtype.h"

namespace batchmill {
namespace {

// What a batch holds of one row: `length` lines of `width` elements, `pitch` elements apart.
struct Cutout {
  const std::byte* data;
  int64_t length;
  int64_t width = 1;
  int64_t pitch = 1;
};

// Writes padding to `count` items from `first` on.
void fill(const Array& array, const RaggedForm& form, int64_t first, int64_t count) {
  visit_dtype(array.dtype, [&]<class T>(T value) {
    std::memcpy(static_cast<void*>(&value), form.fill.data(), sizeof value);
    std::fill_n(reinterpret_cast<T*>(array.data.get()) + first, count, value);
  });
}

template <class T>
BATCHMILL_INLINED void widen(const std::byte* from, int64_t count, int64_t* __restrict to) {
  for (int64_t i = 0; i < count; ++i) to[i] = load<T>(from, i);
}

// `convert` to int64. Nearly all of a token batch's time goes here and into `fill_integers`.
BATCHMILL_CLONED void widen_ids(const std::byte* from, DType dtype, int64_t count, int64_t* to) {
  if (dtype == DType::UInt16) return widen<std::uint16_t>(from, count, to);
  if (dtype == DType::Int32) return widen<std::int32_t>(from, count, to);
  if (dtype == DType::UInt32) return widen<std::uint32_t>(from, count, to);
  convert(from, dtype, reinterpret_cast<std::byte*>(to), DType::Int64, count);
}

BATCHMILL_CLONED int64_t* fill_integers(int64_t* to, int64_t count, int64_t value) {
  for (int64_t i = 0; i < count; ++i) to[i] = value;
  return to + count;
}

// The rows of one field of one batch.
class Cutouts {
 public:
  Cutouts(const Field& field, const RaggedForm& form, const Picked& picked,
          std::span<const RowPart> parts, Allocator& memory)
      : field_(field), source_(*picked.rows), matrix_(is_matrix(field)), memory_(memory) {
    for (const int64_t slot : picked.slots) __builtin_prefetch(source_.offsets() + slot);
    rows_.reserve(picked.size());
    for (int64_t i = 0; i < picked.size(); ++i) {
      Cutout& row = rows_.emplace_back(Cutout{picked.at(i), picked.length(i)});
      if (matrix_) {
        row.length = source_.sizes()[2 * picked.slots[i]];
        row.width = row.pitch = source_.sizes()[2 * picked.slots[i] + 1];
      }
      if (!parts.empty() && form.cut[0]) {
        row.data += parts[i].begin * row.pitch * source_.stride();
        // Tokens that a step makes may be fewer than was planned.
        row.length = std::min(parts[i].length, row.length - parts[i].begin);
      }
      if (!parts.empty() && form.cut[1]) {
        row.data += parts[i].begin * source_.stride();
        row.width = parts[i].length;
      }
      total_ += row.length;
      longest_ = std::max(longest_, row.length);
      widest_ = std::max(widest_, row.width);
    }
  }

  Array values(const RaggedForm& form) const { return form.packed ? packed(form) : padded(form); }

  Array lengths() const {
    Array array = memory_.array(DType::Int64, matrix_ ? Shape{size(), 2} : Shape{size()});
    int64_t* out = array.values<int64_t>().data();
    for (const Cutout& row : rows_) {
      *out++ = row.length;
      if (matrix_) *out++ = row.width;
    }
    return array;
  }

  Array mask(const RaggedForm& form) const {
    const int64_t length = round_up(longest_, form.multiple);
    Array array = memory_.array(DType::Int64, {size(), length});
    int64_t* out = array.values<int64_t>().data();
    for (const Cutout& row : rows_) {
      out = fill_integers(out, form.left ? length - row.length : 0, 0);
      out = fill_integers(out, row.length, 1);
      out = fill_integers(out, form.left ? 0 : length - row.length, 0);
    }
    return array;
  }

  void add_boundaries(const RaggedForm& form, Batch& batch) const {
    const int64_t total = std::max(total_, form.packed_length);
    std::vector<std::int32_t> offsets{0};
    for (const Cutout& row : rows_) {
      offsets.push_back(offsets.back() + static_cast<std::int32_t>(row.length));
    }
    if (total > total_) offsets.push_back(static_cast<std::int32_t>(total));
    const Array positions = memory_.array(DType::Int64, {1, total});
    int64_t* position = positions.values<int64_t>().data();
    for (size_t i = 0; i + 1 < offsets.size(); ++i) {
      std::iota(position + offsets[i], position + offsets[i + 1], form.position_start);
    }
    // Padding may be longer than `max_length`, and a model has no embedding for such positions.
    for (int64_t at = total_ + form.longest_row; at < total; ++at) position[at] = position[at - 1];
    const int64_t longest = std::max(longest_, total - total_);
    const std::array<Value, kPackNames.size()> values{positions, Array::copy_of(offsets),
                                                      Array::copy_of(offsets), longest, longest};
    for (size_t i = 0; i < values.size(); ++i) batch.fields.emplace_back(kPackNames[i], values[i]);
    if (!form.adds_seq_idx) return;
    const Array indices = memory_.array(DType::Int32, {1, total});
    std::int32_t* index = indices.values<std::int32_t>().data();
    for (size_t i = 0; i + 1 < offsets.size(); ++i) {
      std::fill(index + offsets[i], index + offsets[i + 1], static_cast<std::int32_t>(i));
    }
    batch.fields.emplace_back(kSeqIdxName, indices);
  }

 private:
  int64_t size() const { return std::ssize(rows_); }

  Array allocate(DType dtype, Shape shape) const {
    shape.insert(shape.end(), field_.shape.begin() + (matrix_ ? 2 : 1), field_.shape.end());
    return memory_.array(dtype, std::move(shape));
  }

  void copy(const std::byte* from, int64_t elements, const Array& to, int64_t at) const {
    const int64_t count = elements * source_.width;
    if (to.dtype == DType::Int64) {
      auto* ids = reinterpret_cast<int64_t*>(to.data.get());
      return widen_ids(from, source_.dtype, count, ids + at * source_.width);
    }
    convert(from, source_.dtype, to.data.get() + at * source_.width * item_size(to.dtype), to.dtype,
            count);
  }

  // Calls `visit` with each row and its index. Rows are short and lie far apart, so waiting for
  // each in turn would cost more than its copy: the next few are fetched meanwhile.
  template <class Visit>
  void for_each_row(const Visit& visit) const {
    constexpr int64_t kAheadBytes = 2 * kKiB;
    const int64_t stride = source_.stride();
    const auto head_of = [&](int64_t i) { return std::min(rows_[i].length * stride, kKiB); };
    for (int64_t i = 0, next = 0, ahead = 0; i < size(); ahead -= head_of(i++)) {
      for (; next < size() && ahead < kAheadBytes; ahead += head_of(next++)) {
        for (int64_t byte = 0; byte < head_of(next); byte += 64) {
          __builtin_prefetch(rows_[next].data + byte);
        }
      }
      visit(rows_[i], i);
    }
  }

  Array padded(const RaggedForm& form) const {
    const int64_t length = round_up(longest_, form.multiple);
    if (matrix_) return padded_matrices(form, length);
    Array array = allocate(form.dtype, {size(), length});
    for_each_row([&](const Cutout& row, int64_t i) {
      const int64_t gap = length - row.length;
      copy(row.data, row.length, array, i * length + (form.left ? gap : 0));
      if (gap == 0) return;
      fill(array, form, (i * length + (form.left ? 0 : row.length)) * source_.width,
           gap * source_.width);
    });
    return array;
  }

  Array padded_matrices(const RaggedForm& form, int64_t length) const {
    const int64_t width = round_up(widest_, form.multiple);
    Array array = allocate(form.dtype, {size(), length, width});
    fill(array, form, 0, array.size());
    for_each_row([&](const Cutout& row, int64_t i) {
      int64_t at = i * length * width;
      if (form.left) at += (length - row.length) * width + width - row.width;
      for (int64_t line = 0; line < row.length; ++line) {
        copy(row.data + line * row.pitch * source_.stride(), row.width, array, at + line * width);
      }
    });
    return array;
  }

  Array packed(const RaggedForm& form) const {
    Array array = allocate(form.dtype, {1, std::max(total_, form.packed_length)});
    fill(array, form, total_ * source_.width, array.size() - total_ * source_.width);
    int64_t at = 0;
    for_each_row([&](const Cutout& row, int64_t /*i*/) {
      copy(row.data, row.length, array, at);
      if (form.ignore_starts && row.length > 0) {
        convert(reinterpret_cast<const std::byte*>(&kIgnoredLabel), DType::Int64,
                array.data.get() + at * item_size(form.dtype), form.dtype, 1);
      }
      at += row.length;
    });
    return array;
  }

  const Field& field_;
  const Rows& source_;
  bool matrix_;
  Allocator& memory_;
  std::vector<Cutout> rows_;
  int64_t total_ = 0;
  int64_t longest_ = 0;
  int64_t widest_ = 0;
};

}  // namespace

void add_ragged(const Field& field, const RaggedForm& form, const Picked& picked,
                std::span<const RowPart> parts, Allocator& memory, Batch& batch) {
  const Cutouts rows(field, form, picked, parts, memory);
  batch.fields.emplace_back(field.name, rows.values(form));
  batch.lengths.emplace(field.name, rows.lengths());
  if (form.mask) batch.fields.emplace_back(*form.mask, rows.mask(form));
  if (form.labels) batch.fields.emplace_back(*form.labels, rows.values(form.labels_form()));
  if (form.leads_pack) rows.add_boundaries(form, batch);
}

int64_t ragged_bytes(const Field& field, const RaggedForm& form, int64_t rows, Extent extent,
                     const std::optional<TokenRule>& rule) {
  if (form.cut[0]) extent.longest = std::min(extent.longest, rule->longest());
  if (form.cut[1]) extent.widest = std::min(extent.widest, rule->longest());
  const int64_t width = is_matrix(field) ? round_up(extent.widest, form.multiple) : 1;
  int64_t steps =
      form.packed ? extent.elements : product(Shape{rows, round_up(extent.longest, form.multiple)});
  const bool in_budget =
      form.cut[0] && !rule->packs && form.multiple == rule->options.length_multiple;
  if (form.packed || in_budget) steps = std::min(steps, rule->options.tokens);
  if (form.packed) steps = std::max(steps, form.packed_length);
  const int64_t made = (form.mask ? 1 : 0) + (form.labels ? 1 : 0) + (form.leads_pack ? 1 : 0) +
                       (form.adds_seq_idx ? 1 : 0);
  return product(Shape{steps, width, width_of(field), item_size(form.dtype)}) + 8 * made * steps +
         (24 + int64_t{sizeof(Cutout)}) * rows;
}

}  // namespace batchmill
