#include "formats/files/names.h"

#include <algorithm>
#include <array>

#include "core/text.h"
#include "formats/archives/file_set.h"
#include "io/passed_over.h"

namespace batchmill::files {
namespace {

bool is_tar_name(std::string_view path) {
  return path.ends_with(".tar") || path.ends_with(".tgz") || path.ends_with(".tar.gz");
}

}  // namespace

std::string last_extension(std::string_view path) {
  const size_t dot = path.find_last_of("./");
  return dot == path.npos || path[dot] == '/' ? "" : lower_case(std::string(path.substr(dot + 1)));
}

bool is_hidden(std::string_view path) {
  return path.starts_with('.') || path.find("/.") != path.npos ||
         path.find("__MACOSX/") != path.npos || path.find("@eaDir/") != path.npos;
}

bool is_image(std::string_view path) {
  constexpr std::array<std::string_view, 9> kImages{"jpg", "jpeg", "png", "webp", "bmp",
                                                    "tif", "tiff", "ppm", "pgm"};
  return std::ranges::find(kImages, last_extension(path)) != kImages.end() && !is_hidden(path);
}

bool is_archive_name(std::string_view path) { return is_tar_name(path) || path.ends_with(".zip"); }

bool is_numbered_shard(std::string_view path) {
  if (!is_tar_name(path)) return false;
  const std::string_view stem = file_name(path).substr(0, file_name(path).rfind(".t"));
  const size_t first = stem.find_last_not_of("0123456789") + 1;
  const std::string_view number = stem.substr(first);
  // Datasets are often named for their year or size, and shards are counted with leading zeros.
  return number.size() >= 5 || (number.size() >= 3 && number[0] == '0');
}

bool belongs_to_other_format(std::string_view path) {
  const std::string_view name = file_name(path);
  return name == ".zarray" || name == ".zgroup" || name == "zarr.json" || is_cifar_name(name) ||
         is_idx_name(name) || is_named_as_hdf5(name);
}

bool has_extension(std::string_view path, std::initializer_list<std::string_view> extensions) {
  return std::ranges::count(extensions, last_extension(path)) > 0;
}

bool is_named_as_data(std::string_view path) {
  return path.ends_with(".zarr/") || path.ends_with(".mtx.gz") || belongs_to_other_format(path) ||
         has_extension(path, {"mtx", "parquet"}) || is_numbered_shard(path);
}

}  // namespace batchmill::files
