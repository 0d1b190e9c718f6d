#include "io/sources.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "core/base.h"
#include "core/host.h"
#include "core/text.h"
#include "io/file_source.h"
#include "io/passed_over.h"
#include "io/patterns.h"
#include "io/remote_source.h"
#include "io/s3.h"

namespace batchmill {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kWildcards = "*?[";

// The error for a missing file would quote the whole path, with the URL's secrets.
void refuse_mangled(const std::string& path) {
  std::error_code ignored;
  const std::string meant = mangled_url(path);
  if (meant.empty() || fs::exists(path, ignored)) return;
  fail<FileNotFoundError>("{}: no such file; for a URL, pass a string that starts with {}://",
                          public_name(path), scheme_of(meant));
}

// A deep pattern that matches a store may also match all that is in it.
bool lies_in_store(const std::string& path,
                   const std::function<bool(const std::string&)>& matched) {
  constexpr std::string_view kEnd = ".zarr/";
  for (size_t at = path.find(kEnd); at != path.npos; at = path.find(kEnd, at + 1)) {
    const size_t end = at + kEnd.size();
    if (end < path.size() && matched(path.substr(0, end))) return !is_named_as_hdf5(path);
  }
  return false;
}

// A listing of all levels has no folders. Those of stores show in the keys of their documents.
void add_store_folders(std::vector<Folder::Entry>& entries) {
  std::set<std::string> folders;
  for (const Folder::Entry& entry : entries) {
    for (const char* name : {"/zarr.json", "/.zgroup", "/.zarray"}) {
      if (entry.path.ends_with(name))
        folders.insert(entry.path.substr(0, entry.path.rfind('/') + 1));
    }
  }
  for (const std::string& folder : folders) entries.push_back({folder});
}

// What the entries of `folder` that are `wanted` stand for. Unset if there are none.
std::optional<FoundFiles> listed_files(const Folder& folder, std::vector<Folder::Entry> entries,
                                       const std::function<bool(const std::string&)>& wanted,
                                       const RemoteOptions& options) {
  std::erase_if(entries, [&](const Folder::Entry& entry) { return !wanted(entry.path); });
  std::ranges::sort(entries, natural_less, &Folder::Entry::path);
  FoundFiles found{folder.open_all(entries)};
  for (const auto& [path, size] : entries) {
    if (path.ends_with('/'))
      found.folders.push_back(folder_at(location_in(folder.name(), path), options));
  }
  return entries.empty() ? std::nullopt : std::optional(std::move(found));
}

// Unset if it has none.
std::optional<FoundFiles> folder_files(const FolderPtr& folder, const TakeWhole& take_whole,
                                       const RemoteOptions& options = {}) {
  if (take_whole.unlisted(folder)) return FoundFiles{};
  const auto is_shown = [](const std::string& name) {
    return !name.starts_with('.') && (!name.ends_with('/') || name.ends_with(".zarr/"));
  };
  std::vector<Folder::Entry> entries = folder->list("", Folder::Depth::OneLevel);
  if (take_whole.listed && take_whole.listed(entries)) return FoundFiles{};
  warn_of_subfolders(folder->name(), entries);
  auto found = listed_files(*folder, std::move(entries), is_shown, options);
  if (found) found->incidental = true;
  return found;
}

FoundFiles glob_files(const std::string& pattern) {
  const std::vector<std::string> paths = matching_paths(pattern);
  warn_of_matched_folders(pattern, paths);
  if (paths.empty()) fail<FileNotFoundError>("{}: no file matches this pattern", pattern);
  FoundFiles found;
  const std::set<std::string_view> matched(paths.begin(), paths.end());
  for (const std::string& path : paths) {
    if (lies_in_store(path, [&](const std::string& top) { return matched.contains(top); }))
      continue;
    if (path.ends_with('/')) found.folders.push_back(folder_at(path));
    if (!path.ends_with('/')) found.files.push_back(open_source(path));
  }
  return found;
}

std::optional<FoundFiles> matching_objects(const S3Path& path, size_t wildcard) {
  const auto matches = [&](std::string_view key) {
    return matches_path(path.key, key.substr(0, key.size() - (key.ends_with('/') ? 1 : 0)));
  };
  const bool deep = path.key.find('/', wildcard) != std::string::npos ||
                    path.key.find(kAnyDepth) != std::string::npos;
  const auto depth = deep ? Folder::Depth::AllLevels : Folder::Depth::OneLevel;
  const FolderPtr bucket = s3_folder({path.bucket});
  std::vector<Folder::Entry> entries = bucket->list(path.key.substr(0, wildcard), depth);
  if (deep) add_store_folders(entries);
  const auto wanted = [&](const std::string& key) {
    return matches(key) && !lies_in_store(key, matches);
  };
  return listed_files(*bucket, std::move(entries), wanted, path.bucket.options);
}

std::optional<FoundFiles> find_on_s3(const S3Path& path, const TakeWhole& take_whole) {
  if (path.key.empty() || path.key.ends_with('/'))
    return folder_files(s3_folder(path), take_whole, path.bucket.options);
  const auto expanded = [&] {
    const size_t wildcard = path.key.find_first_of(kWildcards);
    return wildcard == std::string::npos
               ? folder_files(s3_folder(path), take_whole, path.bucket.options)
               : matching_objects(path, wildcard);
  };
  // As on a disk, a name that exists is not a pattern. Reading it also needs no right to list.
  try {
    const FoundFiles one{{remote_source(s3_object(path))}};
    // Some stores answer for a folder with an empty object.
    return one.files[0]->size() == 0 ? expanded().value_or(one) : one;
  } catch (const FileNotFoundError&) {
    return expanded();
  } catch (const AccessDenied&) {
    // S3 denies a missing key to those who may list only a part of the bucket.
    const std::exception_ptr denied = std::current_exception();
    try {
      if (auto found = expanded()) return found;
    } catch (const AccessDenied&) {
      std::rethrow_exception(denied);
    }
    throw;
  }
}

FoundFiles find_on_http(const std::string& url, const TakeWhole& take_whole) {
  const std::string name = public_name(url);
  // Servers answer a folder's URL in any number of ways, so one that looks like it is tried as one.
  const bool is_folder =
      name.ends_with('/') || name.ends_with(".zarr") || name.find(".zarr/") != std::string::npos;
  if (is_folder && take_whole.unlisted(folder_at(url))) return {};
  try {
    return {{open_source(url)}};
  } catch (const FileNotFoundError& error) {
    if (name.find('*') != std::string::npos) {
      fail<FileNotFoundError>("{}; HTTP cannot list files, so give a list of URLs", error.what());
    }
    if (is_folder || !take_whole.unlisted(folder_at(url))) throw;
    return {};
  }
}

}  // namespace

