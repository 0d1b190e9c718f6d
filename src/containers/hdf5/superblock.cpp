#include "containers/hdf5/superblock.h"

#include <array>
#include <cstring>
#include <optional>

#include "core/base.h"

namespace batchmill::hdf5 {
namespace {

std::optional<int64_t> superblock_address(const ByteSource& source) {
  std::array<std::byte, 8> found{};
  for (int64_t at = 0; at + 8 <= source.size(); at = at == 0 ? 512 : 2 * at) {
    source.read(at, found);
    if (std::memcmp(found.data(), "\x89HDF\r\n\x1a\n", 8) == 0) return at;
  }
  return std::nullopt;
}

}  // namespace

bool has_signature(const ByteSource& source) { return superblock_address(source).has_value(); }

// libhdf5 looks at the flags only when it locks a file, which it cannot do through our driver.
Writer writer_of(const ByteSource& source) {
  constexpr int kWriting = 1;
  constexpr int kSwmr = 4;
  std::array<std::uint8_t, 24> block{};
  const std::optional<int64_t> at = superblock_address(source);
  if (!at || source.size() - *at < std::ssize(block)) return Writer::None;
  source.read(*at, std::as_writable_bytes(std::span(block)));
  const int version = block[8];
  const int flags = block[version < 2 ? 20 : 11];
  // HDF5 1.6 left 3 in every file.
  if (version < 3) return flags == kWriting ? Writer::UnfinishedInOldFormat : Writer::None;
  if ((flags & kSwmr) != 0) return Writer::Swmr;
  return (flags & kWriting) != 0 ? Writer::Unfinished : Writer::None;
}

}  // namespace batchmill::hdf5
