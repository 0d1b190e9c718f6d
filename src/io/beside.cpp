// Files that another file refers to. Its word is not trusted, so they must lie in its folder.

#include <algorithm>
#include <filesystem>

#include "io/remote_source.h"
#include "io/sources.h"

namespace batchmill {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void refuse_outside(const std::string& name) {
  fail<Damage>(
      "it refers to '{}', which is outside the file's folder; pass allow_outside_links=True if "
      "you trust the file",
      name);
}

std::string locate_beside_url(const ByteSource& source, const std::string& name,
                              bool allow_outside) {
  fs::path path = fs::path(name).lexically_normal();
  // A file from a server never names a file of this machine, or one on another server.
  if (path.is_absolute()) path = path.filename();
  const std::string own = private_location(source);
  const size_t query =
      is_bucket_scheme(scheme_of(own)) ? std::string::npos : own.find_first_of("?#");
  const size_t root = own.find('/', own.find("://") + 3);
  std::string folder = own.substr(0, root < query ? own.rfind('/', query) : query);
  std::string rest = path;
  for (; rest.starts_with("../") || rest == ".."; rest.erase(0, 3)) {
    if (!allow_outside) refuse_outside(name);
    if (folder.size() > root) folder.erase(folder.rfind('/'));
  }
  return location_in(folder + own.substr(std::min(query, own.size())), rest);
}

// With no "." or "..". A ".." after a symbolic link leads where the system says, not the spelling.
fs::path real_folder(const ByteSource& source) {
  const fs::path folder = fs::path(source.location()).parent_path();
  std::error_code error;
  const bool goes_up = std::ranges::count(folder, fs::path("..")) > 0;
  const fs::path real = goes_up ? fs::canonical(folder, error) : folder;
  return ((error ? folder : real) / "file").lexically_normal().parent_path();
}

}  // namespace

SourcePtr open_beside(const ByteSource& neighbour, const std::string& location) {
  return open_source(location, remote_options(neighbour));
}

std::string locate_beside(const ByteSource& source, const std::string& name, bool allow_outside) {
  if (source.location().empty()) {
    fail<Damage>("it refers to the file '{}', but data in memory has no folder to look in", name);
  }
  if (!scheme_of(source.location()).empty()) return locate_beside_url(source, name, allow_outside);
  const fs::path folder = real_folder(source);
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

}  // namespace batchmill
