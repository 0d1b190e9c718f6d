#include "io/file_source.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <system_error>

#include "core/base.h"
#include "core/lru.h"
#include "core/sync.h"
#include "core/text.h"
#include "io/descriptor.h"
#include "io/page_cache.h"

namespace batchmill {
namespace {

// A reader shares the descriptor, so eviction never closes one that is in use.
using DescriptorPtr = std::shared_ptr<const Descriptor>;

struct OpenFiles {
  Mutex mutex;
  Lru<const ByteSource*, DescriptorPtr> descriptors;
};

OpenFiles& open_files() {
  static auto* const files = new OpenFiles;
  return *files;
}

size_t most_open_files() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  return std::clamp<rlim_t>(limit.rlim_cur / 4, 4, 1024);
}

class FileSource final : public ByteSource {
 public:
  FileSource(const std::string& path, std::string name) : name_(std::move(name)) {
    std::error_code ignored;
    path_ = std::filesystem::absolute(path, ignored);
    DescriptorPtr opened = open_descriptor(identity_);
    if (!S_ISREG(identity_.st_mode)) fail<FormatError>("{}: not a regular file", name_);
    keep(std::move(opened));
  }

  FileSource(const FileSource&) = delete;
  FileSource& operator=(const FileSource&) = delete;

  ~FileSource() override {
    const std::lock_guard lock(open_files().mutex);
    open_files().descriptors.erase(this);
  }

  std::string name() const override { return name_; }
  std::string location() const override { return path_; }
  int64_t size() const override { return identity_.st_size; }

  void read(int64_t offset, std::span<std::byte> out) const override {
    const DescriptorPtr file = descriptor();
    const int64_t count = read_at(file->get(), offset, out);
    if (count == std::ssize(out)) return;
    const int64_t end = offset + count;
    if (errno != 0) fail<Error>("{}: cannot read at byte {}: {}", name_, end, last_error());
    fail<FormatError>("{}: the file is truncated: it ends before byte {}", name_, end + 1);
  }

  // A disk serves many requests at once much faster than one by one. For pages that are cached
  // the advice would only cost time, so one range is tried first.
  void will_read([[maybe_unused]] std::span<const ByteRange> ranges) const override {
#ifdef RWF_NOWAIT
    if (ranges.size() < 2) return;
    const DescriptorPtr file = descriptor();
    if (is_in_memory(file->get(), ranges.back().end() - 1)) return;
    for (const ByteRange& range : ranges) {
      posix_fadvise(file->get(), range.address, range.size, POSIX_FADV_WILLNEED);
    }
#endif
  }

  bool seems_in_memory(int64_t samples) const {
    return batchmill::seems_in_memory(descriptor()->get(), {0, size()}, samples);
  }

  void check_unchanged() const override {
    // A file that was only deleted is still whole for as long as its descriptor stays open.
    struct stat now{};
    if (stat(path_.c_str(), &now) == 0) require_same(now);
  }

  // Tools put a file's time of modification back, but none can do that to its time of change.
  std::string validator() const override {
    return fmt::format("{} {}.{} {}.{}", identity_.st_ino, identity_.st_mtim.tv_sec,
                       identity_.st_mtim.tv_nsec, identity_.st_ctim.tv_sec,
                       identity_.st_ctim.tv_nsec);
  }

 private:
  DescriptorPtr open_descriptor(struct stat& status) const {
    // Without O_NONBLOCK, opening a named pipe would wait for a writer.
    const int fd = ::open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0 && (errno == ENOENT || errno == ENOTDIR)) {
      fail<FileNotFoundError>("{}: no such file", name_);
    }
    if (fd < 0) fail<Error>("{}: cannot open the file: {}", name_, last_error());
    auto opened = std::make_shared<const Descriptor>(fd);
    if (fstat(fd, &status) != 0) fail<Error>("{}: cannot examine it: {}", name_, last_error());
    return opened;
  }

  void require_same(const struct stat& now) const {
    if (now.st_ino != identity_.st_ino || now.st_size != identity_.st_size ||
        now.st_mtim.tv_sec != identity_.st_mtim.tv_sec ||
        now.st_mtim.tv_nsec != identity_.st_mtim.tv_nsec) {
      fail<FormatError>(
          "{}: the file was {} after it was opened (it had {} bytes and has {}); open it again",
          name_, now.st_size < identity_.st_size ? "truncated or replaced" : "changed or replaced",
          identity_.st_size, now.st_size);
    }
  }

  DescriptorPtr descriptor() const {
    {
      const std::lock_guard lock(open_files().mutex);
      if (const DescriptorPtr* held = open_files().descriptors.use(this)) return *held;
    }
    struct stat now{};
    DescriptorPtr reopened = open_descriptor(now);
    require_same(now);
    keep(reopened);
    return reopened;
  }

  void keep(DescriptorPtr opened) const {
    const std::lock_guard lock(open_files().mutex);
    open_files().descriptors.put(this, std::move(opened), most_open_files());
  }

  std::string name_;
  std::string path_;
  struct stat identity_{};
};

}  // namespace

bool seems_in_memory(const ByteSource& source, int64_t samples) {
  const auto* const file = dynamic_cast<const FileSource*>(&source);
  return file && file->seems_in_memory(samples);
}

SourcePtr file_source(const std::string& path) { return file_source(path, path); }

SourcePtr file_source(const std::string& path, std::string name) {
  if (path.find('\0') != std::string::npos) fail<ValueError>("a path cannot hold a null byte");
  return std::make_shared<FileSource>(path, std::move(name));
}

}  // namespace batchmill
