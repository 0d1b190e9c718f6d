#include "formats/archives/archive_formats.h"

#include <array>

#include "containers/hdf5/object.h"
#include "core/host.h"
#include "core/text.h"
#include "formats/archives/file_set.h"
#include "formats/archives/unpack.h"
#include "formats/signatures.h"
#include "io/sources.h"
#include "io/url.h"

namespace batchmill {
namespace {

bool is_known_name(std::string_view path) {
  const std::string name = base_name(path);
  return is_cifar_name(name) || is_idx_name(name);
}

// A look at a remote file costs round trips, so there only a folder or a telling name gets one.
bool is_worth_a_look(const std::string& pattern) {
  return scheme_of(pattern).empty() || pattern.ends_with('/') ||
         is_known_name(public_name(pattern));
}

std::optional<Table> open_set(const FileSet& set, const OpenOptions& options) {
  if (std::optional<Table> table = open_cifar(set, options)) return table;
  return open_idx(set, options);
}

bool is_archive(const Input& input) {
  const std::string_view head = input.head;
  const bool tar = head.size() > 262 && head.substr(257, 5) == "ustar";
  return (tar || is_gzip(head) || is_zip(head)) && has_member(*input.source, is_known_name);
}

Table open_archive(const Input& input, const OpenOptions& options) {
  const std::string name = input.source->name();
  const FileSet set{name, naming([&]() -> const std::string& { return name; },
                                 [&] { return read_members(*input.source, is_known_name); })};
  if (std::optional<Table> table = open_set(set, options)) return *std::move(table);
  std::vector<std::string> found;
  found.reserve(set.files.size());
  for (const SourcePtr& file : set.files) found.push_back(base_name(file->name()));
  fail<FormatError>("{}: expected CIFAR's batches with their meta file, found only {}", name,
                    join(found));
}

bool is_idx(const Input& input) { return idx_axes(*input.source) > 0; }

// Nothing in a batch's first bytes tells it from other pickles or other bytes.
bool is_cifar10_batch(const Input& input) {
  const std::string name = base_name(input.source->name());
  return is_cifar_batch_name(name) && name.find("_batch") != std::string::npos;
}

Table open_alone(const Input& input, const OpenOptions& options) {
  return open_set({input.source->name(), {input.source}, true}, options).value();
}

}  // namespace

std::span<const Format> archive_formats() {
  static constexpr std::array<Format, 3> kFormats{{
      {"CIFAR batch", Family::Archives, is_cifar10_batch, open_alone},
      {"IDX", Family::Archives, is_idx, open_alone},
      {"CIFAR or IDX archive", Family::Archives, is_archive, open_archive},
  }};
  return kFormats;
}

std::optional<Table> open_archive_folder(const std::vector<Source>& sources,
                                         const OpenOptions& options) {
  // Every open comes through here, so this gives up at the first file of another kind.
  FileSet set{.named = true};
  std::vector<std::string> names;
  std::vector<std::string> packed;
  for (const Source& source : sources) {
    const auto* pattern = std::get_if<std::string>(&source);
    if (!pattern && !std::get<SourcePtr>(source)) return {};
    if (pattern && !is_worth_a_look(*pattern)) return {};
    for (const FoundFile& file :
         pattern ? find_files(*pattern) : std::vector{FoundFile{std::get<SourcePtr>(source)}}) {
      if (hdf5::has_signature(*file.source)) return {};
      if (file.incidental) set.named = false;
      const std::string name = file.source->name();
      if (is_known_name(name) || idx_axes(*file.source) > 0) {
        set.files.push_back(file.source);
      } else if (!file.incidental && base_name(name) != "readme.html") {
        return {};
      } else if (name.ends_with(".h5.gz") || name.ends_with(".hdf5.gz") || name.ends_with(".zip")) {
        packed.push_back(base_name(name));
      }
    }
    names.push_back(pattern ? public_name(*pattern) : std::get<SourcePtr>(source)->name());
  }
  set.name = join(names, ", ", 2);
  std::optional<Table> table = open_set(set, options);
  if (table && !packed.empty()) {
    warn(fmt::format("{}: only its CIFAR or IDX files are read, and not {}", set.name,
                     join(packed, ", ", 5)));
  }
  return table;
}

}  // namespace batchmill
