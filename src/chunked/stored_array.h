#pragma once

// This folder turns an array in any container into columns, and decodes each chunk once a job.
//
// A *chunk* is a box of the array that is stored, and filtered, as one. A *row of chunks* is those
// that hold the same rows, and each of them is a *tile* of these rows. An *element* has the array's
// Type; a *leaf* is the part of it, past compound members, that one column shows.
//
// A container fills in a StoredArray and gives it a ChunkIndex. From `column_of`, read on in
// dense_column.cpp (planning tasks), chunk_work.cpp (fetching and decoding) and tile_copy.cpp.

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "batchmill/open.h"
#include "chunked/chunk_index.h"
#include "chunked/type.h"
#include "codec/filters.h"
#include "core/column.h"
#include "core/executor.h"

namespace batchmill {

/// Of a filtered chunk, which has to be decoded whole.
inline constexpr int64_t kMostChunkBytes = 2 * kGiB;

/// `count` indices along an axis, from `start`. Only a RowCut has negative steps.
struct AxisRange {
  int64_t start = 0;
  int64_t count = 0;
  int64_t step = 1;
};

Identity identity_of(std::span<const AxisRange> ranges);

/// Which part of a stored array a column shows.
struct Selection {
  /// The path through compound members to the values; empty for the whole element.
  std::vector<std::string> members;
  /// The axis that counts rows. The others make up a row, in their order.
  size_t row_axis = 0;
  /// What to keep of each axis, within its bounds; empty keeps all.
  std::vector<AxisRange> ranges;
  /// In place of `ranges`: cuts of each row, by NumPy's rules. They are borrowed.
  std::span<const AxisSlice> slices;
};

/// An array's metadata and the index of its chunks. That is all that numbers and fixed strings
/// need; a container overrides the virtual methods for what it reads by its own means.
struct StoredArray : std::enable_shared_from_this<StoredArray> {
  /// "atlas.h5ad: X/data".
  std::string origin;
  /// The file that describes it. Its chunks are as remote as that is.
  SourcePtr source;
  /// The size of that file.
  int64_t file_bytes = 0;
  /// Empty for a scalar, and for an array with no value at all, which `is_null`.
  Shape shape;
  bool is_null = false;
  /// Whether its values are those of other arrays.
  bool is_virtual = false;
  Type type;
  /// Chunks are in C order, and those at the edges have this shape too.
  Shape chunk;
  /// In the order of writing.
  std::vector<codec::Filter> filters;
  /// The element that stands for those never written.
  std::vector<std::byte> fill_value;
  /// "chunks (64, 3), shuffle, gzip".
  std::string storage_text;
  /// Null if only the container's own library can read it.
  std::unique_ptr<const ChunkIndex> index;
  /// Where chunks have files of their own: how many one file holds. Else 0.
  int64_t chunks_in_file = 0;
  /// Whether its one filter is zstd, and a chunk's first rows are to be decoded without the rest.
  bool decodes_heads = false;
  /// If it needs what nothing here can read, such as an unknown codec, this says so.
  std::string problem;

  virtual ~StoredArray() = default;

  /// Gives an array that is not chunked chunks of whole rows, of about `bytes` each.
  void cut_into_slabs(int64_t bytes);

  /// Sets the chunks and the index for elements that lie in C order from `address` of `data`. A
  /// null `data` was never written. The caller vouches that they are all within it.
  void store_flat(SourcePtr data, int64_t address);

  bool chunks_hold_whole_rows() const;

  /// "atlas.zarr: X: the chunk c/2/0 of rows 20 to 29", for the chunk that starts at `start`.
  std::string chunk_text(const Shape& start, size_t row_axis) const;

  /// The size of its whole container, which bounds the rows that it can have. Where that takes
  /// counting, the count may stop at `enough`.
  virtual int64_t container_bytes(int64_t /*enough*/) const { return file_bytes; }

  /// For a flat array whose chunks have files of their own: the rows whose files do not exist, in
  /// order. From then on, any other file that turns out to be missing is an error.
  virtual std::vector<Range> rows_without_files() const { return {}; }

  /// Whether the files that it lies in are too small for `rows` rows.
  bool is_implausible(int64_t rows) const;

  /// Throws FormatError if a filter, or a file that it draws on, is missing or not allowed. Returns
  /// the sources that must not change while it is read.
  virtual std::vector<SourcePtr> require_readable() const;

  /// Which values it has. It has to cover every file that they lie in, so it is unknown by default.
  virtual Identity identity() const { return {}; }

  /// The column of a leaf that is a string or a sequence of variable length.
  virtual ColumnPtr variable_column(Selection selection) const;

  /// For an array with no index or with unusual numbers: reads the leaf at `members` of `count`
  /// elements from `start`. They land at `start_in_out` of `out`, packed, of the shape `out_shape`.
  virtual void read_through_library(const std::vector<std::string>& members, const Shape& start,
                                    const Shape& count, const Shape& out_shape,
                                    const Shape& start_in_out, std::byte* out) const;

  /// For people: how that reads, and why it is needed.
  virtual std::string library_note() const { return storage_text; }
};

using ArrayPtr = std::shared_ptr<const StoredArray>;

/// Why the selection cannot be a column; empty if it can.
std::string column_problem(const StoredArray& array, const Selection& selection = {});

/// The column for a selection, whatever its type. Throws FormatError if there is a problem.
ColumnPtr column_of(const ArrayPtr& array, Selection selection = {});

/// A column of numbers. Any other leaf comes as its bytes in the file, along one more axis; for a
/// leaf of variable length, that needs an array with an index.
ColumnPtr dense_column(ArrayPtr array, Selection selection = {});

}  // namespace batchmill
