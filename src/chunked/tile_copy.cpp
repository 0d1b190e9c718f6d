#include "chunked/tile_copy.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "core/dtype.h"

namespace batchmill::chunked {
namespace {

constexpr int64_t kStagedBytes = 4096;

// A constant size lets the compiler turn each copy into one move.
template <class Size>
void copy_each(const std::byte* in, int64_t in_step, std::byte* out, int64_t out_step, Size size,
               int64_t count) {
#pragma GCC unroll 4
  for (int64_t i = 0; i < count; ++i) std::memcpy(out + i * out_step, in + i * in_step, size);
}

template <class Visitor>
void visit_size(int64_t size, const Visitor& visit) {
  if (size == 1) return visit(std::integral_constant<size_t, 1>{});
  if (size == 2) return visit(std::integral_constant<size_t, 2>{});
  if (size == 4) return visit(std::integral_constant<size_t, 4>{});
  if (size == 8) return visit(std::integral_constant<size_t, 8>{});
  if (size == 16) return visit(std::integral_constant<size_t, 16>{});
  visit(size);
}

void copy_strided(const std::byte* in, int64_t in_step, std::byte* out, int64_t out_step,
                  int64_t size, int64_t count) {
  visit_size(size, [&](auto fixed) { copy_each(in, in_step, out, out_step, fixed, count); });
}

}  // namespace

TileCopy::TileCopy(const View& view, const Shape& chunk, const Shape& origin, bool one_element)
    : dtype_(view.leaf.type.dtype),
      item_bytes_(item_size(dtype_)),
      swapped_(view.leaf.type.swapped),
      first_byte_(view.leaf.offset),
      row_span_(item_bytes_) {
  // Axes are met from the innermost outward, and joined wherever that changes nothing.
  const auto add = [&](const Axis& axis) {
    empty_ |= axis.count <= 0;
    if (axis.count <= 1) return;
    row_span_ += (axis.count - 1) * axis.source_step;
    if (axes_.empty() && axis.source_step == run_ * item_bytes_ && axis.target_step == run_) {
      run_ *= axis.count;
    } else if (!axes_.empty() &&
               axis.source_step == axes_.back().count * axes_.back().source_step &&
               axis.target_step == axes_.back().count * axes_.back().target_step) {
      axes_.back().count *= axis.count;
    } else {
      axes_.push_back(axis);
    }
  };
  int64_t items = 1;
  for (size_t axis = view.leaf.dims.size(); axis-- > 0; items *= view.leaf.dims[axis]) {
    add({view.leaf.dims[axis], view.leaf.steps[axis], items});
  }
  int64_t bytes = one_element ? 0 : view.element_bytes;
  for (size_t axis = chunk.size(); axis-- > 0; bytes *= chunk[axis]) {
    if (axis == view.row_axis) {
      row_.source_step = bytes;
      continue;
    }
    const AxisRange& range = view.ranges[axis];
    const auto indices_below = [&](int64_t edge) {
      return std::min(range.count, ceil_div(std::max<int64_t>(0, edge - range.start), range.step));
    };
    const int64_t first = indices_below(origin[axis]);
    add({indices_below(origin[axis] + chunk[axis]) - first, bytes * range.step, items});
    first_byte_ += (range.start + first * range.step - origin[axis]) * bytes;
    first_item_ += first * items;
    items *= range.count;
  }
  row_.target_step = items;
  std::ranges::reverse(axes_);
}

bool TileCopy::rows_adjoin() const {
  return axes_.empty() && row_.target_step == run_ && row_.source_step == run_ * item_bytes_;
}

std::byte* TileCopy::destination(int64_t count, int64_t slot, const Target& target) const {
  const bool one_run = count == 1 ? axes_.empty() : rows_adjoin();
  if (!one_run || swapped_ || !target.takes_raw(dtype_)) return nullptr;
  return target.rows.values.get() + (slot * row_.target_step + first_item_) * item_bytes_;
}

void TileCopy::copy(const std::byte* first, int64_t count, int64_t slot,
                    const Target& target) const {
  const int64_t item = slot * row_.target_step + first_item_;
  if (rows_adjoin()) return put_run(first, item, count * run_, target);
  if (count > 1 && !axes_.empty() && row_span_ <= kStagedBytes && row_.source_step > 0 &&
      !swapped_ && target.takes_raw(dtype_)) {
    return copy_small_tiles(first, count, target.rows.values.get() + item * item_bytes_);
  }
  copy_axes(first, item, {count, row_.source_step, row_.target_step}, 0, target);
}

// A row of a small tile is a few short lines, whose loops would cost more than their moves. So the
// moves of one row are listed, and then repeated for all.
void TileCopy::copy_small_tiles(const std::byte* source, int64_t rows, std::byte* out) const {
  struct Move {
    int64_t from;
    int64_t to;
  };
  std::vector<Move> moves{{0, 0}};
  for (const Axis& axis : axes_) {
    std::vector<Move> finer;
    for (const Move& move : moves) {
      for (int64_t i = 0; i < axis.count; ++i) {
        finer.push_back(
            {move.from + i * axis.source_step, move.to + i * axis.target_step * item_bytes_});
      }
    }
    moves = std::move(finer);
  }
  // A short run is cheaper as moves of a constant size, of which the last two may overlap.
  int64_t size = run_ * item_bytes_;
  if (size > 16 && size <= 128) {
    std::vector<Move> parts;
    for (const Move& move : moves) {
      for (int64_t at = 0; at < size; at += 16) {
        parts.push_back({move.from + std::min(at, size - 16), move.to + std::min(at, size - 16)});
      }
    }
    moves = std::move(parts);
    size = 16;
  }
  // Rows lie too far apart for the processor to foresee which cache lines come next.
  std::vector<int64_t> lines;
  for (const Move& move : moves) {
    if (lines.empty() || move.to - lines.back() >= 32) lines.push_back(move.to);
  }
  constexpr int64_t kRowsAhead = 4;
  const int64_t in_step = row_.source_step;
  const int64_t out_step = row_.target_step * item_bytes_;
  visit_size(size, [&](auto fixed) {
    for (int64_t row = 0; row < rows; ++row) {
      const std::byte* const from = source + row * in_step;
      std::byte* const to = out + row * out_step;
      if (row + kRowsAhead < rows) {
        for (const int64_t line : lines) __builtin_prefetch(to + kRowsAhead * out_step + line, 1);
      }
#pragma GCC unroll 4
      for (const Move move : moves) std::memcpy(to + move.to, from + move.from, fixed);
    }
  });
}

void TileCopy::copy_axes(const std::byte* source, int64_t item, const Axis& axis, size_t next,
                         const Target& target) const {
  if (next == axes_.size()) return copy_line(source, item, axis, target);
  for (int64_t i = 0; i < axis.count; ++i) {
    copy_axes(source + i * axis.source_step, item + i * axis.target_step, axes_[next], next + 1,
              target);
  }
}

void TileCopy::copy_line(const std::byte* source, int64_t item, const Axis& axis,
                         const Target& target) const {
  const int64_t run_bytes = run_ * item_bytes_;
  if (!swapped_ && target.takes_raw(dtype_)) {
    return copy_strided(source, axis.source_step, target.rows.values.get() + item * item_bytes_,
                        axis.target_step * item_bytes_, run_bytes, axis.count);
  }
  if (axis.target_step != run_ || run_bytes > kStagedBytes) {
    for (int64_t i = 0; i < axis.count; ++i) {
      put_run(source + i * axis.source_step, item + i * axis.target_step, run_, target);
    }
    return;
  }
  std::array<std::byte, kStagedBytes> staged;
  for (int64_t done = 0, most = kStagedBytes / run_bytes; done < axis.count; done += most) {
    const int64_t count = std::min(most, axis.count - done);
    copy_strided(source + done * axis.source_step, axis.source_step, staged.data(), run_bytes,
                 run_bytes, count);
    put_run(staged.data(), item + done * run_, count * run_, target);
  }
}

void TileCopy::put_run(const std::byte* source, int64_t item, int64_t count,
                       const Target& target) const {
  if (!swapped_) return target.put(item, source, dtype_, count);
  std::array<std::byte, kStagedBytes> staged;
  for (int64_t done = 0, most = kStagedBytes / item_bytes_; done < count; done += most) {
    const int64_t part = std::min(most, count - done);
    std::memcpy(staged.data(), source + done * item_bytes_, part * item_bytes_);
    swap_bytes(staged.data(), dtype_, part);
    target.put(item + done, staged.data(), dtype_, part);
  }
}

}  // namespace batchmill::chunked
