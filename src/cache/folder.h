#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cache/file.h"
#include "core/sync.h"

namespace batchmill::cache {

/// One user of a cache's folder, which any number of threads and processes may share. It touches
/// the disk only when asked to.
class CacheFolder {
 public:
  /// Without a `size`, the ledger's applies. Both throw ValueError.
  CacheFolder(const std::string& path, std::optional<int64_t> size);
  static void check(const std::string& path, std::optional<int64_t> size);

  const std::string& path() const { return path_; }

  /// The name of an entry carries a check of itself. That marks the file as the cache's own,
  /// whatever has become of its bytes.
  std::string entry_path(uint64_t selection) const;
  std::vector<std::string> entry_paths() const;

  /// What the cache's files take, and what they may take.
  int64_t used_bytes() const;
  std::optional<int64_t> size() const;

  /// Returns whether `write` succeeded. A WriteError is counted, and kept as the warning, unless
  /// another user in this process had given the same one, and was alive, when this one was made.
  bool attempt(const std::function<void()>& write);
  int64_t failures() const { return failures_; }

  /// Keeps the first message only.
  void keep_warning(const std::string& message);
  /// Gives that message, once.
  std::optional<std::string> take_warning();

 private:
  friend class Ledger;

  std::string path_;
  std::optional<int64_t> size_;
  std::atomic<int64_t> failures_ = 0;

  Mutex warning_mutex_;
  std::shared_ptr<const std::string> warning_;
  std::vector<std::string> earlier_warnings_;
  std::atomic<bool> warning_waits_ = false;

  /// Held with the ledger's lock, so that a forked child never inherits that.
  Mutex ledger_mutex_;
  bool counted_ = false;
  bool waited_in_vain_ = false;
};

using CacheFolderPtr = std::shared_ptr<CacheFolder>;

/// The folder's lock, and the small file that counts its bytes. A file grows only after its bytes
/// are counted, so a kill can only leave the count too high, until the next user counts afresh.
/// Everything here throws WriteError.
class Ledger {
 public:
  /// Makes the folder if need be.
  explicit Ledger(CacheFolder& folder);

  /// Lengthens an entry, unless the cache would pass its size.
  void grow(const File& entry, int64_t size);
  void remove(const std::string& entry_path);

  /// Removes all entries, and the ledger itself.
  void remove_all() &&;

 private:
  void count(int64_t more_bytes);

  CacheFolder& folder_;
  const std::lock_guard<Mutex> lock_;
  const File file_;
  int64_t default_size_ = 0;
  int64_t used_ = 0;
};

}  // namespace batchmill::cache
