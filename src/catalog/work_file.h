#pragma once

#include <string>
#include <string_view>

#include "io/descriptor.h"

namespace batchmill::catalog {

/// A download that is under way. It starts with whatever the file already holds.
class WorkFile {
 public:
  /// If `resumable`, a file that is not empty is left behind for a later run.
  WorkFile(std::string path, bool resumable);
  WorkFile(const WorkFile&) = delete;
  WorkFile& operator=(const WorkFile&) = delete;
  ~WorkFile();

  const std::string& path() const { return path_; }
  int64_t size() const { return size_; }

  void append(std::string_view bytes);
  void clear();

  /// Flushes it first, so that a crash cannot leave the new name on missing bytes.
  void rename_to(const std::string& path);

 private:
  std::string path_;
  bool resumable_;
  Descriptor descriptor_;
  int64_t size_;
};

}  // namespace batchmill::catalog
