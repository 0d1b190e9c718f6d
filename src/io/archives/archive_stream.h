#pragma once

#include <exception>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "batchmill/byte_source.h"
#include "core/base.h"
#include "io/archives/gzip_stream.h"

struct archive;

namespace batchmill {

/// Expands the regular files of an archive in turn, piece by piece. The calls throw Damage.
class ArchiveStream {
 public:
  /// The last two go on through tars that were joined end to end, and verify gzip's checksum.
  enum class Accept : std::uint8_t { Zip, TarOrZip, GzippedToo, Tar, GzippedTar };

  struct Member {
    std::string path;
    /// As it declares; 0 if it does not.
    int64_t size = 0;
  };

  ArchiveStream(const ByteSource& source, Accept accept, int64_t most_members = INT64_MAX);
  ArchiveStream(const ArchiveStream&) = delete;
  ArchiveStream& operator=(const ArchiveStream&) = delete;
  ~ArchiveStream() = default;

  /// Moves to the next file; nothing at the end.
  std::optional<Member> next();

  /// Fills `out` unless the file ends first, and returns the number of bytes.
  int64_t read(std::span<std::byte> out);

  /// The paths of the hard and symbolic links that `next` has passed over.
  const std::vector<std::string>& links() const { return links_; }

 private:
  int64_t check(int64_t status) const;
  int64_t refill() noexcept;

  const ByteSource& source_;
  Accept accept_;
  int64_t most_members_;
  std::optional<GzipStream> gzip_;
  std::vector<std::string> links_;
  std::vector<std::byte> block_;
  int64_t offset_ = 0;
  /// Counts from the last seek.
  int64_t streamed_ = 0;
  int64_t members_ = 0;
  int64_t files_ = 0;
  /// What the source threw, which cannot pass through C code.
  std::exception_ptr failure_;
  std::unique_ptr<archive, int (*)(archive*)> handle_;
};

}  // namespace batchmill
