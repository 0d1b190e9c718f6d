#pragma once

#include "io/file_list.h"

namespace batchmill {

/// What the caller of `list_tar_files` wants to see on the way.
struct TarVisitor {
  /// How many of a file's first bytes to keep in memory, so that reading those costs no request.
  std::function<int64_t(std::string_view path)> head_bytes;
  /// Gets each file with those bytes, and says whether to go on.
  std::function<bool(std::string_view path, std::string_view head)> visit;
};

struct TarList {
  /// In the archive's order, and named "`name`: path". A link stands for the file that it leads to.
  /// Null if the visitor stopped.
  FileListPtr files;
  /// Whether it ends with the zeros that a writer adds last.
  bool is_closed = true;
};

/// Walks through the headers of a plain tar archive, which has no index. Throws Damage.
TarList list_tar_files(const SourcePtr& archive, std::string name, const TarVisitor& visitor);

}  // namespace batchmill
