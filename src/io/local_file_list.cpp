// A FileSource for each of a million files would take a gigabyte, and all threads would share the
// lock of their descriptors. Here a file is opened for one read, and closed.

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <filesystem>

#include "core/executor.h"
#include "core/host.h"
#include "core/random.h"
#include "core/text.h"
#include "io/descriptor.h"
#include "io/file_list.h"
#include "io/url.h"

namespace batchmill {
namespace {

// On a cold disk or a network file system, listing is mostly waiting.
constexpr int kListers = 16;
constexpr int64_t kFilesInTask = 1024;

struct Subfolder {
  /// Empty, or with a slash at its end.
  std::string path;
  /// The device and inode of each folder on the way here.
  std::vector<std::pair<dev_t, ino_t>> above;
  /// Each with a null byte behind it, which takes a third of the room of separate strings.
  std::string files;
  std::vector<std::string> folders;
};

// What a read compares. The inode and the time of change also move when a file gains a hard link.
std::uint32_t stamp_of(const struct stat& status) {
  return static_cast<std::uint32_t>(key_of(status.st_mtim.tv_sec, status.st_mtim.tv_nsec));
}

class LocalFiles final : public FileList {
 public:
  LocalFiles(const std::string& folder, PathTest wanted, PathTest entered)
      : FileList(folder), top_(location_in(std::filesystem::absolute(folder), "")) {
    for (std::vector<Subfolder> level(1); !level.empty();) {
      parallel_for(std::ssize(level), kListers, [&](int64_t i) { list(level[i], entered); });
      std::vector<Subfolder> next;
      for (Subfolder& one : level) {
        const std::string files = std::move(one.files);
        for (size_t at = 0; at < files.size(); at = files.find('\0', at) + 1) {
          add(one.path + &files[at], 0);
        }
        for (const std::string& name : one.folders) next.push_back({one.path + name, one.above});
      }
      level = std::move(next);
    }
    trim();
    stamps_.resize(size());
    std::atomic<uint64_t> digest = 0;
    parallel_for(ceil_div(size(), kFilesInTask), kListers, [&](int64_t task) {
      for (int64_t i = task * kFilesInTask; i < std::min(size(), (task + 1) * kFilesInTask); ++i) {
        // A file that is not read still shifts the numbers of the others.
        digest += key_of(i, key_of_text(path(i)), wanted(path(i)) ? examine(i) : 0);
      }
    });
    digest_ = digest;
  }

  std::string name_of(int64_t file) const override {
    return location_in(name(), printable(path(file)));
  }

  void read(int64_t file, int64_t offset, std::span<std::byte> out) const override {
    // Without O_NONBLOCK, a named pipe in the file's place would wait for a writer.
    const Descriptor opened(::open(location_of(file).c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    if (!opened.is_open()) {
      if (errno != ENOENT) fail<Error>("{}: cannot open the file: {}", name_of(file), last_error());
      fail<FormatError>("{}: the file was removed after its folder was opened", name_of(file));
    }
    const bool is_whole = read_at(opened.get(), offset, out) == std::ssize(out);
    if (!is_whole && errno != 0) {
      fail<Error>("{}: cannot read the file: {}", name_of(file), last_error());
    }
    struct stat now{};
    if (fstat(opened.get(), &now) == 0 && is_whole && now.st_size == bytes(file) &&
        stamp_of(now) == stamps_[file]) {
      return;
    }
    fail<FormatError>(
        "{}: the file was changed or replaced after its folder was opened (it had {} bytes and has "
        "{}); open the folder again",
        name_of(file), bytes(file), now.st_size);
  }

  bool remote() const override { return false; }

  Identity identity() const override {
    const std::string place = std::filesystem::path(top_).lexically_normal();
    return Identity::restored(key_of_text(place), digest_, false);
  }

 private:
  std::string location_of(int64_t file) const { return std::string(top_).append(path(file)); }

  void list(Subfolder& folder, PathTest entered) const {
    check_interrupt();
    const auto refuse = [&] {
      const std::string reason = last_error();
      fail<Error>("{}: cannot list the folder: {}", location_in(name(), folder.path), reason);
    };
    const std::unique_ptr<DIR, int (*)(DIR*)> open(opendir((top_ + folder.path).c_str()), closedir);
    struct stat status{};
    if (!open || fstat(dirfd(open.get()), &status) != 0) return refuse();
    folder.above.emplace_back(status.st_dev, status.st_ino);
    std::vector<std::string> files;
    // NOLINTNEXTLINE(concurrency-mt-unsafe): no other thread has this stream.
    for (const dirent* entry = nullptr; errno = 0, (entry = readdir(open.get())) != nullptr;) {
      const std::string name = entry->d_name;
      if (name == "." || name == "..") continue;
      if (entry->d_type == DT_REG || fstatat(dirfd(open.get()), name.c_str(), &status, 0) != 0 ||
          !S_ISDIR(status.st_mode)) {
        files.push_back(name);
        continue;
      }
      const bool loops = std::ranges::count(folder.above, std::pair(status.st_dev, status.st_ino));
      (!loops && entered(folder.path + name + '/') ? folder.folders : files).push_back(name + '/');
    }
    if (errno != 0) refuse();
    std::ranges::sort(files);
    std::ranges::sort(folder.folders);
    for (const std::string& name : files) folder.files.append(name).push_back('\0');
  }

  // Notes a file's size and stamp, and returns a key that changes when its bytes do.
  uint64_t examine(int64_t file) {
    struct stat status{};
    const bool exists = stat(location_of(file).c_str(), &status) == 0;
    if (!exists && errno != ENOENT && errno != ELOOP && errno != ENOTDIR) {
      const std::string reason = last_error();
      fail<Error>("{}: cannot examine the file: {}", name_of(file), reason);
    }
    set_bytes(file, exists && S_ISREG(status.st_mode) ? status.st_size : kUnreadable);
    stamps_[file] = stamp_of(status);
    return key_of(status.st_size, status.st_ino, stamps_[file], status.st_ctim.tv_sec,
                  status.st_ctim.tv_nsec);
  }

  // Files are read long after the folder was opened, and the working directory may have changed.
  std::string top_;
  std::vector<std::uint32_t> stamps_;
  uint64_t digest_ = 0;
};

}  // namespace

FileListPtr list_local_files(const std::string& folder, PathTest wanted, PathTest entered) {
  return std::make_shared<LocalFiles>(folder, wanted, entered);
}

}  // namespace batchmill
