#include "batchmill/catalog.h"

#include <algorithm>
#include <set>

#include "batchmill/open.h"
#include "catalog/built_in.h"
#include "catalog/obtain.h"
#include "core/mapped.h"
#include "core/sync.h"
#include "core/text.h"
#include "io/home_folder.h"
#include "io/url.h"

namespace batchmill::catalog {
namespace {

// Room is left for the affixes of the working files.
constexpr size_t kMostNameBytes = 200;

struct Registry {
  Mutex mutex;
  std::map<std::string, Entry> entries;

  Registry() {
    for (const Entry& entry : built_in_datasets()) entries.emplace(entry.info.name, entry);
  }

  std::vector<std::string> names() const {
    return mapped(entries, [](const auto& entry) { return entry.first; });
  }
};

Registry& registry() {
  static auto* const one = new Registry;
  return *one;
}

Entry entry_of(const std::string& name) {
  const std::lock_guard lock(registry().mutex);
  const auto found = registry().entries.find(name);
  if (found != registry().entries.end()) return found->second;
  fail<KeyError>("{}", unknown_name("dataset", name, registry().names()));
}

std::vector<std::string> fetch_files(const Info& info, const std::optional<std::string>& split,
                                     const Options& options) {
  std::vector<std::string> files = mapped(info.resources, &Resource::name);
  if (split) {
    const auto found = std::ranges::find(info.splits, *split, &Split::name);
    if (found == info.splits.end()) {
      fail<KeyError>("{}: {}", info.name,
                     unknown_name("split", *split, mapped(info.splits, &Split::name)));
    }
    files = found->files;
  }
  if (options.root && (options.root->empty() || options.root->find('\0') != std::string::npos ||
                       options.root->find("://") != std::string::npos)) {
    fail<ValueError>("expected the path of a local folder as the root");
  }
  const auto root = options.root ? std::filesystem::path(*options.root) : home_folder();
  const auto folder = std::filesystem::absolute(root) / info.name;
  for (std::string& file : files) {
    const Resource& resource = *std::ranges::find(info.resources, file, &Resource::name);
    file = folder / resource.name;
    obtain(resource, file, options);
  }
  return files;
}

// A name becomes one part of a path, and those that start with a dot are our working files.
void check_name(std::string_view what, const std::string& name) {
  if (name.empty() || name.size() > kMostNameBytes || name[0] == '.' ||
      name.find('/') != std::string::npos || printable(name) != name) {
    fail<ValueError>("expected a plain file name with no leading dot for {}, found '{}'", what,
                     public_name(name));
  }
}

void check_unique(const Info& info, std::string_view what, const std::vector<std::string>& names) {
  std::set<std::string> seen;
  for (const std::string& name : names) {
    if (!seen.insert(name).second)
      fail<ValueError>("{}: two {} are named '{}'", info.name, what, name);
  }
}

void settle(Info& info) {
  check_name("the dataset", info.name);
  if (info.resources.empty()) fail<ValueError>("{}: expected at least one resource", info.name);
  for (Resource& resource : info.resources) {
    check_name("a resource", resource.name);
    std::string& hash = resource.sha256;
    if (hash.size() != 64 ||
        hash.find_first_not_of("0123456789abcdefABCDEF") != std::string::npos) {
      fail<ValueError>("{}: {}: expected a SHA-256 of 64 hexadecimal digits, found '{}'", info.name,
                       resource.name, public_name(hash));
    }
    hash = lower_case(hash);
    if (resource.size.value_or(0) < 0) {
      fail<ValueError>("{}: {}: expected a size of at least 0, found {}", info.name, resource.name,
                       *resource.size);
    }
  }
  const std::vector<std::string> files = mapped(info.resources, &Resource::name);
  if (info.splits.empty()) info.splits.push_back({"train", files});
  check_unique(info, "resources", files);
  check_unique(info, "splits", mapped(info.splits, &Split::name));
  for (const Split& split : info.splits) {
    if (split.files.empty())
      fail<ValueError>("{}: the split '{}' has no files", info.name, split.name);
    check_unique(info, "files of one split", split.files);
    for (const std::string& file : split.files) {
      if (std::ranges::find(files, file) != files.end()) continue;
      fail<ValueError>("{}: the split '{}': {}", info.name, split.name,
                       unknown_name("resource", file, files));
    }
  }
}

}  // namespace

std::vector<std::string> list_datasets() {
  const std::lock_guard lock(registry().mutex);
  return registry().names();
}

Info info(const std::string& name) { return entry_of(name).info; }

std::vector<std::string> fetch(const std::string& name, const std::optional<std::string>& split,
                               const Options& options) {
  return fetch_files(info(name), split, options);
}

Dataset load(const std::string& name, const std::string& split, const Options& options) {
  const Entry entry = entry_of(name);
  const std::vector<std::string> paths = fetch_files(entry.info, split, options);
  if (entry.reader) return entry.reader(paths, split);
  return open(std::vector<Source>(paths.begin(), paths.end()));
}

void register_dataset(Info info, Reader reader, bool replace) {
  settle(info);
  const std::string name = info.name;
  const std::lock_guard lock(registry().mutex);
  if (!replace && registry().entries.contains(name)) {
    fail<ValueError>("a dataset named '{}' is already registered; set `replace` to replace it",
                     name);
  }
  registry().entries[name] = {std::move(info), std::move(reader)};
}

}  // namespace batchmill::catalog
