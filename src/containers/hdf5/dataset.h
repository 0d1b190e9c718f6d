#pragma once

#include <string>
#include <vector>

#include "chunked/scalar_array.h"
#include "containers/hdf5/file.h"
#include "containers/hdf5/object.h"

namespace batchmill::hdf5 {

class Dataset final : public StoredArray, public ScalarArray {
 public:
  /// Hold a Lock for these two. `scalar_shape` is the shape that it shows if it has no axes.
  Dataset(Object object, std::string name, Shape scalar_shape = {});
  Handle open() const { return file().object(object_.hard_path()); }

  File& file() const { return object_.file(); }

  std::vector<SourcePtr> require_readable() const override;
  Identity identity() const override;
  ColumnPtr variable_column(Selection selection) const override;
  void read_through_library(const std::vector<std::string>& members, const Shape& start,
                            const Shape& count, const Shape& out_shape, const Shape& start_in_out,
                            std::byte* out) const override;
  std::string library_note() const override;
  ArrayPtr as_one_row() const override;

 private:
  void describe_storage(hid_t dataset, hid_t creation);
  void describe_chunks(hid_t creation);
  void describe_fill(hid_t creation, hid_t stored_type);

  /// Adds the files behind a virtual dataset or external storage. Throws Damage if one is missing
  /// or not allowed, where libhdf5 would hand out fill values without a word. Hold a Lock.
  void add_outside_sources(std::vector<SourcePtr>& sources) const;

  Object object_;
  bool draws_on_others_ = false;
  /// Why only `H5Dread` can read it; empty if it has an index.
  std::string library_reason_;
};

/// Asks libhdf5 where chunks lie, and remembers. With `raw_edges`, partial chunks are not filtered.
std::unique_ptr<ChunkIndex> chunk_index(const Dataset& dataset, bool raw_edges);

/// Variable-length strings or sequences, read from the global heap outside the library's lock. The
/// last axis of `records` is the bytes that stand for each one in `dataset`.
ColumnPtr heap_column(const Dataset& dataset, const Leaf& leaf, const ColumnPtr& records);

/// The same through `H5Dread`. It reads every value once to learn the lengths.
ColumnPtr library_heap_column(const ArrayPtr& array, const Selection& selection);

/// The field for variable-length values of which each row has an array of the shape `row`.
Field variable_field(const Leaf& leaf, Shape row);

}  // namespace batchmill::hdf5
