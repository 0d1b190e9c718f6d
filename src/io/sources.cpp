#include "io/sources.h"

#include <glob.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>

#include "core/base.h"
#include "core/text.h"
#include "io/file_source.h"
#include "io/remote_files.h"
#include "io/remote_source.h"

namespace batchmill {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> folder_files(const std::string& folder) {
  std::vector<std::string> paths;
  std::error_code error;
  for (const auto& entry : fs::directory_iterator(folder, error)) {
    // A dangling link stays in the list: skipping it would silently drop its rows.
    std::error_code ignored;
    const bool is_file = entry.is_regular_file(ignored) || !entry.exists(ignored);
    if (is_file && !entry.path().filename().string().starts_with('.')) {
      paths.push_back(entry.path());
    }
  }
  if (error) fail<Error>("{}: cannot list the folder: {}", folder, error.message());
  if (paths.empty()) fail<FileNotFoundError>("{}: the folder holds no files", folder);
  return paths;
}

std::vector<std::string> glob_files(const std::string& pattern) {
  glob_t matches{};
  // Passing over a folder that cannot be read would silently drop its rows.
  const auto stops = [](const char*, int code) {
    return code == ENOENT || code == ENOTDIR ? 0 : 1;
  };
  const int status = glob(pattern.c_str(), GLOB_NOSORT | GLOB_MARK, stops, &matches);
  std::vector<std::string> paths;
  if (status == 0) paths.assign(matches.gl_pathv, matches.gl_pathv + matches.gl_pathc);
  globfree(&matches);
  if (status == GLOB_ABORTED) fail<Error>("{}: cannot list a folder that it matches", pattern);
  std::erase_if(paths, [](const std::string& path) { return path.ends_with('/'); });
  if (paths.empty()) fail<FileNotFoundError>("{}: no file matches this pattern", pattern);
  return paths;
}

// With no "." or "..". A ".." after a symbolic link leads where the system says, not the spelling.
fs::path folder_of(const ByteSource& source) {
  const fs::path folder = fs::path(source.location()).parent_path();
  std::error_code error;
  const bool goes_up = std::ranges::count(folder, fs::path("..")) > 0;
  const fs::path real = goes_up ? fs::canonical(folder, error) : folder;
  return ((error ? folder : real) / "file").lexically_normal().parent_path();
}

}  // namespace

SourcePtr open_source(const std::string& location) {
  return scheme_of(location).empty() ? file_source(location)
                                     : remote_source(remote_object(location));
}

std::vector<FoundFile> find_files(const std::string& pattern) {
  if (!scheme_of(pattern).empty()) return find_remote_files(pattern);
  std::error_code ignored;
  const bool is_folder = fs::is_directory(pattern, ignored);
  std::vector<std::string> paths{pattern};
  if (is_folder) {
    paths = folder_files(pattern);
  } else if (pattern.find_first_of("*?[") != std::string::npos && !fs::exists(pattern, ignored)) {
    paths = glob_files(pattern);
  }
  std::ranges::sort(paths, natural_less);
  std::vector<FoundFile> files;
  files.reserve(paths.size());
  for (const std::string& path : paths) files.push_back({open_source(path), is_folder});
  return files;
}

std::string locate_beside(const ByteSource& source, const std::string& name, bool allow_outside) {
  if (source.location().empty()) {
    fail<Damage>("it refers to the file '{}', but data in memory has no folder to look in", name);
  }
  if (!scheme_of(source.location()).empty()) return locate_beside_url(source, name, allow_outside);
  const fs::path folder = folder_of(source);
  fs::path path = (folder / name).lexically_normal();
  std::error_code ignored;
  // Like libhdf5, look beside the file when an absolute path from another machine leads nowhere.
  if (fs::path(name).is_absolute() && !fs::exists(path, ignored)) path = folder / path.filename();
  const fs::path way = path.lexically_relative(folder);
  if (!allow_outside && (way.empty() || *way.begin() == "..")) refuse_outside(name);
  if (!fs::exists(path, ignored)) {
    fail<Damage>("it refers to the file '{}', but {} does not exist", name, path.string());
  }
  return path;
}

void refuse_outside(const std::string& name) {
  fail<Damage>(
      "it refers to '{}', which is outside the file's folder; pass allow_outside_links=True if "
      "you trust the file",
      name);
}

}  // namespace batchmill
