#include "formats/archives/unpack.h"

#include <archive.h>
#include <archive_entry.h>
#include <libdeflate.h>

#include <algorithm>
#include <exception>
#include <memory>
#include <new>
#include <optional>

#include "core/host.h"
#include "core/text.h"

namespace batchmill {
namespace {

// How far `has_member` looks, so that a large archive of something else is passed over quickly.
constexpr int64_t kMostSearchedBytes = 64 * kMiB;

// libarchive, reading from a ByteSource.
class Reader {
 public:
  Reader(const ByteSource& source, bool gunzip) : source_(source) {
    archive* handle = handle_.get();
    if (!handle) throw std::bad_alloc();
    // Without zlib, libarchive would start a gzip program.
    if (gunzip && archive_zlib_version()) archive_read_support_filter_gzip(handle);
    archive_read_support_format_tar(handle);
    archive_read_support_format_zip(handle);
    archive_read_set_seek_callback(handle, seek);
    check(archive_read_open(handle, this, nullptr, fill, nullptr));
  }

  /// Null at the end.
  archive_entry* next() {
    check_interrupt();
    if (++entries_ > kMostMembers) {
      fail<Damage>("the archive has more than {} members", count_text(kMostMembers));
    }
    archive_entry* entry = nullptr;
    const int status = archive_read_next_header(handle_.get(), &entry);
    // A warning here is about a name that the locale cannot show.
    if (status != ARCHIVE_WARN) check(status);
    return status == ARCHIVE_EOF ? nullptr : entry;
  }

  /// Fills `out` unless the member ends first, and returns the number of bytes.
  int64_t read(std::span<std::byte> out) {
    return check(archive_read_data(handle_.get(), out.data(), out.size()));
  }

 private:
  int64_t check(int64_t status) const {
    if (failure_) std::rethrow_exception(failure_);
    if (status >= 0) return status;
    const char* why = archive_error_string(handle_.get());
    fail<Damage>("the archive is damaged: {}", printable(why ? why : "it is cut short"));
  }

  static la_ssize_t fill(archive* /*handle*/, void* context, const void** block) {
    auto& self = *static_cast<Reader*>(context);
    // Reads grow, since each may be a round trip and the first often tells enough.
    const int64_t count = std::min(self.source_.size() - self.offset_,
                                   std::clamp(self.streamed_, 64 * kKiB, 8 * kMiB));
    try {
      self.block_.resize(count);
      if (count > 0) self.source_.read(self.offset_, self.block_);
    } catch (...) {
      self.failure_ = std::current_exception();
      return ARCHIVE_FATAL;
    }
    self.offset_ += count;
    self.streamed_ += count;
    *block = self.block_.data();
    return count;
  }

  static la_int64_t seek(archive* /*handle*/, void* context, la_int64_t offset, int whence) {
    auto& self = *static_cast<Reader*>(context);
    const int64_t size = self.source_.size();
    const int64_t base = whence == SEEK_SET ? 0 : whence == SEEK_CUR ? self.offset_ : size;
    if (offset < -base || offset > size - base) return ARCHIVE_FATAL;
    self.streamed_ = 0;
    return self.offset_ = base + offset;
  }

