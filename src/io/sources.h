#pragma once

#include <string>
#include <vector>

#include "io/folder.h"

namespace batchmill {

/// Opens one file by its path or URL. Throws FileNotFoundError.
SourcePtr open_source(const std::string& location, const RemoteOptions& options = {});

/// Opens a file that `neighbour` refers to, with the options that `neighbour` was opened with.
SourcePtr open_beside(const ByteSource& neighbour, const std::string& location);

struct FoundFiles {
  std::vector<SourcePtr> files;
  /// Whether they were only met in a folder, and not named or matched.
  bool incidental = false;
  /// Folders that may be Zarr stores: those that a pattern matched, or that were met by the name
  /// `*.zarr`. In natural order.
  std::vector<FolderPtr> folders;
};

/// Says whether the caller takes a folder as one input.
struct TakeWhole {
  std::function<bool(const FolderPtr&)> unlisted;
  /// Is asked next, with the folder's first level.
  std::function<bool(const std::vector<Folder::Entry>&)> listed;
};

/// The files that a path, glob, folder or URL stands for, in natural order; at least one file
/// or folder. A folder is first offered to `take_whole`, and gives no files if that takes it.
FoundFiles find_files(const std::string& pattern, const TakeWhole& take_whole,
                      const RemoteOptions& options = {});

/// The last part of a file's path or URL, or of its path in an archive.
std::string base_name(const ByteSource& source);

/// The location of the file that `source` refers to as `name`. It is looked for beside `source`,
/// and refused if it lies outside that folder, unless `allow_outside`. Throws Damage.
std::string locate_beside(const ByteSource& source, const std::string& name, bool allow_outside);

}  // namespace batchmill
