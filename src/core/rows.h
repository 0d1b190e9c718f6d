#pragma once

#include <algorithm>
#include <functional>
#include <limits>
#include <memory>
#include <vector>

#include "batchmill/schema.h"
#include "core/base.h"
#include "core/memory.h"

namespace batchmill {

/// Rows [row, row + count) of a column go to slots [slot, slot + count) of a Target.
struct Run {
  int64_t row;
  int64_t count;
  int64_t slot;
};

/// The runs that put `rows[i]` in slot i.
std::vector<Run> runs_of(std::span<const int64_t> rows);

/// The rows of all runs together.
int64_t rows_in(std::span<const Run> runs);

/// Calls `visit` with the pieces of the runs, in order. `room(row)` is the most rows that a piece
/// which starts at `row` may have, such as those up to the edge of its chunk.
void for_each_piece(std::span<const Run> runs, const auto& room, const auto& visit) {
  for (Run run : runs) {
    while (run.count > 0) {
      const int64_t count = std::min<int64_t>(run.count, room(run.row));
      visit(Run{run.row, count, run.slot});
      run = {run.row + count, run.count - count, run.slot + count};
    }
  }
}

/// The same rows in the same order, in groups of `rows` each but for the last.
std::vector<std::vector<Run>> split_runs(std::span<const Run> runs, int64_t rows);

/// The index of a sparse entry that is to be passed over.
template <class Index>
inline constexpr Index kIgnored = std::numeric_limits<Index>::max();

/// Decoded rows of one column, in numbered slots. An *element* is what a length counts: a stored
/// value of a sparse row, a step along a ragged axis, a byte of a string.
struct Rows {
  int64_t count = 0;
  DType dtype = DType::UInt8;
  /// Items in a dense row or in one element.
  int64_t width = 1;
  Buffer values;
  /// Unless dense: `count + 1` int64 element offsets.
  Buffer offsets_data;
  /// Sparse: the column of each value, in any order and with repeats, or `kIgnored`.
  Buffer indices;
  DType index_dtype = DType::UInt32;
  /// Strings: one int64 a slot, at first its capacity. A column may lower it, or set it to
  /// `kMissing`. A row that is an array of strings holds each one behind an int32 size.
  /// Matrices: two int64 a slot, its height and width, which the column sets.
  Buffer sizes_data;

  static constexpr int64_t kMissing = -1;

  /// Room for `count` rows of `field`. Unless it is dense, `offsets` holds their offsets.
  static Rows allocate(const Field& field, int64_t count, Buffer offsets, Allocator& memory);

  int64_t* offsets() const { return reinterpret_cast<int64_t*>(offsets_data.get()); }
  int64_t* sizes() const { return reinterpret_cast<int64_t*>(sizes_data.get()); }
  int64_t length(int64_t slot) const { return offsets()[slot + 1] - offsets()[slot]; }
  int64_t stride() const { return width * item_size(dtype); }

  /// The first value of a slot, for any kind of column.
  std::byte* at(int64_t slot) const {
    return values.get() + (offsets_data ? offsets()[slot] : slot) * stride();
  }
};

/// Calls `visit` with a typed pointer to the indices of sparse rows.
template <class Visitor>
decltype(auto) visit_indices(const Rows& rows, Visitor&& visit) {
  if (rows.index_dtype == DType::UInt16) {
    return visit(reinterpret_cast<std::uint16_t*>(rows.indices.get()));
  }
  return visit(reinterpret_cast<std::uint32_t*>(rows.indices.get()));
}

/// Whether a field is ragged along two axes. Its elements are then the cells of a row, in C order.
inline bool is_matrix(const Field& field) {
  return field.kind == Kind::Ragged && field.shape.size() > 1 && field.shape[1] == kRaggedAxis;
}

/// `Rows::width` for a field.
int64_t width_of(const Field& field);

/// What `rows` rows with `elements` elements in all take as Rows.
int64_t decoded_bytes(const Field& field, int64_t rows, int64_t elements);

/// New numbers for the columns of a sparse field (-1 drops one), or for categorical codes.
using IndexMap = std::shared_ptr<const std::vector<std::int32_t>>;

/// Takes consecutive items of a dense column as they are stored, on any thread and in any order.
using ItemSink =
    std::function<void(int64_t first_item, const std::byte* items, DType dtype, int64_t count)>;

/// Kinds of ignored entries that are more than unselected genes, and so have no part in some
/// totals. See dataset/foreign_entries.h.
struct Foreign {
  /// Those of another feature type or genome than the chosen one.
  bool other_features = false;
  /// Those that the file has, but not the object that stands for a part of it.
  bool outside_view = false;

  bool overlaps(Foreign other) const {
    return (other_features && other.other_features) || (outside_view && other.outside_view);
  }
};

/// Where a read puts its rows. Views pass it down, so values are written once, in their final type.
struct Target {
  /// Its dtype may be a promotion of the column's, to which `put` casts.
  Rows rows;
  /// To be applied by sparse and categorical columns; null keeps the numbers.
  IndexMap renumbering;
  /// Null unless `diverted_to` made this target.
  ItemSink sink;
  /// How many derived columns wait for these rows, one above the other. The job runs the finishing
  /// tasks of the most deeply nested first.
  int nesting = 0;
  /// The entries that are to be read as 0.
  Foreign zeroed;

  /// For the items of a dense column, in memory that the caller keeps.
  static Target borrowing(std::byte* items, DType dtype);

  /// For a column of matrices, which then sets `rows.sizes()` at once and adds no task.
  static Target for_shapes(int64_t count);
  bool wants_shapes_only() const { return rows.sizes_data && !rows.offsets_data; }

  /// For the dense column that holds the elements of these rows: its slots are their offsets.
  Target for_elements() const;

  /// For a dense column of `width` items a row, which go to `taker` and not into `rows`.
  Target diverted_to(ItemSink taker, int64_t width = 1) const;

  /// Stores consecutive items, which are native but need not be aligned.
  void put(int64_t first_item, const std::byte* items, DType dtype, int64_t count) const;

  /// Whether items of `dtype` may be copied straight into `rows.values`.
  bool takes_raw(DType dtype) const { return !sink && dtype == rows.dtype; }
};

}  // namespace batchmill
