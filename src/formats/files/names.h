#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

/// What a file's path tells of it.
namespace batchmill::files {

inline std::string_view file_name(std::string_view path) {
  return path.substr(path.rfind('/') + 1);
}

/// With the slash at its end; empty at the top.
inline std::string_view folder_name(std::string_view path) {
  return path.substr(0, path.rfind('/') + 1);
}

/// That of a shard's member: all before the first dot of its name.
inline std::string_view key_in(std::string_view path) {
  return path.substr(0, path.find('.', folder_name(path).size()));
}

/// What follows the last dot, in lower case.
std::string last_extension(std::string_view path);

bool has_extension(std::string_view path, std::initializer_list<std::string_view> extensions);

/// Whether it, or a folder above it, is one that systems and tools add: ".DS_Store", "._a.jpg",
/// "__MACOSX/".
bool is_hidden(std::string_view path);

/// Whether it has one of the extensions that torchvision's ImageFolder takes, and is not hidden.
bool is_image(std::string_view path);

/// Whether it is named as a tar or zip archive.
bool is_archive_name(std::string_view path);

/// Whether it is a tar whose name ends as those of shards do: "train-000017.tar".
bool is_numbered_shard(std::string_view path);

/// Whether it is named as part of a format that opens from an archive: HDF5, CIFAR, IDX or Zarr.
bool belongs_to_other_format(std::string_view path);

/// The same, or as a store, a Matrix Market or Parquet file, or a shard.
bool is_named_as_data(std::string_view path);

}  // namespace batchmill::files