SourcePtr open_source(const std::string& location, const RemoteOptions& options) {
  refuse_mangled(location);
  return scheme_of(location).empty() ? file_source(location)
                                     : remote_source(remote_object(location, options));
}

FoundFiles find_files(const std::string& pattern, const TakeWhole& take_whole,
                      const RemoteOptions& options) {
  refuse_mangled(pattern);
  const std::string scheme = scheme_of(pattern);
  if (is_bucket_scheme(scheme)) {
    if (auto found = find_on_s3(S3Path::parse(pattern, options), take_whole))
      return *std::move(found);
    fail<FileNotFoundError>("{}: no object has this key, prefix or pattern", public_name(pattern));
  }
  if (!scheme.empty()) return find_on_http(pattern, take_whole);
  std::error_code ignored;
  if (fs::is_directory(pattern, ignored)) {
    if (auto found = folder_files(folder_at(pattern), take_whole)) return *std::move(found);
    fail<FileNotFoundError>(
        "{}: the folder holds no files; {} matches those in its subfolders, and {} "
        "subfolders that are Zarr stores",
        pattern, location_in(pattern, "**/*"), location_in(pattern, "*"));
  }
  const bool is_glob =
      pattern.find_first_of(kWildcards) != pattern.npos && !fs::exists(pattern, ignored);
  return is_glob ? glob_files(pattern) : FoundFiles{{open_source(pattern)}};
}

std::string base_name(const ByteSource& source) {
  std::string name = source.name();
  // A member is named "archive: path". A file with a location may have those letters in its name.
  const size_t member = source.location().empty() ? name.rfind(": ") : name.npos;
  if (member != name.npos) name.erase(0, member + 2);
  return name.substr(name.rfind('/') + 1);
}

}  // namespace batchmill
