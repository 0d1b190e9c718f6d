#include "containers/hdf5/superblock.h"

#include <array>
#include <cstring>
#include <optional>
#include <utility>

#include "core/base.h"

namespace batchmill::hdf5 {
namespace {

bool has_signature_at(const ByteSource& source, int64_t at) {
  std::array<std::byte, 8> found{};
  source.read(at, found);
  return std::memcmp(found.data(), "\x89HDF\r\n\x1a\n", 8) == 0;
}

std::optional<int64_t> superblock_address(const ByteSource& source) {
  for (int64_t at = 0; at + 8 <= source.size(); at = at == 0 ? 512 : 2 * at) {
    if (has_signature_at(source, at)) return at;
  }
  return std::nullopt;
}

}  // namespace

bool has_signature(const ByteSource& source) { return superblock_address(source).has_value(); }

bool has_file_behind(const ByteSource& source) {
  std::array<std::uint8_t, 52> block{};
  const std::optional<int64_t> at = superblock_address(source);
  if (!at || source.size() - *at < std::ssize(block)) return false;
  source.read(*at, std::as_writable_bytes(std::span(block)));
  const int version = block[8];
  const size_t width = block[version < 2 ? 13 : 9];
  if (width > 8) return false;
  // The addresses start with that of the superblock, and the third is that of the end.
  const size_t addresses = version < 2 ? 24 + 4 * version : 12;
  uint64_t base = 0;
  uint64_t end = 0;
  std::memcpy(&base, &block[addresses], width);
  std::memcpy(&end, &block[addresses + 2 * width], width);
  if (end <= base || std::cmp_greater(end - base, source.size() - *at - 8)) return false;
  return has_signature_at(source, *at + static_cast<int64_t>(end - base));
}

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
