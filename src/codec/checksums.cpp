#include <isa-l/crc.h>

#include <algorithm>
#include <climits>

#include "codec/codecs.h"

namespace batchmill::codec {
namespace {

// Ones' complement reduction: unlike a remainder, it gives 65535 and not 0 for a positive multiple.
uint64_t fold(uint64_t sum) { return sum == 0 ? 0 : (sum - 1) % 65535 + 1; }

std::uint32_t fletcher32(Input data) {
  constexpr size_t kStretch = 1 << 20;  // Short enough that the sums stay within 64 bits.
  uint64_t low = 0;
  uint64_t high = 0;
  while (!data.empty()) {
    const size_t size = std::min(data.size(), kStretch);
    for (size_t i = 0; i < size; i += 2) {
      low += std::to_integer<uint64_t>(data[i]) << 8;
      if (i + 1 < size) low += std::to_integer<uint64_t>(data[i + 1]);
      high += low;
    }
    low = fold(low);
    high = fold(high);
    data = data.subspan(size);
  }
  return static_cast<std::uint32_t>(high << 16 | low);
}

}  // namespace

Input verify_fletcher32(Input in) {
  if (in.size() < 4) fail<Damage>("it is too short to hold its fletcher32 checksum");
  const Input data = in.first(in.size() - 4);
  const std::uint32_t stored = little_endian32(in.last(4));
  const std::uint32_t sum = fletcher32(data);
  // Before version 1.6.3, HDF5 wrote each half with its bytes swapped.
  const std::uint32_t swapped = (sum & 0x00ff00ffU) << 8 | (sum >> 8 & 0x00ff00ffU);
  if (stored != sum && stored != swapped) {
    fail<Damage>("the data is corrupt: its fletcher32 checksum is {:08x}, but {:08x} was stored",
                 sum, stored);
  }
  return data;
}

Input verify_crc32c(Input in) {
  if (in.size() < 4) fail<Damage>("its {} bytes are too few to hold a crc32c checksum", in.size());
  const Input data = in.first(in.size() - 4);
  unsigned sum = UINT_MAX;
  for (Input rest = data; !rest.empty();) {
    const size_t size = std::min<size_t>(rest.size(), kGiB);
    auto* bytes = reinterpret_cast<unsigned char*>(const_cast<std::byte*>(rest.data()));
    sum = crc32_iscsi(bytes, static_cast<int>(size), sum);
    rest = rest.subspan(size);
  }
  if (~sum != little_endian32(in.last(4))) fail<Damage>("the data fails its crc32c checksum");
  return data;
}

}  // namespace batchmill::codec
