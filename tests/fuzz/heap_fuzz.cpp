#include "containers/hdf5/global_heap.h"
#include "fuzz.h"

namespace batchmill::fuzz {

// The input is the width of a size and of an address, each as a power of two, then a record and a
// collection.
bool try_input(Input input) try {
  const hdf5::HeapFormat format{.size_bytes = int64_t{2} << take(input, 1) % 3};
  const size_t record_bytes = 8 + (size_t{2} << take(input, 1) % 3);
  if (input.size() < record_bytes) return false;
  const hdf5::HeapRecord record = hdf5::parse_record(input.first(record_bytes));
  require(record.length >= 0 && record.address >= 0 && record.index >= 0);
  const Input collection = input.subspan(record_bytes);
  std::vector<hdf5::Bytes> objects;
  hdf5::parse_collection(collection, format, objects);
  for (const hdf5::Bytes object : objects) touch(object);
  return true;
} catch (const Damage&) {
  return false;
}

}  // namespace batchmill::fuzz
