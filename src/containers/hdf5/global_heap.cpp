#include "containers/hdf5/global_heap.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "core/text.h"

namespace batchmill::hdf5 {
namespace {

// Far more than a file can hold, and small enough that sums of such numbers cannot overflow.
constexpr uint64_t kMostNumber = uint64_t{1} << 56;

// With its width known, the compiler makes this one load.
template <size_t kWidth>
uint64_t fixed_number(Bytes bytes) {
  uint64_t value = 0;
  std::memcpy(&value, bytes.data(), kWidth);
  return std::endian::native == std::endian::little ? value : __builtin_bswap64(value);
}

int64_t little_endian(Bytes bytes) {
  if (bytes.size() == 2) return static_cast<int64_t>(fixed_number<2>(bytes));
  if (bytes.size() == 4) return static_cast<int64_t>(fixed_number<4>(bytes));
  if (bytes.size() < 8) fail<Damage>("the heap's numbers have {} bytes", bytes.size());
  const uint64_t value = fixed_number<8>(bytes);
  const auto is_set = [](std::byte byte) { return byte != std::byte{0}; };
  if (value > kMostNumber || std::ranges::any_of(bytes.subspan(8), is_set)) {
    fail<Damage>("an address or size in the heap is impossibly large");
  }
  return static_cast<int64_t>(value);
}

// Both kinds of header end with a size.
int64_t size_in_header(Bytes bytes, const HeapFormat& format) {
  if (std::ssize(bytes) < format.header_bytes()) fail<Damage>("a heap header is cut short");
  return little_endian(bytes.subspan(8, format.size_bytes));
}

}  // namespace

HeapRecord parse_record(Bytes record) {
  if (record.size() <= 8) fail<Damage>("a heap record has only {} bytes", record.size());
  const int64_t length = little_endian(record.first(4));
  if (length == 0) return {};
  const int64_t address = little_endian(record.subspan(4, record.size() - 8));
  // libhdf5 takes a null address for an empty value, whatever the length says.
  if (address == 0) return {};
  return {length, address, little_endian(record.last(4))};
}

int64_t collection_size(Bytes bytes, const HeapFormat& format) {
  if (bytes.size() < 5 || std::memcmp(bytes.data(), "GCOL\1", 5) != 0) {
    const std::string_view text(reinterpret_cast<const char*>(bytes.data()), bytes.size());
    fail<Damage>("expected a heap collection, found \"{}\"", printable(text.substr(0, 5)));
  }
  const int64_t size = size_in_header(bytes, format);
  if (size < format.header_bytes()) fail<Damage>("a heap collection has only {} bytes", size);
  return size;
}

ObjectHeader parse_object_header(Bytes bytes, const HeapFormat& format) {
  const int64_t size = size_in_header(bytes, format);
  return {little_endian(bytes.first(2)), size};
}

void parse_collection(Bytes bytes, const HeapFormat& format, std::vector<Bytes>& objects) {
  const int64_t size = collection_size(bytes, format);
  if (size > std::ssize(bytes)) {
    fail<Damage>("a heap collection of {} bytes ends after {}", size, bytes.size());
  }
  objects.clear();
  const int64_t header = format.header_bytes();
  for (int64_t at = header; at + header <= size;) {
    const ObjectHeader object = parse_object_header(bytes.subspan(at), format);
    // Object 0 is the free space, which comes last.
    if (object.index == 0) break;
    at += header;
    if (object.size > size - at) {
      fail<Damage>("heap object {} has {} bytes, but its collection ends after {}", object.index,
                   object.size, size - at);
    }
    if (object.index >= std::ssize(objects)) objects.resize(object.index + 1);
    objects[object.index] = bytes.subspan(at, object.size);
    at += HeapFormat::padded(object.size);
  }
}

}  // namespace batchmill::hdf5
