#pragma once

#include <memory>
#include <span>
#include <string>

#include "batchmill/byte_source.h"
#include "core/base.h"

namespace batchmill {

/// Bytes that can be changed, by one thread at a time and while no other reads them. The calls
/// throw WriteError.
class Writable : public ByteSource {
 public:
  /// A write past the end extends it, with zeros in any gap.
  virtual void write(int64_t offset, std::span<const std::byte> bytes) = 0;
  virtual void resize(int64_t size) = 0;

  /// Waits until the disk holds the bytes.
  virtual void sync() {}

  /// Makes the bytes final. Nothing may be written afterwards.
  virtual void commit() { sync(); }
};

using WritablePtr = std::shared_ptr<Writable>;

WritablePtr writable_memory(std::span<const std::byte> initial);

/// The file itself, created if it is missing, and locked as libhdf5 locks a file that it writes.
WritablePtr file_in_place(const std::string& path);

/// An empty file that `commit` puts in the place of `path`, with its permissions, unless a write
/// has failed. If `path` is a symbolic link, its target is replaced. Until then the file has no
/// name where the system allows that and `try_unnamed` is set, so a killed process leaves nothing.
WritablePtr replacement_file(const std::string& path, bool try_unnamed = true);

}  // namespace batchmill
