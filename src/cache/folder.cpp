#include "cache/folder.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <chrono>
#include <filesystem>
#include <system_error>
#include <thread>

#include "core/random.h"
#include "core/text.h"

namespace batchmill::cache {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

constexpr const char* kLedgerName = "/batchmill.ledger";
// A file takes whole blocks of the disk.
constexpr int64_t kBlockBytes = 4 * kKiB;
// The lock is held for microseconds, unless its holder was stopped.
constexpr auto kLongestWait = 5s;

// The ledger's bytes.
struct Tally {
  int64_t default_size = 0;
  int64_t used = 0;
  uint64_t check = key_of(key_of_text("ledger 1"), default_size, used);

  static std::optional<Tally> of(const File& file) {
    Tally tally;
    file.read(0, std::as_writable_bytes(std::span(&tally, 1)));
    if (tally.check != Tally{tally.default_size, tally.used}.check) return std::nullopt;
    return tally;
  }
};

// The warnings that users have given. A dataset keeps the user that opened it alive, so its loaders
// do not repeat what `open` has said.
class GivenWarnings {
 public:
  static GivenWarnings& instance() {
    static auto* const one = new GivenWarnings;
    return *one;
  }

  void add(const std::shared_ptr<const std::string>& warning) {
    const std::lock_guard lock(mutex_);
    std::erase_if(warnings_, [](const auto& one) { return one.expired(); });
    warnings_.push_back(warning);
  }

  std::vector<std::string> of_living_users() {
    const std::lock_guard lock(mutex_);
    std::vector<std::string> all;
    for (const auto& one : warnings_) {
      if (const auto warning = one.lock()) all.push_back(*warning);
    }
    return all;
  }

 private:
  Mutex mutex_;
  std::vector<std::weak_ptr<const std::string>> warnings_;
};

int64_t room_for(int64_t bytes) { return ceil_div(bytes, kBlockBytes) * kBlockBytes; }

int64_t room_of(const std::string& path) {
  std::error_code error;
  const auto size = static_cast<int64_t>(fs::file_size(path, error));
  return error ? 0 : room_for(size);
}

std::string entry_name(uint64_t selection) {
  return fmt::format("{:016x}{:08x}.rows", selection, key_of_text("entry", selection) >> 32);
}

void make_folder(const fs::path& path) {
  std::error_code ignored;
  if (fs::is_directory(path, ignored)) return;
  if (path.has_relative_path()) make_folder(path.parent_path());
  if (mkdir(path.c_str(), 0700) != 0 && errno != EEXIST) fail_to("make the folder");
}

File locked_ledger(const std::string& folder, bool& waited_in_vain) {
  const auto deadline = std::chrono::steady_clock::now() + kLongestWait;
  for (auto pause = 50us;; pause = std::min(2 * pause, 2000us)) {
    make_folder(folder);
    File file = File::open_to_write(folder + kLedgerName);
    if (file.try_lock() && file.is_linked()) return file;
    waited_in_vain |= std::chrono::steady_clock::now() > deadline;
    if (waited_in_vain) throw WriteError("another process does not let go of it", EWOULDBLOCK);
    std::this_thread::sleep_for(pause);
  }
}

}  // namespace

void CacheFolder::check(const std::string& path, std::optional<int64_t> size) {
  if (path.empty() || path.find('\0') != std::string::npos) {
    fail<ValueError>("expected a folder for the disk cache, found '{}'", printable(path));
  }
  if (path.find("://") != std::string::npos) {
    fail<ValueError>("expected a local folder for the disk cache, found a URL");
  }
  if (size && *size < 1) {
    fail<ValueError>("expected a size of 1 byte or more for the disk cache, found {}", *size);
  }
}

CacheFolder::CacheFolder(const std::string& path, std::optional<int64_t> size)
    : size_(size), earlier_warnings_(GivenWarnings::instance().of_living_users()) {
  check(path, size);
  std::error_code error;
  path_ = fs::absolute(path, error);
  if (error) fail<ValueError>("{}: cannot find the disk cache's folder: {}", path, error.message());
}

std::string CacheFolder::entry_path(uint64_t selection) const {
  return path_ + "/" + entry_name(selection);
}

