#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "containers/node.h"

/// A container that shares no code with HDF5: it is metadata and a ChunkIndex, and no more.
namespace batchmill {

/// How an array's chunks are laid out.
struct Chunking {
  Shape chunk;
  /// The chunks in one source: 1 gives each a source of its own, and more make shards.
  int64_t per_source = 1;
  /// Whether they went through the shuffle filter. Every third one then skips it.
  bool filtered = false;
  /// Whether a source holds its chunks last to first.
  bool backwards = false;
  /// Chunks for which it holds are not stored. Each byte of the fill value is 0xFF.
  std::function<bool(const Shape& origin)> is_missing;
  /// Stands between the array and each source of chunks.
  std::function<SourcePtr(SourcePtr)> wrap;
};

ArrayPtr chunked_array(const Array& values, const Chunking& chunking);

/// Item i of the flattened array is i, wrapped to the range of `dtype`.
Array counting_array(const Shape& shape, DType dtype = DType::Int32);

/// Arrays and the attributes of groups, by path. The groups are those that the paths imply.
struct Contents {
  std::map<std::string, Value> arrays;
  std::map<std::string, std::map<std::string, Value>> attributes;
};

/// Its name is "memory". Strings are stored at a fixed length.
Node memory_root(Contents contents);

/// The same as an HDF5 file called "memory", with strings of variable length.
Node hdf5_root(const Contents& contents);

}  // namespace batchmill
