#pragma once

#include <string>

#include "io/descriptor.h"

namespace batchmill {

/// Excludes other processes and threads for its lifetime. The system releases it if we are killed.
class FileLock {
 public:
  /// Makes the file if need be, and waits for its lock.
  explicit FileLock(const std::string& path);
  FileLock(const FileLock&) = delete;
  FileLock& operator=(const FileLock&) = delete;
  ~FileLock();

  /// False on a file system that has no locks.
  bool is_held() const { return held_; }

 private:
  Descriptor descriptor_;
  bool held_ = false;
};

}  // namespace batchmill