  const ByteSource& source_;
  std::vector<std::byte> block_;
  int64_t offset_ = 0;
  // Counts from the last seek.
  int64_t streamed_ = 0;
  int64_t entries_ = 0;
  std::exception_ptr failure_;
  std::unique_ptr<archive, int (*)(archive*)> handle_{archive_read_new(), archive_read_free};
};

// Empty unless the entry is a regular file with a name.
std::string_view file_path(archive_entry* entry) {
  const char* path = archive_entry_pathname(entry);
  const bool regular = archive_entry_filetype(entry) == AE_IFREG && !archive_entry_hardlink(entry);
  return path && regular ? path : "";
}

std::string limit_text(int64_t packed_bytes) {
  return fmt::format("{}, the limit for a packed file of {}",
                     bytes_text(most_unpacked_bytes(packed_bytes)), bytes_text(packed_bytes));
}

// Unset if `capacity` is too small. A GzipStream would need no such guess, but is slower.
std::optional<Array> gunzip_into(std::span<const std::byte> in, int64_t capacity) {
  const std::unique_ptr<libdeflate_decompressor, void (*)(libdeflate_decompressor*)> context(
      libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  if (!context) throw std::bad_alloc();
  Array out = Array::empty(DType::UInt8, {capacity});
  int64_t size = 0;
  // A gzip file is any number of streams, and may be padded with zeros.
  while (std::ranges::any_of(in, [](std::byte byte) { return byte != std::byte{0}; })) {
    check_interrupt();
    size_t used = 0;
    size_t written = 0;
    const auto status =
        libdeflate_gzip_decompress_ex(context.get(), in.data(), in.size(), out.data.get() + size,
                                      capacity - size, &used, &written);
    if (status == LIBDEFLATE_INSUFFICIENT_SPACE) return {};
    if (status != LIBDEFLATE_SUCCESS) {
      fail<Damage>("the gzip data is cut short, corrupt or fails its checksum");
    }
    in = in.subspan(used);
    size += static_cast<int64_t>(written);
  }
  out.shape = {size};
  return out;
}

Array gunzip(std::span<const std::byte> in) {
  const int64_t most = most_unpacked_bytes(std::ssize(in));
  // The trailer has the size of the last stream, modulo 2^32: a lower bound, if the file is whole.
  int64_t least = 0;
  for (size_t i = 1; i <= 4 && i <= in.size(); ++i) {
    least = least << 8 | std::to_integer<int64_t>(in[in.size() - i]);
  }
  if (least > most) {
    fail<Damage>("the gzip data is cut short, or expands to more than {}",
                 limit_text(std::ssize(in)));
  }
  // Pages that are not written cost nothing.
  for (int64_t capacity = std::max(least, 8 * std::ssize(in));; capacity *= 8) {
    if (auto plain = gunzip_into(in, std::min(capacity, most))) return *std::move(plain);
    if (capacity >= most) {
      fail<Damage>("the gzip data expands to more than {}", limit_text(std::ssize(in)));
    }
  }
}

}  // namespace

bool is_gzip(std::string_view head) { return head.starts_with("\x1f\x8b\x08"); }

Array plain_bytes(const ByteSource& source) {
  Array stored = Array::empty(DType::UInt8, {source.size()});
  const auto size = static_cast<size_t>(source.size());
  if (size > 0) source.read(0, {stored.data.get(), size});
  source.check_unchanged();
  if (!is_gzip({reinterpret_cast<const char*>(stored.data.get()), size})) return stored;
  return gunzip(bytes_of(stored));
}

bool has_member(const ByteSource& archive, const std::function<bool(std::string_view)>& wanted) {
  try {
    Reader reader(archive, /*gunzip=*/true);
    int64_t left = kMostSearchedBytes;
    while (archive_entry* entry = reader.next()) {
      if (wanted(file_path(entry))) return true;
      const int64_t size = std::max<int64_t>(archive_entry_size(entry), 0);
      if (size > left) break;
      left -= size;
    }
    return false;
  } catch (const Damage&) {
    return false;
  }
}

std::vector<SourcePtr> read_members(const ByteSource& archive,
                                    const std::function<bool(std::string_view)>& wanted) {
  const Array plain = plain_bytes(archive);
  const SourcePtr source = memory_source(plain.data, plain.size());
  Reader reader(*source, /*gunzip=*/false);
  std::vector<SourcePtr> members;
  int64_t left = most_unpacked_bytes(archive.size());
  while (archive_entry* entry = reader.next()) {
    const std::string path(file_path(entry));
    if (!wanted(path)) continue;
    const int64_t size = archive_entry_size(entry);
    if (size < 0 || size > left) {
      fail<Damage>("the archive expands to more than {}", limit_text(archive.size()));
    }
    left -= size;
    // Asking for one byte more takes the reader to the member's end, where a zip's checksum is.
    const Array bytes = Array::empty(DType::UInt8, {size + 1});
    if (reader.read({bytes.data.get(), static_cast<size_t>(size + 1)}) != size) {
      fail<Damage>("the archive is damaged: {} does not have the {} bytes that it declares",
                   printable(path), size);
    }
    members.push_back(memory_source(bytes.data, size, archive.name() + ": " + printable(path)));
  }
  return members;
}

}  // namespace batchmill
