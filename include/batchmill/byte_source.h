#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "batchmill/array.h"

namespace batchmill {

struct ByteRange {
  std::int64_t address = 0;
  std::int64_t size = 0;

  std::int64_t end() const { return address + size; }
};

/// Bytes at an offset. Derive from it to read from storage of your own. Many threads may call a
/// source at once.
class ByteSource {
 public:
  virtual ~ByteSource() = default;

  /// What messages call this source. It must not hold credentials.
  virtual std::string name() const = 0;
  virtual std::int64_t size() const = 0;

  /// Fills all of `out`, or throws.
  virtual void read(std::int64_t offset, std::span<std::byte> out) const = 0;

  /// A hint that these ranges are about to be read, one after another.
  virtual void will_read(std::span<const ByteRange> /*ranges*/) const {}

  /// Throws if the bytes are no longer those that were opened.
  virtual void check_unchanged() const {}

  /// Whether each read waits on a network, so that many large ones should run at once.
  virtual bool remote() const { return false; }

  /// The path or URL against which links to other files resolve; empty if there is none.
  virtual std::string location() const { return {}; }

  /// A text that is the same in every process for as long as the bytes at this location, or else of
  /// this name, are: an ETag, say. It must not hold credentials. A `DiskCache` needs one.
  virtual std::string validator() const { return {}; }
};

using SourcePtr = std::shared_ptr<const ByteSource>;

/// A source over `size` bytes of memory, which it keeps alive and does not copy.
SourcePtr memory_source(Buffer bytes, std::int64_t size, std::string name = "<memory>");

}  // namespace batchmill
