#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <random>
#include <system_error>

#include "core/host.h"
#include "io/descriptor.h"
#include "io/url.h"
#include "io/writable.h"

namespace batchmill {
namespace {

namespace fs = std::filesystem;

constexpr int kFlags = O_RDWR | O_CLOEXEC | O_NONBLOCK;

// Where `path` leads, even if the last link's target does not exist yet.
fs::path target_of(fs::path path) {
  std::error_code ignored;
  for (int links = 0; links < 40 && fs::is_symlink(path, ignored); ++links) {
    path = path.parent_path() / fs::read_symlink(path, ignored);
  }
  return path;
}

bool uses_locks() {
  const std::string setting = first_variable({"HDF5_USE_FILE_LOCKING"});
  return setting != "FALSE" && setting != "0";
}

class WritableFile : public Writable {
 public:
  WritableFile(const WritableFile&) = delete;
  WritableFile& operator=(const WritableFile&) = delete;
  ~WritableFile() override { release(); }

  std::string name() const override { return name_; }
  std::string location() const override { return path_; }
  int64_t size() const override { return size_; }

  void read(int64_t offset, std::span<std::byte> out) const override {
    if (read_at(fd_, offset, out) == std::ssize(out)) return;
    if (errno != 0) refuse("read it");
    fail<FormatError>("{}: the file was truncated while it was open", name_);
  }

  void write(int64_t offset, std::span<const std::byte> bytes) override {
    require_owner();
    const int64_t count = write_at(fd_, offset, bytes);
    if (count > 0) size_ = std::max(size_, offset + count);
    check_write(count == std::ssize(bytes));
  }

  void resize(int64_t size) override {
    if (size == size_) return;
    require_owner();
    check_write(ftruncate(fd_, size) == 0);
    size_ = size;
  }

  void sync() override {
    if (is_owner()) check_write(fsync(fd_) == 0);
  }

 protected:
  explicit WritableFile(std::string name) : name_(std::move(name)) {
    if (name_.find('\0') != std::string::npos) fail<ValueError>("a path cannot hold a null byte");
    if (name_.empty()) fail<ValueError>("expected a path, found an empty string");
    if (name_.find("://") != std::string::npos || public_name(name_) != name_) {
      fail<ValueError>("a URL can only be read");
    }
    std::error_code ignored;
    path_ = fs::absolute(name_, ignored);
  }

  [[noreturn]] void refuse(std::string_view action, int code = errno) const {
    throw WriteError(
        fmt::format("{}: cannot {}: {}", name_, action, std::generic_category().message(code)),
        code);
  }

  // A forked child shares the open file and its lock with the parent, and must leave both alone.
  bool is_owner() const { return getpid() == owner_; }

  // Opens and locks the file at the path. Returns false if there is none.
  bool open_target(int flags, int lock, struct stat& status) {
    fd_ = ::open(path_.c_str(), flags, 0666);
    if (fd_ < 0 && errno == ENOENT && (flags & O_CREAT) == 0) return false;
    if (fd_ < 0 || fstat(fd_, &status) != 0) refuse("open it for writing");
    if (!S_ISREG(status.st_mode)) fail<ValueError>("{}: not a regular file", name_);
    // Any other failure means that the file system has no locks.
    if (uses_locks() && flock(fd_, lock | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
      throw WriteError(name_ + ": cannot write it while it is open elsewhere, in h5py for example",
                       EWOULDBLOCK);
    }
    return true;
  }

  void release() {
    if (fd_ < 0) return;
    if (is_owner()) flock(fd_, LOCK_UN);
    ::close(std::exchange(fd_, -1));
  }

  int fd_ = -1;
  int64_t size_ = 0;
  // The errno of the last write that failed.
  int failure_ = 0;

 private:
  void require_owner() const {
    if (!is_owner()) fail<Error>("{}: a forked process cannot write to its parent's file", name_);
  }

  void check_write(bool succeeded) {
    if (!succeeded) refuse("write it", failure_ = errno);
  }

  std::string name_;
  std::string path_;
  pid_t owner_ = getpid();
};

class FileInPlace final : public WritableFile {
 public:
  explicit FileInPlace(const std::string& path) : WritableFile(path) {
    struct stat status{};
    open_target(kFlags | O_CREAT, LOCK_EX, status);
    // The last holder of the lock may have written since the file was examined.
    size_ = lseek(fd_, 0, SEEK_END);
  }
};

class ReplacementFile final : public WritableFile {
 public:
  ReplacementFile(const std::string& path, bool try_unnamed)
      : WritableFile(path), target_(target_of(location())) {
    // Renaming would succeed over a file that is write-protected, or that another is writing.
    struct stat old{};
    const bool replaces = open_target(kFlags, LOCK_SH, old);
    release();
    const mode_t mode = replaces ? old.st_mode & 0700 : 0666;
    if (try_unnamed) open_unnamed(mode);
    if (fd_ < 0) {
      const std::string name = temporary_name();
      fd_ = ::open(name.c_str(), kFlags | O_CREAT | O_EXCL, mode);
      if (fd_ < 0) refuse("create a file in its folder");
      temporary_ = name;
    }
    if (replaces) inherit(old);
  }

  ~ReplacementFile() override {
    if (is_owner() && !temporary_.empty()) unlink(temporary_.c_str());
  }

  void commit() override {
    if (!is_owner()) return;
    if (failure_ != 0) refuse("save it, as an earlier write failed", failure_);
    sync();
    if (temporary_.empty()) {
      const std::string name = temporary_name();
      if (linkat(AT_FDCWD, own_link().c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) != 0) {
        refuse("create a file in its folder");
      }
      temporary_ = name;
    }
    if (std::rename(temporary_.c_str(), target_.c_str()) != 0) refuse("replace it");
    temporary_.clear();
    // This makes the new name survive a power cut. Either file is whole if it cannot be done.
    const Descriptor folder(
        ::open(target_.parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (folder.is_open()) fsync(folder.get());
  }

 private:
  std::string own_link() const { return fmt::format("/proc/self/fd/{}", fd_); }

  // It is hidden, so that opening the folder as a dataset skips it.
  std::string temporary_name() const {
    std::random_device random;
    const std::string name = target_.filename();
    return target_.parent_path() /
           fmt::format(".{}.{:08x}{:08x}.tmp", name.size() < 200 ? name : "h5", random(), random());
  }

  void open_unnamed([[maybe_unused]] mode_t mode) {
#ifdef O_TMPFILE
    fd_ = ::open(target_.parent_path().c_str(), kFlags | O_TMPFILE, mode);
    if (fd_ >= 0 && access(own_link().c_str(), F_OK) != 0) release();
#endif
  }

  void inherit(const struct stat& old) const {
    // Only root may give a file away. If the group cannot be kept either, its rights must not pass
    // to another one, which gets those of everyone else.
    const bool same_group = fchown(fd_, old.st_uid, old.st_gid) == 0 ||
                            fchown(fd_, static_cast<uid_t>(-1), old.st_gid) == 0;
    const mode_t mode = old.st_mode & 0777;
    fchmod(fd_, same_group ? mode : (mode & 0707) | (mode & 07) << 3);
  }

  fs::path target_;
  std::string temporary_;
};

}  // namespace

WritablePtr file_in_place(const std::string& path) { return std::make_shared<FileInPlace>(path); }

WritablePtr replacement_file(const std::string& path, bool try_unnamed) {
  return std::make_shared<ReplacementFile>(path, try_unnamed);
}

}  // namespace batchmill
