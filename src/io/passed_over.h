#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "io/folder.h"

/// Tells of data that a folder or a pattern does not take in.
namespace batchmill {

/// Whether a file's name promises HDF5, compressed or not: "a.h5", "b.h5ad.bz2".
bool is_named_as_hdf5(std::string_view path);

/// Warns if the local folders among the paths that a pattern matched hold HDF5 files, stores
/// or more of its shards that are not among them too. It looks only at the start of a large folder.
void warn_of_matched_folders(const std::string& pattern, std::vector<std::string> paths);

/// The same for the subfolders among a folder's entries. Those on a server get a notice unseen.
void warn_of_subfolders(const std::string& location, const std::vector<Folder::Entry>& entries);

}  // namespace batchmill
