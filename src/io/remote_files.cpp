#include "io/remote_files.h"

#include <fnmatch.h>

#include <algorithm>
#include <filesystem>

#include "core/text.h"
#include "io/remote_source.h"
#include "io/s3.h"

namespace batchmill {
namespace {

std::vector<FoundFile> in_order(std::vector<ListedObject> objects, bool incidental) {
  std::ranges::sort(objects, natural_less, &ListedObject::key);
  std::vector<FoundFile> files;
  files.reserve(objects.size());
  for (const ListedObject& one : objects) {
    files.push_back({remote_source(one.object, one.size), incidental});
  }
  return files;
}

std::vector<FoundFile> folder_objects(S3Path folder) {
  if (!folder.key.empty() && !folder.key.ends_with('/')) folder.key += '/';
  const auto is_shown = [](const std::string& key) { return key[key.rfind('/') + 1] != '.'; };
  return in_order(list_objects(folder, false, is_shown), true);
}

std::vector<FoundFile> matching_objects(const S3Path& pattern, size_t wildcard) {
  const auto matches = [&](const std::string& key) {
    return fnmatch(pattern.key.c_str(), key.c_str(), FNM_PATHNAME | FNM_PERIOD | FNM_NOESCAPE) == 0;
  };
  const bool deep = pattern.key.find('/', wildcard) != std::string::npos;
  return in_order(list_objects({pattern.bucket, pattern.key.substr(0, wildcard)}, deep, matches),
                  false);
}

std::vector<FoundFile> find_on_s3(const S3Path& path) {
  if (path.key.empty() || path.key.ends_with('/')) return folder_objects(path);
  const auto expanded = [&] {
    const size_t wildcard = path.key.find_first_of("*?[");
    return wildcard == std::string::npos ? folder_objects(path) : matching_objects(path, wildcard);
  };
  // As on a disk, a name that exists is not a pattern. Reading it also needs no right to list.
  try {
    const SourcePtr source = remote_source(s3_object(path));
    // Some stores answer for a folder with an empty object.
    std::vector<FoundFile> files = source->size() == 0 ? expanded() : std::vector<FoundFile>();
    return files.empty() ? std::vector<FoundFile>{{source}} : files;
  } catch (const FileNotFoundError&) {
    return expanded();
  } catch (const AccessDenied&) {
    // S3 denies a missing key to those who may list only a part of the bucket.
    const std::exception_ptr denied = std::current_exception();
    try {
      if (std::vector<FoundFile> files = expanded(); !files.empty()) return files;
    } catch (const AccessDenied&) {
      std::rethrow_exception(denied);
    }
    throw;
  }
}

}  // namespace

std::vector<FoundFile> find_remote_files(const std::string& pattern) {
  const std::string name = public_name(pattern);
  if (scheme_of(pattern) == "s3") {
    std::vector<FoundFile> files = find_on_s3(S3Path::parse(pattern));
    if (files.empty())
      fail<FileNotFoundError>("{}: no object has this key, prefix or pattern", name);
    return files;
  }
  try {
    return {{remote_source(remote_object(pattern))}};
  } catch (const FileNotFoundError& error) {
    if (name.find('*') == std::string::npos) throw;
    fail<FileNotFoundError>("{}; HTTP cannot list files, so give a list of URLs", error.what());
  }
}

std::string locate_beside_url(const ByteSource& source, const std::string& name,
                              bool allow_outside) {
  std::filesystem::path path = std::filesystem::path(name).lexically_normal();
  // A file from a server never names a file of this machine, or one on another server.
  if (path.is_absolute()) path = path.filename();
  const std::string own = private_location(source);
  const size_t query = scheme_of(own) == "s3" ? std::string::npos : own.find_first_of("?#");
  const size_t root = own.find('/', own.find("://") + 3);
  std::string folder = own.substr(0, root < query ? own.rfind('/', query) : query);
  std::string rest = path;
  for (; rest.starts_with("../") || rest == ".."; rest.erase(0, 3)) {
    if (!allow_outside) refuse_outside(name);
    if (folder.size() > root) folder.erase(folder.rfind('/'));
  }
  return location_in(folder + own.substr(std::min(query, own.size())), rest);
}

}  // namespace batchmill
