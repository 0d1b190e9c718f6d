#pragma once

#include <span>
#include <vector>

#include "core/base.h"

/// The bytes of HDF5's global heap, where variable-length values lie. The heap is a scattering of
/// *collections*, each a list of numbered objects. All functions here take any bytes, and throw
/// Damage for those that make no sense.
namespace batchmill::hdf5 {

using Bytes = std::span<const std::byte>;

/// What a file's superblock says about its heap.
struct HeapFormat {
  /// Addresses count from here, past any user block.
  int64_t base = 0;
  /// The width of the sizes in headers.
  int64_t size_bytes = 8;

  /// Of a collection's header, and of an object's too.
  int64_t header_bytes() const { return padded(8 + size_bytes); }
  static constexpr int64_t padded(int64_t bytes) { return (bytes + 7) / 8 * 8; }
};

/// What a dataset holds in place of a variable-length value. An empty value has only zeros.
struct HeapRecord {
  int64_t length = 0;
  int64_t address = 0;
  int64_t index = 0;
};

HeapRecord parse_record(Bytes record);

/// The size of the collection that starts with `bytes`, header included.
int64_t collection_size(Bytes bytes, const HeapFormat& format);

struct ObjectHeader {
  int64_t index = 0;
  int64_t size = 0;
};

ObjectHeader parse_object_header(Bytes bytes, const HeapFormat& format);

/// Sets `objects[i]` to object i of the collection that `bytes` starts with. It is empty if there
/// is no such object.
void parse_collection(Bytes bytes, const HeapFormat& format, std::vector<Bytes>& objects);

}  // namespace batchmill::hdf5