std::vector<std::string> CacheFolder::entry_paths() const {
  std::vector<std::string> paths;
  std::error_code error;
  for (fs::directory_iterator file(path_, error), end; !error && file != end;
       file.increment(error)) {
    const std::string name = file->path().filename();
    uint64_t selection = 0;
    std::from_chars(name.data(), name.data() + std::min<size_t>(name.size(), 16), selection, 16);
    std::error_code gone;
    if (name == entry_name(selection) && fs::is_regular_file(file->symlink_status(gone))) {
      paths.push_back(entry_path(selection));
    }
  }
  return paths;
}

int64_t CacheFolder::used_bytes() const {
  int64_t used = room_of(path_ + kLedgerName);
  for (const std::string& path : entry_paths()) used += room_of(path);
  return used;
}

std::optional<int64_t> CacheFolder::size() const {
  if (size_) return size_;
  const std::optional<File> ledger = File::open_to_read(path_ + kLedgerName);
  const std::optional<Tally> tally = ledger ? Tally::of(*ledger) : std::nullopt;
  return tally ? std::optional(tally->default_size) : std::nullopt;
}

bool CacheFolder::attempt(const std::function<void()>& write) {
  try {
    write();
    return true;
  } catch (const WriteError& error) {
    ++failures_;
    const std::string message = fmt::format(
        "the disk cache in {} takes no more rows: {}. Rows that it lacks come from their source",
        path_, error.what());
    if (std::ranges::count(earlier_warnings_, message) == 0) keep_warning(message);
    return false;
  }
}

void CacheFolder::keep_warning(const std::string& message) {
  const std::lock_guard lock(warning_mutex_);
  if (warning_) return;
  warning_ = std::make_shared<const std::string>(message);
  warning_waits_ = true;
}

std::optional<std::string> CacheFolder::take_warning() {
  if (!warning_waits_.exchange(false)) return std::nullopt;
  GivenWarnings::instance().add(warning_);
  return *warning_;
}

Ledger::Ledger(CacheFolder& folder)
    : folder_(folder),
      lock_(folder.ledger_mutex_),
      file_(locked_ledger(folder.path_, folder.waited_in_vain_)) {
  const std::optional<Tally> tally = Tally::of(file_);
  if (tally) {
    default_size_ = tally->default_size;
    used_ = tally->used;
    if (folder_.counted_) return;
  }
  used_ = folder_.used_bytes() + (file_.size() == 0 ? kBlockBytes : 0);
  if (!tally) {
    std::error_code error;
    const auto free = static_cast<int64_t>(fs::space(folder_.path_, error).available);
    default_size_ = error ? 0 : (free + used_) / 2;
  }
  // Otherwise a user that only mends rows, or finds the cache full, would list the folder for each
  // write, and hold the lock meanwhile.
  try {
    count(0);
  } catch (const WriteError&) {
    return;  // A full disk must not stop `remove_all`, and `grow` reports it.
  }
}

void Ledger::count(int64_t more_bytes) {
  used_ += more_bytes;
  const Tally tally{default_size_, used_};
  file_.write(0, std::as_bytes(std::span(&tally, 1)));
  folder_.counted_ = true;
}

void Ledger::grow(const File& entry, int64_t size) {
  const int64_t more = room_for(size) - room_for(entry.size());
  const int64_t most = folder_.size_.value_or(default_size_);
  if (more > most - used_) {
    throw WriteError(fmt::format("it is full, at its size of {}", bytes_text(most)), EDQUOT);
  }
  count(more);
  entry.resize(size);
}

void Ledger::remove(const std::string& entry_path) {
  const int64_t room = room_of(entry_path);
  if (unlink(entry_path.c_str()) != 0 && errno != ENOENT) fail_to("remove an entry");
  count(-room);
}

void Ledger::remove_all() && {
  // The count is not written, so that this works on a full disk.
  std::vector<std::string> paths = folder_.entry_paths();
  paths.push_back(folder_.path_ + kLedgerName);
  for (const std::string& path : paths) {
    if (unlink(path.c_str()) != 0 && errno != ENOENT) fail_to("remove an entry");
  }
}

}  // namespace batchmill::cache
