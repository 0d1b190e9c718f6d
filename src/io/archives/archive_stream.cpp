#include "io/archives/archive_stream.h"

#include <archive.h>
#include <archive_entry.h>

#include <algorithm>
#include <new>

#include "core/host.h"
#include "core/text.h"

namespace batchmill {

ArchiveStream::ArchiveStream(const ByteSource& source, Accept accept, int64_t most_members)
    : source_(source),
      accept_(accept),
      most_members_(most_members),
      handle_(archive_read_new(), archive_read_free) {
  if (!handle_) throw std::bad_alloc();
  // Going by the central directory tells a truncated archive from one with fewer files.
  archive_read_support_format_zip_seekable(handle_.get());
  if (accept != Accept::Zip) {
    archive_read_support_format_zip_streamable(handle_.get());
    archive_read_support_format_tar(handle_.get());
  }
  if (accept == Accept::Tar || accept == Accept::GzippedTar) {
    // It also takes the reader to the end of the file, where gzip's checksum is.
    archive_read_set_format_option(handle_.get(), "tar", "read_concatenated_archives", "1");
  }
  // Without zlib, libarchive would start a gzip program.
  if (accept == Accept::GzippedToo && archive_zlib_version()) {
    archive_read_support_filter_gzip(handle_.get());
  }
  const auto seek = [](archive*, void* context, la_int64_t offset, int whence) -> la_int64_t {
    auto& self = *static_cast<ArchiveStream*>(context);
    const int64_t size = self.source_.size();
    const int64_t from = whence == SEEK_END ? size : whence == SEEK_CUR ? self.offset_ : 0;
    if (offset < -from || offset > size - from) return ARCHIVE_FATAL;
    self.streamed_ = 0;
    return self.offset_ = from + offset;
  };
  if (accept == Accept::GzippedTar) {
    gzip_.emplace(source);
  } else {
    archive_read_set_seek_callback(handle_.get(), seek);
  }
  const auto fill = [](archive*, void* context, const void** bytes) -> la_ssize_t {
    auto& self = *static_cast<ArchiveStream*>(context);
    const int64_t count = self.refill();
    *bytes = self.block_.data();
    return count;
  };
  check(archive_read_open(handle_.get(), this, nullptr, fill, nullptr));
}

int64_t ArchiveStream::refill() noexcept {
  try {
    // Reads start small, since most callers only want to know what the archive holds.
    const int64_t wanted = std::clamp(streamed_, 64 * kKiB, 8 * kMiB);
    block_.resize(gzip_ ? wanted : std::min(source_.size() - offset_, wanted));
    if (gzip_) {
      block_.resize(gzip_->read(block_));
    } else if (!block_.empty()) {
      source_.read(offset_, block_);
    }
  } catch (...) {
    failure_ = std::current_exception();
    return ARCHIVE_FATAL;
  }
  offset_ += std::ssize(block_);
  streamed_ += std::ssize(block_);
  return std::ssize(block_);
}

int64_t ArchiveStream::check(int64_t status) const {
  if (failure_) std::rethrow_exception(failure_);
  if (status >= 0) return status;
  const char* reason = archive_error_string(handle_.get());
  fail<Damage>("the {}archive is damaged, cut short or encrypted: {}",
               accept_ == Accept::Zip ? "zip " : "", printable(reason ? reason : "it ends early"));
}

std::optional<ArchiveStream::Member> ArchiveStream::next() {
  while (++members_ <= most_members_) {
    check_interrupt();
    archive_entry* entry = nullptr;
    const int status = archive_read_next_header(handle_.get(), &entry);
    if (status == ARCHIVE_EOF) return std::nullopt;
    // A name that the locale cannot show gives a warning, and must not cost its rows.
    if (status != ARCHIVE_WARN) check(status);
    const char* path = archive_entry_pathname(entry);
    const bool is_link = archive_entry_filetype(entry) == AE_IFLNK || archive_entry_hardlink(entry);
    if (is_link && path) links_.emplace_back(path);
    if (is_link || archive_entry_filetype(entry) != AE_IFREG) continue;
    ++files_;
    return Member{path && *path != '\0' ? path : fmt::format("member_{}", files_),
                  archive_entry_size(entry)};
  }
  fail<Damage>("the archive has more than {} members", count_text(most_members_));
}

int64_t ArchiveStream::read(std::span<std::byte> out) {
  return check(archive_read_data(handle_.get(), out.data(), out.size()));
}

}  // namespace batchmill
