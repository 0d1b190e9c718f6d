#include "cache/file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "io/page_cache.h"

namespace batchmill::cache {
namespace {

// Without O_NONBLOCK, opening a named pipe would wait for its other end.
constexpr int kFlags = O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK;

struct stat status_of(int descriptor) {
  struct stat status{};
  fstat(descriptor, &status);
  return status;
}

// In a folder that all may write to, another user could otherwise choose our rows.
bool is_ours(int descriptor) {
  const struct stat status = status_of(descriptor);
  return S_ISREG(status.st_mode) && status.st_uid == geteuid();
}

}  // namespace

void fail_to(std::string_view action) {
  const int code = errno;
  throw WriteError(fmt::format("cannot {}: {}", action, std::generic_category().message(code)),
                   code);
}

std::optional<File> File::open_to_read(const std::string& path) {
  File file(::open(path.c_str(), O_RDONLY | kFlags));
  if (!file.descriptor_.is_open() || !is_ours(file.descriptor_.get())) return std::nullopt;
  return file;
}

File File::open_to_write(const std::string& path) {
  const std::string action = "write " + path.substr(path.rfind('/') + 1);
  File file(::open(path.c_str(), O_RDWR | O_CREAT | kFlags, 0600));
  if (!file.descriptor_.is_open()) fail_to(action);
  if (is_ours(file.descriptor_.get())) return file;
  throw WriteError(fmt::format("cannot {}: it is not a file of this user's", action), EPERM);
}

int64_t File::size() const { return status_of(descriptor_.get()).st_size; }

bool File::is_same(const File& other) const {
  const struct stat own = status_of(descriptor_.get());
  const struct stat others = status_of(other.descriptor_.get());
  return own.st_ino == others.st_ino && own.st_dev == others.st_dev;
}

bool File::is_linked() const { return status_of(descriptor_.get()).st_nlink > 0; }

void File::read(int64_t offset, std::span<std::byte> out) const {
  std::ranges::fill(out.subspan(read_at(descriptor_.get(), offset, out)), std::byte{0});
}

bool File::seems_in_memory(int64_t from) const {
  return batchmill::seems_in_memory(descriptor_.get(), {from, size() - from}, kPageCacheSamples);
}

void File::will_read([[maybe_unused]] std::span<const ByteRange> ranges) const {
#ifdef RWF_NOWAIT
  const auto has = [&](const ByteRange& range) {
    return is_in_memory(descriptor_.get(), range.address + range.size / 2);
  };
  if (ranges.size() < 2 || (has(ranges.back()) && has(ranges[(ranges.size() - 1) / 2]))) return;
  for (const ByteRange& range : ranges) {
    posix_fadvise(descriptor_.get(), range.address, range.size, POSIX_FADV_WILLNEED);
  }
#endif
}

void File::write(int64_t offset, Bytes bytes) const {
  if (write_at(descriptor_.get(), offset, bytes) < std::ssize(bytes)) fail_to("write to it");
}

void File::resize(int64_t size) const {
  while (ftruncate(descriptor_.get(), size) != 0) {
    if (errno != EINTR) fail_to("write to it");
  }
}

bool File::try_lock() const {
  if (flock(descriptor_.get(), LOCK_EX | LOCK_NB) == 0) return true;
  if (errno != EWOULDBLOCK && errno != EINTR) fail_to("lock it");
  return false;
}

}  // namespace batchmill::cache
