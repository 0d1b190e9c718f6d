#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace batchmill {

/// Keeps decoded rows, and what was learned about files, in a folder for later epochs, later runs
/// and other processes. Whatever goes wrong with the folder costs only speed, and one warning.
struct DiskCache {
  std::string folder;
  /// The bytes that it may take. Unset means half of the disk's free space when it is first used.
  std::optional<std::int64_t> size;
};

}  // namespace batchmill
