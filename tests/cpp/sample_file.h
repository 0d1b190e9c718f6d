#pragma once

#include <cstdint>
#include <string>

#include "batchmill/byte_source.h"

namespace batchmill {

struct SampleOptions {
  /// Later rows are never written, and read as -1.
  std::int64_t written_rows = INT64_MAX;
  /// Adds a filter that only libhdf5 has.
  bool needs_library = false;
  /// Leaves the chunks that reach past the edge unfiltered.
  bool raw_edges = false;
};

/// An HDF5 file in memory with the int32 dataset "x", in which item i of the flattened array is i.
/// With a `chunk` it is shuffled, deflated and summed.
SourcePtr counting_file(const Shape& shape, const Shape& chunk = {}, SampleOptions options = {});

/// All the bytes of a source, in a buffer of their own.
Array bytes_of(const ByteSource& source);

}  // namespace batchmill
