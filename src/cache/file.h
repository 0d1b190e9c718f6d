#pragma once

#include <optional>
#include <span>
#include <string>

#include "batchmill/byte_source.h"
#include "core/base.h"
#include "io/descriptor.h"

namespace batchmill::cache {

using Bytes = std::span<const std::byte>;

/// An open file of the cache. It is never mapped, since a full disk or a file that another process
/// cut short would then be a signal. What changes it throws WriteError.
class File {
 public:
  /// Unset unless `path` is a regular file of this user's that can be read.
  static std::optional<File> open_to_read(const std::string& path);
  /// Makes the file if need be, for its owner only. Refuses a link, and another user's file.
  static File open_to_write(const std::string& path);

  /// Takes over the descriptor.
  explicit File(int descriptor) : descriptor_(descriptor) {}

  int64_t size() const;
  /// Whether both are one file, and whether it still has a name.
  bool is_same(const File& other) const;
  bool is_linked() const;

  /// Whatever cannot be read comes as zeros, which no check accepts.
  void read(int64_t offset, std::span<std::byte> out) const;
  /// Whether the system holds it in memory from this byte on, by a sample.
  bool seems_in_memory(int64_t from) const;
  /// Asks the disk for all of them at once, unless they seem to be in memory.
  void will_read(std::span<const ByteRange> ranges) const;

  void write(int64_t offset, Bytes bytes) const;
  void resize(int64_t size) const;

  /// Takes the file's lock, unless another has it. Closing the file releases it.
  bool try_lock() const;

 private:
  Descriptor descriptor_;
};

/// Throws the WriteError for `errno`.
[[noreturn]] void fail_to(std::string_view action);

}  // namespace batchmill::cache
