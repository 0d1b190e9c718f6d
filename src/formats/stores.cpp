#include "formats/stores.h"

#include <algorithm>
#include <array>
#include <set>

#include "containers/zarr/store.h"
#include "core/host.h"
#include "core/text.h"
#include "io/archives/unpack.h"
#include "io/archives/zip_folder.h"
#include "io/remote_source.h"

namespace batchmill {
namespace {

// An array's chunks may be millions, so only files that are named like HDF5 are looked at.
bool is_named_like_hdf5(const Folder::Entry& entry) {
  const std::string_view path = entry.path;
  const std::string_view name = path.substr(path.rfind('/') + 1);
  return !name.starts_with('.') &&
         std::ranges::any_of(std::array{".h5", ".hdf", ".he5", ".loom", ".nc", ".mat"},
                             [&](const char* part) { return name.find(part) != name.npos; });
}

bool holds_hdf5(const Folder& folder, Folder::Depth depth) try {
  return std::ranges::any_of(folder.list("", depth), is_named_like_hdf5);
} catch (const CannotList&) {
  return false;
}

// HDF5 files come first, even beside a document that cannot be read.
std::optional<Node> folder_root(const Input& input) {
  const auto yields = [&] {
    // A bucket need not allow a listing for the sake of a store that is named as one.
    const bool is_certain = input.remote && input.name.find(".zarr") != std::string::npos;
    return !is_certain && holds_hdf5(*input.folder, Folder::Depth::OneLevel);
  };
  std::optional<Node> root;
  try {
    root = zarr::open_root(input.folder);
  } catch (const FormatError&) {
    if (!yields()) throw;
  }
  return root && yields() ? std::nullopt : root;
}

std::optional<Node> zipped_root(const SourcePtr& archive) {
  FolderPtr folder;
  try {
    folder = zip_folder(archive);
  } catch (const Damage&) {
    return std::nullopt;  // Unpacking it tells what is wrong.
  }
  if (holds_hdf5(*folder, Folder::Depth::AllLevels)) return std::nullopt;
  return zarr::open_zipped_root(folder);
}

}  // namespace

void open_store(Input& input) {
  if (input.folder) {
    input.root = folder_root(input);
  } else if (is_zip(input.head)) {
    input.root = zipped_root(input.source);
  } else if (input.location.starts_with("http") && input.remote && input.head.starts_with('<')) {
    // It may be the page that a server makes up for a folder.
    input.root = zarr::open_root(folder_at(private_location(*input.source)));
  }
  input.is_store = input.root.has_value();
}

void pass_over_stores(std::vector<Input>& inputs,
                      const std::function<bool(const Input&)>& holds_data) {
  const auto yields = [](const Input& input) {
    return is_unidentified_folder(input) || (input.is_store && input.incidental);
  };
  if (std::ranges::none_of(inputs, yields)) return;
  const bool others = std::ranges::any_of(inputs, [&](const Input& input) {
    return input.source && !input.is_store && holds_data(input);
  });
  std::set<std::string> folders;
  for (const Input& input : inputs) {
    if (input.folder) folders.insert(input.name);
  }
  std::set<std::string> stems;
  for (const Input& input : inputs) {
    if (input.root && !input.is_store) stems.insert(input.name.substr(0, input.name.rfind('.')));
  }
  std::vector<std::string> skipped;
  bool all_are_twins = true;
  std::erase_if(inputs, [&](const Input& input) {
    if (!yields(input)) return false;
    if (others) {
      if (!input.is_store && !input.name.ends_with(".zarr")) return true;
      skipped.push_back(input.name);
      all_are_twins &= stems.contains(input.name.substr(0, input.name.rfind(".zarr")));
      return true;
    }
    const std::string stem = input.name.substr(0, input.name.rfind('.'));
    if (!input.source || !(folders.contains(stem) || folders.contains(stem + ".zarr")))
      return false;
    notice(input.name + " is skipped, as it lies unpacked in the same folder");
    return true;
  });
  if (skipped.empty()) return;
  const std::string message =
      fmt::format("{}: skipped, as HDF5 files come first; to read both, give them in a list",
                  join(skipped, ", ", 5));
  // A store that is named like one of the files is taken for its converted copy.
  if (inputs[0].incidental && all_are_twins) return notice(message);
  warn(message);
}

std::vector<Input> collection_parts(const Input& input) {
  std::vector<Input> parts;
  if (!input.is_store) return parts;
  for (const Node& root : zarr::collection_parts(*input.root)) {
    Input& part = parts.emplace_back(input);
    part.name = root.origin();
    part.root = root;
    part.format = format_of(part);
  }
  return parts;
}

}  // namespace batchmill
