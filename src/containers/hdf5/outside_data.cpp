#include <algorithm>
#include <array>
#include <set>

#include "containers/hdf5/dataset.h"
#include "io/sources.h"

namespace batchmill::hdf5 {
namespace {

constexpr std::string_view kFindingData = "read where its data lies";

SourcePtr open_beside(const File& file, const std::string& name) {
  const std::string path = locate_beside(*file.source(), name, file.allow_outside_links());
  if (!path.starts_with('/')) {
    fail<Damage>("its data lies in '{}', which can be followed only from a local file", name);
  }
  return open_beside(*file.source(), path);
}

void add_external(const Dataset& array, hid_t creation, std::vector<SourcePtr>& sources) {
  hsize_t left = product(Shape{product(array.shape), array.type.size});
  for (int i = 0; left > 0 && i < check(H5Pget_external_count(creation), kFindingData); ++i) {
    std::array<char, 4096> name{};
    off_t offset = 0;
    hsize_t size = 0;
    check(H5Pget_external(creation, i, name.size() - 1, name.data(), &offset, &size), kFindingData);
    const SourcePtr& source = sources.emplace_back(open_beside(array.file(), name.data()));
    size = std::min(size, left);
    left -= size;
    if (std::cmp_less(source->size() - offset, size)) {
      fail<Damage>("it needs {} bytes at {} of {}, which has {}", size, offset, source->name(),
                   source->size());
    }
  }
}

// In these names "%%" is a percent sign, and "%b" counts through as many files as exist.
std::string literal_name(std::string name) {
  for (size_t at = name.find('%'); at != std::string::npos; at = name.find('%', at + 1)) {
    if (name.compare(at, 2, "%%") != 0) {
      fail<Damage>("its sources are named by the pattern '{}', which is not supported", name);
    }
    name.erase(at, 1);
  }
  return name;
}

void add_virtual(const Object& node, hid_t creation, std::vector<SourcePtr>& sources) {
  // Virtual datasets may draw on each other, and libhdf5 would recurse until the stack ends.
  thread_local std::set<std::string> under_way;
  const auto [entry, is_new] = under_way.insert(node.identity());
  if (!is_new) fail<Damage>("it is a virtual dataset that draws on itself");
  const auto leave = [entry = entry](std::set<std::string>* all) { all->erase(entry); };
  const std::unique_ptr<std::set<std::string>, decltype(leave)> guard(&under_way, leave);

  size_t count = 0;
  check(H5Pget_virtual_count(creation, &count), kFindingData);
  std::set<std::pair<std::string, std::string>> mappings;
  for (size_t i = 0; i < count; ++i) {
    const auto name_from = [&](auto get) {
      return literal_name(text_from(
          [&](char* out, size_t size) { return get(creation, i, out, size); }, kFindingData));
    };
    mappings.emplace(name_from(H5Pget_virtual_filename), name_from(H5Pget_virtual_dsetname));
  }
  const File& file = node.file();
  for (const auto& [file_name, path] : mappings) {
    const SourcePtr source = file_name == "." ? file.source() : open_beside(file, file_name);
    const auto found = open_root(source, file.allow_outside_links()).find(path);
    if (!found) fail<Damage>("its source '{}' does not exist in {}", path, source->name());
    const ArrayPtr array = found->array();
    const std::vector<SourcePtr> own = array->require_readable();
    // libhdf5 would give the fill value whenever that dataset is open too.
    if (file_name == "." && !array->is_virtual && own.size() > 1) {
      fail<Damage>("its source '{}' has external storage, which is not supported; read that", path);
    }
    sources.insert(sources.end(), own.begin(), own.end());
  }
}

}  // namespace

void Dataset::add_outside_sources(std::vector<SourcePtr>& sources) const {
  const Handle creation(H5Dget_create_plist(open()), kFindingData);
  if (is_virtual) return add_virtual(object_, creation, sources);
  add_external(*this, creation, sources);
}

}  // namespace batchmill::hdf5
