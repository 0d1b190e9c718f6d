#include "core/host.h"
#include "core/mapped.h"
#include "core/text.h"
#include "formats/archives/file_set.h"
#include "formats/format.h"
#include "io/archives/unpack.h"
#include "io/sources.h"
#include "io/url.h"

namespace batchmill {
namespace {

bool is_known_name(std::string_view path) {
  path.remove_prefix(path.rfind('/') + 1);
  return is_cifar_name(path) || is_idx_name(path);
}

Table open_set(const FileSet& set, const OpenOptions& options) {
  if (is_cifar(set)) return open_cifar(set, options);
  if (is_idx(set)) return open_idx(set, options);
  const auto found = mapped(set.files, [](const SourcePtr& file) { return base_name(*file); });
  fail<FormatError>("{}: expected CIFAR's batches with their meta file, found only {}", set.name,
                    join(found));
}

// It has no files if another kind of data is among them.
FileSet loose_files(const Input& input) {
  FileSet set{input.name, {}, true};
  for (const Input& file : input.files) {
    // On a server, only a folder or a telling name makes files a set.
    const std::string& given = file.location;
    const bool telling = scheme_of(given).empty() || given.ends_with('/') || is_known_name(given);
    if (!telling || !file.source || file.root) return {};
    if (file.incidental) set.named = false;
    const std::string name = base_name(*file.source);
    if (is_known_name(name) || idx_axes(*file.source) > 0) {
      set.files.push_back(file.source);
    } else if (!file.incidental && name != "readme.html") {
      return {};
    }
  }
  return set;
}

bool is_loose(const Input& input) {
  const FileSet set = loose_files(input);
  return is_cifar(set) || is_idx(set);
}

Table open_loose(const Input& input, const OpenOptions& options) {
  Table table = open_set(loose_files(input), options);
  std::vector<std::string> packed;
  for (const Input& file : input.files) {
    const std::string name = base_name(*file.source);
    if (name.ends_with(".h5.gz") || name.ends_with(".hdf5.gz") || name.ends_with(".zip")) {
      packed.push_back(name);
    }
  }
  if (packed.empty()) return table;
  warn(fmt::format("{}: only its CIFAR or IDX files are read, and not {}", input.name,
                   join(packed, ", ", 5)));
  return table;
}

bool is_archive(const Input& input) {
  return (is_tar(input.head) || is_gzip(input.head) || is_zip(input.head)) &&
         has_member(*input.source, is_known_name);
}

Table open_archive(const Input& input, const OpenOptions& options) {
  const FolderPtr folder = naming([&] { return input.name; },
                                  [&] { return unpack_in_memory(*input.source, is_known_name); });
  return open_set({input.name, folder->open_all("", Folder::Depth::AllLevels)}, options);
}

bool is_idx_file(const Input& input) { return input.source && idx_axes(*input.source) > 0; }

// Nothing in a batch's first bytes tells it from other pickles or other bytes.
bool is_cifar10_batch(const Input& input) {
  const std::string name = input.source ? base_name(*input.source) : "";
  return is_cifar_batch_name(name) && name.find("_batch") != std::string::npos;
}

Table open_alone(const Input& input, const OpenOptions& options) {
  return open_set({input.name, {input.source}, true}, options);
}

std::optional<std::string> train_or_test(const Input& /*input*/, const std::string& name) {
  return name == "train" || name == "test" ? std::optional(name) : std::nullopt;
}

}  // namespace

std::vector<Format> archive_formats() {
  const std::vector<Option> options{
      {"split", "CIFAR and IDX archives", [](const auto& all) { return all.split.has_value(); }}};
  std::vector<Format> formats{{"CIFAR or IDX files", options, is_loose, open_loose},
                              {"CIFAR batch", options, is_cifar10_batch, open_alone},
                              {"IDX", options, is_idx_file, open_alone},
                              {"CIFAR or IDX archive", options, is_archive, open_archive}};
  for (Format& format : formats) format.split_named = train_or_test;
  return formats;
}

}  // namespace batchmill
