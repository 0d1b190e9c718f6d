#pragma once

// This folder reads data whose rows are whole files: image folders, and WebDataset's tar shards.
//
// A *collection* is the list of a folder's or an archive's files, with the way in which they make
// rows. In an *image folder*, each image is a row, and each subfolder a class. In a *shard*, the
// members that share a *key* are one *sample*, which is a row, and each extension is a field.
//
// recognize.cpp tells these from other data, and file_formats.cpp lists them as formats.
// image_folder.cpp and shards.cpp make their tables, and file_column.cpp reads them.

#include "formats/format.h"
#include "io/file_list.h"

namespace batchmill::files {

struct Collection {
  FileListPtr files;
  bool is_shard = false;
  /// For images: the folder that holds the classes or splits; empty, or with a slash at its end.
  std::string top;
  /// The folders in `top`, sorted.
  std::vector<std::string> subfolders;
  /// Whether those are splits, and not classes.
  bool has_splits = false;
  /// Whether the files were named one by one, and so keep their order.
  bool is_named = false;
};

std::vector<Format> file_formats();

/// These set `collection` and `format`, unless the input is or holds other data. The first takes
/// the folder's first level.
void recognize_folder(Input& input, const std::vector<Folder::Entry>& entries,
                      const std::function<bool(const SourcePtr&)>& is_other_data);
void recognize_archive(Input& input);

/// Of the inputs that were met in one folder, takes out the archives of samples if another one
/// `holds_data`. Otherwise a file that is named like those shards has to be one.
void settle_samples(std::vector<Input>& inputs,
                    const std::function<bool(const Input&)>& holds_data);

/// The splits that `split=` can pick; none for any other input.
std::vector<std::string> splits_of(const Input& input);

/// The one of those that `open_splits` means by `name`, as "val" for "validation". Unset if the
/// name is of no split. One that the input lacks comes back as it is, so that opening fails.
std::optional<std::string> split_named(const Input& input, const std::string& name);

/// The collection of images in a list, with its subfolders and splits found.
Collection image_folder(FileListPtr files, std::string top, std::vector<std::string> subfolders);

/// The same for an archive, which may wrap the folder that was packed.
Collection archived_images(const FileListPtr& files);

Table open_images(const Collection& images, const OpenOptions& options);
Table open_shard(const FileListPtr& files, const OpenOptions& options);

/// The extensions that a shard has beside the fields of `table`.
std::vector<std::string> extensions_beside(const FileList& files, const Table& table);

/// How many of a member's first bytes `open_shard` looks at.
int64_t shard_head_bytes(std::string_view path);

}  // namespace batchmill::files
