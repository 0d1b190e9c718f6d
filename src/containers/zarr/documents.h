#pragma once

#include <map>
#include <memory>
#include <optional>

#include "containers/zarr/json.h"
#include "io/folder.h"

/// Finds the documents of groups and arrays. A path here is empty or ends with a slash. These throw
/// Damage for a malformed document, and pass on whatever else keeps a file from being read.
namespace batchmill::zarr {

using JsonPtr = std::shared_ptr<const Json>;

/// What describes one group or array.
struct Document {
  /// Null for a group that has none, and only holds others.
  JsonPtr json;
  /// The file that it was in, and that file's key.
  SourcePtr source;
  std::string key;
  int version = 0;
  bool is_array = false;
  /// Null where they are in a file of their own that is still to be read.
  JsonPtr attributes;
};

/// The documents of all that lies below a group, by path, as a writer copied them into one file.
using Consolidated = std::map<std::string, Document>;

/// The document at `path`, in the given version.
std::optional<Document> read_document(const Folder& folder, const std::string& path, int version);

/// From the `.zattrs` of version 2; empty if there is none.
JsonPtr read_attributes(const Folder& folder, const std::string& path);

/// From a group's document in version 3. Null if it has none.
std::shared_ptr<const Consolidated> consolidated_in(const Document& group, const std::string& path);

/// From the `.zmetadata` of version 2, which includes the group's own. Null if there is none.
std::shared_ptr<const Consolidated> read_consolidated(const Folder& folder,
                                                      const std::string& path);

}  // namespace batchmill::zarr
