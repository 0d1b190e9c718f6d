#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "core/host.h"
#include "core/text.h"
#include "dataset/composite_columns.h"
#include "dataset/memory_columns.h"
#include "formats/files/file_column.h"
#include "formats/files/file_formats.h"
#include "formats/files/names.h"
#include "io/url.h"

namespace batchmill::files {
namespace {

struct Images {
  RowFiles rows;
  /// Both are empty if the images are in no class.
  std::vector<std::string> classes;
  std::vector<std::int32_t> codes;
};

// The same for all the names of one split, and empty for any other name.
std::string_view role_of(const std::string& name) {
  const std::string own = lower_case(name);
  if (own == "train" || own == "training") return "train";
  if (own == "test" || own == "testing") return "test";
  constexpr std::array kValidation{"val", "valid", "validation", "dev", "eval"};
  return std::ranges::count(kValidation, own) > 0 ? "val" : "";
}

bool is_split_name(const std::string& name) { return !role_of(name).empty(); }

std::string_view first_part(std::string_view path) { return path.substr(0, path.find('/')); }

// The folders in `top` that hold images.
std::set<std::string> folders_with_images(const FileList& files, std::string_view top) {
  std::set<std::string> found;
  std::string_view last;
  for (int64_t file = 0; file < files.size(); ++file) {
    const std::string_view path = files.path(file);
    const std::string_view folder = folder_name(path);
    if (folder == last || folder == top || !folder.starts_with(top) || !is_image(path)) continue;
    last = folder;
    found.emplace(first_part(folder.substr(top.size())));
  }
  return found;
}

// The deepest folder that holds all the images.
std::string common_folder(const FileList& files) {
  std::optional<std::string_view> common;
  for (int64_t file = 0; file < files.size(); ++file) {
    const std::string_view path = files.path(file);
    if (!is_image(path)) continue;
    if (!common) common = folder_name(path);
    while (!path.starts_with(*common)) common = folder_name(common->substr(0, common->size() - 1));
  }
  return std::string(common.value_or(""));
}

std::string choose_split(const Collection& images, const std::optional<std::string>& wanted) {
  const std::vector<std::string>& splits = images.subfolders;
  if (wanted) {
    if (std::ranges::count(splits, *wanted) > 0) return *wanted;
    fail<KeyError>("{}: {}", images.files->name(), unknown_name("split", *wanted, splits));
  }
  if (splits.size() == 1) return splits[0];
  const auto train = std::ranges::find(splits, "train", role_of);
  if (train == splits.end()) {
    fail<KeyError>("{}: pass split=, one of {}", images.files->name(), join(splits));
  }
  notice(fmt::format("{}: reading the split '{}'; split= picks one of {}", images.files->name(),
                     *train, join(splits)));
  return *train;
}

// A split that lacks some classes must not shift the codes of the others.
std::vector<std::string> classes_of_split(const Collection& images, const std::string& split) {
  std::set<std::string> classes = folders_with_images(*images.files, images.top + split + '/');
  for (const std::string& other : images.subfolders) {
    if (other == split || classes.empty() || role_of(other) != "train") continue;
    std::set<std::string> all = folders_with_images(*images.files, images.top + other + '/');
    const auto lacking =
        std::ranges::find_if(classes, [&](const auto& one) { return !all.contains(one); });
    if (lacking == classes.end()) return {all.begin(), all.end()};
    warn(
        fmt::format("{}: the split '{}' has the class '{}', which '{}' lacks, so their labels have "
                    "different codes unless like= or open_splits joins them",
                    images.files->name(), split, printable(*lacking), other));
  }
  return {classes.begin(), classes.end()};
}

// torchvision's order: by class, then by the path of the folder, then by the file's name.
Images images_below(const FileList& files, const std::string& top,
                    std::vector<std::string> classes) {
  using Place = std::pair<std::string_view, std::string_view>;
  std::map<Place, RowFiles> folders;
  auto last = folders.end();
  PassedOver others;
  PassedOver classless;
  for (std::int32_t file = 0; file < files.size(); ++file) {
    if (!files.path(file).starts_with(top)) continue;
    const std::string_view path = files.path(file).substr(top.size());
    const std::string_view folder = trim_slashes(folder_name(path));
    if (!is_image(path)) {
      others.add(path);
    } else if (folder.empty() && !classes.empty()) {
      classless.add(path);
    } else {
      if (last == folders.end() || last->first.second != folder) {
        last = folders.try_emplace({first_part(folder), folder}).first;
      }
      last->second.push_back(file);
    }
  }
  others.tell(files.name(), "not named as JPEG, PNG, WebP, BMP, TIFF or PPM images, or hidden");
  classless.tell(files.name(), "beside the classes' folders, and so in no class");
  Images images{.classes = std::move(classes)};
  const auto path_of = [&](std::int32_t file) { return files.path(file); };
  for (auto& [place, own] : folders) {
    if (!std::ranges::is_sorted(own, {}, path_of)) std::ranges::stable_sort(own, {}, path_of);
    // A file that was added to a tar again replaces the earlier one.
    own.erase(own.begin(), std::unique(own.rbegin(), own.rend(), [&](auto a, auto b) {
                             return path_of(a) == path_of(b);
                           }).base());
    images.rows.insert(images.rows.end(), own.begin(), own.end());
    if (images.classes.empty()) continue;
    const auto code =
        std::ranges::lower_bound(images.classes, place.first) - images.classes.begin();
    images.codes.resize(images.rows.size(), static_cast<std::int32_t>(code));
  }
  return images;
}

// The class of a file that was named is the folder that it lies in.
Images named_images(const FileList& files, bool wants_label) {
  const auto class_of = [&](int64_t file) {
    return std::string(file_name(trim_slashes(folder_name(files.path(file)))));
  };
  Images images;
  std::set<std::string> classes;
  for (std::int32_t file = 0; file < files.size(); ++file) {
    images.rows.push_back(file);
    classes.insert(class_of(file));
  }
  if (classes.contains("") || (classes.size() < 2 && !wants_label)) return images;
  images.classes.assign(classes.begin(), classes.end());
  for (const std::int32_t file : images.rows) {
    const auto place = std::ranges::lower_bound(images.classes, class_of(file));
    images.codes.push_back(static_cast<std::int32_t>(place - images.classes.begin()));
  }
  return images;
}

Images find_images(const Collection& images, const OpenOptions& options) {
  const FileList& files = *images.files;
  if (images.is_named) {
    return named_images(files, options.fields && std::ranges::count(*options.fields, "label") > 0);
  }
  if (!images.has_splits) return images_below(files, images.top, images.subfolders);
  const std::string split = choose_split(images, options.split);
  return images_below(files, images.top + split + '/', classes_of_split(images, split));
}

}  // namespace

Collection image_folder(FileListPtr files, std::string top, std::vector<std::string> subfolders) {
  const std::set<std::string> filled = folders_with_images(*files, top);
  const auto splits = std::ranges::count_if(filled, is_split_name);
  const auto has_classes = [&](const std::string& name) {
    return is_split_name(name) && !folders_with_images(*files, top + name + '/').empty();
  };
  // "train" is also a class, among other vehicles.
  const bool has_splits = (splits > 0 && splits == std::ssize(filled)) ||
                          (splits >= 2 && std::ranges::any_of(filled, has_classes));
  // An empty folder keeps its place among the classes, so that the codes are torchvision's.
  std::set<std::string> kept = filled;
  if (!has_splits && !filled.empty()) kept.insert(subfolders.begin(), subfolders.end());
  subfolders.assign(kept.begin(), kept.end());
  return {std::move(files), false, std::move(top), std::move(subfolders), has_splits};
}

Collection archived_images(const FileListPtr& files) {
  return image_folder(files, common_folder(*files), {});
}

std::vector<std::string> splits_of(const Input& input) {
  const bool any = input.collection && input.collection->has_splits;
  return any ? input.collection->subfolders : std::vector<std::string>{};
}

std::optional<std::string> split_named(const Input& input, const std::string& name) {
  const std::vector<std::string> splits = splits_of(input);
  if (std::ranges::count(splits, name) > 0) return name;
  if (splits.empty() || !is_split_name(name)) return std::nullopt;
  const auto same = std::ranges::find(splits, role_of(name), role_of);
  return same == splits.end() ? name : *same;
}

Table open_images(const Collection& images, const OpenOptions& options) {
  const FileListPtr& files = images.files;
  Images found = find_images(images, options);
  const auto rows = std::make_shared<const RowFiles>(std::move(found.rows));
  std::vector<std::string> names{"image"};
  if (!found.classes.empty()) names.emplace_back("label");
  if (options.fields) names.emplace_back("path");
  std::vector<size_t> chosen;
  try {
    chosen = select_names(names, options.fields.value_or(names));
  } catch (const KeyError& error) {
    fail<KeyError>(
        "{}: {}{}", files->name(), error.what(),
        found.classes.empty() ? ". Its images are in no subfolders, so in no class" : "");
  }
  std::vector<NamedColumn> columns;
  for (const size_t index : chosen) {
    const std::string origin = files->name() + ": " + names[index];
    ColumnPtr& column = columns.emplace_back(NamedColumn{names[index]}).column;
    if (names[index] == "image") {
      column = file_column(bytes_field(), origin, files, rows);
    } else if (names[index] == "label") {
      column = categorical_column(memory_column(Array::copy_of(found.codes), origin),
                                  {found.classes.begin(), found.classes.end()});
    } else {
      column = path_column(origin, files, rows, [](std::string_view path) { return path; });
    }
  }
  return Table::of(std::move(columns));
}

}  // namespace batchmill::files
