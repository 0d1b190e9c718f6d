#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "codec/filters.h"
#include "containers/hdf5/node.h"
#include "containers/hdf5/type.h"

namespace batchmill::hdf5 {

/// Where a chunk's bytes lie in the source.
struct ChunkPlace {
  static constexpr int64_t kUnwritten = -1;
  static constexpr int64_t kUnknown = -2;

  int64_t address = kUnknown;
  std::uint32_t size = 0;
  /// Bit i is set if filter i was not applied.
  std::uint32_t skipped_filters = 0;
};

/// An HDF5 dataset: its shape, its type, and where its bytes are. Get one from `Node::array`.
class StoredArray {
 public:
  explicit StoredArray(Node node);

  const Node& node() const { return node_; }
  const SourcePtr& source() const;

  /// Empty for a scalar, and for a dataset with no dataspace, which `is_null`.
  const Shape& shape() const { return shape_; }
  bool is_null() const { return is_null_; }
  const Type& type() const { return type_; }

  /// Data that is not chunked is given chunks here too, as slabs along its first axis.
  const Shape& chunk() const { return chunk_; }
  const std::vector<codec::Filter>& filters() const { return filters_; }
  bool is_virtual() const { return is_virtual_; }

  /// "chunks (64, 3), shuffle, gzip".
  const std::string& storage_text() const { return storage_text_; }

  /// Why only `H5Dread` can read it; empty if its chunks can be read directly.
  const std::string& library_reason() const { return library_reason_; }

  /// How it is stored, and whether it is read directly or why not, for people.
  std::string reading_text(bool direct) const;

  /// Whether the files that it lies in are too small for `rows` rows.
  bool is_unbacked(int64_t rows) const;

  /// Throws FormatError if a filter, or a file that it draws on, is missing or not allowed. Returns
  /// all the sources that its values come from.
  std::vector<SourcePtr> require_readable() const;

  /// For direct reads: the element that stands for those never written.
  std::span<const std::byte> fill_value() const { return fill_; }

  /// For direct reads: the places of the chunks that start at `origins`.
  std::vector<ChunkPlace> locate(std::span<const Shape> origins) const;

  /// Reads the leaf at `members` of `count` elements from `start` through `H5Dread`. They land at
  /// `start_in_out` of `out`, a packed array of shape `out_shape`.
  void read_through_library(const std::vector<std::string>& members, const Shape& start,
                            const Shape& count, const Shape& out_shape, const Shape& start_in_out,
                            std::byte* out) const;

 private:
  void describe_storage(int64_t dataset, int64_t creation);
  void describe_chunks(int64_t creation);
  void describe_fill(int64_t creation, int64_t type);
  ChunkPlace find_chunk(int64_t dataset, const Shape& origin) const;
  void locate_neighbours(int64_t dataset, Shape origin) const;
  ChunkPlace find_chunk_if_fetched(int64_t dataset, const Shape& origin) const;
  ChunkPlace& place_at(const Shape& origin) const;

  Node node_;
  Shape shape_;
  bool is_null_ = false;
  Type type_;
  Shape chunk_;
  bool is_chunked_ = false;
  bool is_virtual_ = false;
  bool raw_edge_chunks_ = false;
  std::vector<codec::Filter> filters_;
  std::string storage_text_;
  std::string library_reason_;
  std::vector<std::byte> fill_;
  /// Of contiguous data.
  int64_t address_ = ChunkPlace::kUnwritten;
  /// Pages of located chunks, guarded by the library's lock.
  mutable std::map<int64_t, std::vector<ChunkPlace>> places_;
};

}  // namespace batchmill::hdf5
