#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "batchmill/byte_source.h"
#include "core/base.h"

/// Takes gzip, tar and zip files apart in memory.
namespace batchmill {

/// The most that a packed file of this size may expand to.
constexpr int64_t most_unpacked_bytes(int64_t packed_bytes) {
  return packed_bytes > 8 * kMiB ? 32 * packed_bytes : 256 * kMiB;
}

inline constexpr int64_t kMostMembers = 10'000;

/// `head` is the start of a file.
/// The bytes of a file as uint8, expanded if it is gzip. Throws Damage for a wrong checksum or too
/// much expansion.
Array plain_bytes(const ByteSource& source);

inline std::span<const std::byte> bytes_of(const Array& bytes) {
  return std::as_bytes(bytes.values<std::uint8_t>());
}

/// Whether a file is a tar, gzipped tar or zip archive with such a file among its first.
bool has_member(const ByteSource& archive, const std::function<bool(std::string_view)>& wanted);

/// The files of such an archive whose paths are `wanted`, in memory and named "archive: path".
/// Throws Damage.
std::vector<SourcePtr> read_members(const ByteSource& archive,
                                    const std::function<bool(std::string_view)>& wanted);

}  // namespace batchmill
