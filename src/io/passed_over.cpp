#include "io/passed_over.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <set>

#include "core/host.h"
#include "core/text.h"
#include "io/url.h"

namespace batchmill {
namespace {

namespace fs = std::filesystem;

// A folder of images may have millions.
constexpr int kMostEntriesInFolder = 1000;
constexpr int kMostEntries = 20'000;

// The extensions of the shards among the paths. Beside HDF5 files those are strays, and not read.
std::set<std::string> shard_extensions(const std::vector<std::string>& paths) {
  constexpr std::array kShards{".parquet",  ".npy", ".npz", ".idx", ".mat", ".nc4",
                               ".h5seurat", ".slp", ".tar", ".tgz", ".zip"};
  std::set<std::string> found;
  for (const std::string& path : paths) {
    if (is_named_as_hdf5(path)) return {};
    const std::string extension = fs::path(path).extension();
    if (std::ranges::count(kShards, extension) > 0) found.insert(extension);
  }
  return found;
}

}  // namespace

bool is_named_as_hdf5(std::string_view path) {
  constexpr std::array kPacked{".gz", ".bz2", ".xz", ".zst", ".lz4", ".zip"};
  constexpr std::array kHdf5{".h5",   ".hdf5", ".hdf", ".he5", ".h5ad",
                             ".h5mu", ".loom", ".nwb", ".nc"};
  fs::path name = fs::path(path).filename();
  if (name.native().starts_with('.')) return false;
  if (std::ranges::count(kPacked, name.extension().native()) > 0) name = name.stem();
  return std::ranges::count(kHdf5, name.extension().native()) > 0;
}

void warn_of_matched_folders(const std::string& pattern, std::vector<std::string> paths) {
  std::ranges::sort(paths);
  const std::set<std::string> shards = shard_extensions(paths);
  std::vector<std::string> examples;
  int left = kMostEntries;
  for (const std::string& folder : paths) {
    if (!folder.ends_with('/')) continue;
    check_interrupt();
    std::error_code error;
    fs::recursive_directory_iterator at(folder, fs::directory_options::skip_permission_denied,
                                        error);
    for (int seen = 0; !error && at != end(at) && seen < kMostEntriesInFolder && left > 0;
         at.increment(error), ++seen, --left) {
      const std::string& path = at->path().native();
      if (at->path().filename().native().starts_with('.')) at.disable_recursion_pending();
      const bool is_store = path.ends_with(".zarr");
      if (is_store) at.disable_recursion_pending();
      if (!is_store && !is_named_as_hdf5(path) && !shards.contains(at->path().extension()))
        continue;
      if (std::ranges::binary_search(paths, is_store ? path + "/" : path)) continue;
      examples.push_back(path);
      break;
    }
  }
  if (examples.empty()) return;
  warn(fmt::format(
      "{0}: files in subfolders are not read, such as {1}. A pattern that ends in **/*{2} reads "
      "those at any depth, and one that ends in *{2} only those at the top",
      pattern, join(examples, ", ", 3), fs::path(examples[0]).extension().native()));
}

void warn_of_subfolders(const std::string& location, const std::vector<Folder::Entry>& entries) {
  std::vector<std::string> folders;
  for (const auto& [path, size] : entries) {
    if (path.ends_with('/') && !path.starts_with('.') && !path.ends_with(".zarr/")) {
      folders.push_back(location_in(location, path));
    }
  }
  if (folders.empty()) return;
  if (scheme_of(location).empty()) {
    for (const auto& [path, size] : entries) {
      if (!path.ends_with('/')) folders.push_back(location_in(location, path));
    }
    return warn_of_matched_folders(location, std::move(folders));
  }
  notice(fmt::format("{}: its subfolders are not read: {}. A pattern with ** reads at any depth",
                     location, join(folders, ", ", 3)));
}

}  // namespace batchmill
