#include "formats/files/file_formats.h"

#include <algorithm>

#include "formats/arrays/array_formats.h"
#include "formats/files/file_column.h"
#include "formats/files/names.h"
#include "io/sources.h"

namespace batchmill::files {
namespace {

bool is_image_file(const Input& file) {
  if (!file.source || file.format || file.incidental) return false;
  const std::string_view head = file.head;
  return is_image(base_name(*file.source)) || head.starts_with("\xff\xd8\xff") ||
         head.starts_with("\x89PNG") || (head.starts_with("RIFF") && head.find("WEBP") == 8);
}

// A pattern such as "photos/*" also matches what lies beside the images.
bool are_image_files(const Input& all) {
  const auto is_stray = [](const Input& file) {
    return file.source && !file.format && !file.location.empty() && file.name != file.location &&
           !is_archive_name(file.name) && !is_named_as_data(file.name);
  };
  const auto images = std::ranges::count_if(all.files, is_image_file);
  return images > 0 && 2 * images >= std::ssize(all.files) &&
         std::ranges::all_of(
             all.files, [&](const Input& file) { return is_image_file(file) || is_stray(file); });
}

Table open_image_files(const Input& all, const OpenOptions& options) {
  std::vector<SourcePtr> images;
  PassedOver others;
  for (const Input& file : all.files) {
    is_image_file(file) ? images.push_back(file.source) : others.add(file.name);
  }
  others.tell(all.name, "not JPEG, PNG, WebP, BMP, TIFF or PPM images");
  return open_images({.files = list_open_files(all.name, std::move(images)), .is_named = true},
                     options);
}

// The extensions of its files as fields make a shard of a tar that would pass for a folder.
Table open_folder(const Input& input, const OpenOptions& options) {
  const Collection& images = *input.collection;
  const auto is_extension = [](const std::string& field) { return is_image("a." + field); };
  const bool as_shard = images.files->archive() && options.fields && !options.split &&
                        std::ranges::any_of(*options.fields, is_extension);
  return as_shard ? open_shard(images.files, options) : open_images(images, options);
}

// And the field "image" makes a folder of one that would pass for a shard.
Table open_samples(const Input& input, const OpenOptions& options) {
  const FileListPtr& files = input.collection->files;
  bool as_folder = options.fields && std::ranges::count(*options.fields, "image") > 0;
  bool any_image = false;
  for (int64_t file = 0; as_folder && file < files->size(); ++file) {
    as_folder = last_extension(files->path(file)) != "image";
    any_image |= is_image(files->path(file));
  }
  if (!as_folder || !any_image || is_numbered_shard(input.name)) return open_shard(files, options);
  return open_images(archived_images(files), options);
}

std::vector<StoredItem> items_of_splits(const Input& input, const OpenOptions& given) {
  std::vector<StoredItem> items;
  OpenOptions options = given;
  for (const std::string& split : given.split ? std::vector{*given.split} : splits_of(input)) {
    options.split = split;
    for (StoredItem& item : items_by_opening(input, options)) {
      items.emplace_back(std::move(item)).path.insert(0, split + '/');
    }
  }
  return items;
}

std::vector<std::string> other_extensions(const Input& input, const OpenOptions& /*options*/,
                                          const Table& table) {
  return extensions_beside(*input.collection->files, table);
}

}  // namespace

std::vector<Format> file_formats() {
  const auto is = [](bool is_shard, bool has_splits) {
    return [=](const Input& input) {
      const Collection* own = input.collection.get();
      return own && own->is_shard == is_shard && own->has_splits == has_splits;
    };
  };
  const Option split{"split", "CIFAR and IDX archives, and image folders with train/ and val/",
                     [](const OpenOptions& all) { return all.split.has_value(); }};
  return {{.name = "image folder",
           .matches = is(false, false),
           .open = open_folder,
           .items = items_by_opening},
          {.name = "image folder with splits",
           .options = {split},
           .matches = is(false, true),
           .open = open_folder,
           .items = items_of_splits,
           .split_named = split_named},
          {.name = "WebDataset shard",
           .matches = is(true, false),
           .open = open_samples,
           .items = items_by_opening,
           .other_fields = other_extensions},
          {.name = "image files",
           .matches = are_image_files,
           .open = open_image_files,
           .items = items_by_opening}};
}

}  // namespace batchmill::files
