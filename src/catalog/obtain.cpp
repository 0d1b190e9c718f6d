#include "catalog/obtain.h"

#include <filesystem>
#include <random>

#include "catalog/download.h"
#include "catalog/work_file.h"
#include "core/host.h"
#include "core/mapped.h"
#include "io/file_lock.h"
#include "io/file_source.h"
#include "io/sha256.h"
#include "io/url.h"

namespace batchmill::catalog {
namespace {

namespace fs = std::filesystem;

// Hidden, so that opening the folder passes over it.
std::string working_name(const fs::path& path, std::string_view ending) {
  return path.parent_path() / fmt::format(".{}.{}", path.filename().string(), ending);
}

bool is_there(const std::string& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

// How the file differs from the resource; empty if it does not.
std::string flaw_of(const std::string& path, const Resource& resource) {
  const SourcePtr file = file_source(path);
  if (resource.size && file->size() != *resource.size) {
    return fmt::format("it has {} bytes, not {}", file->size(), *resource.size);
  }
  const std::string hash = sha256(*file);
  return hash == resource.sha256 ? "" : fmt::format("its SHA-256 is {}", hash);
}

// Why the location did not yield the resource; empty if it did.
std::string try_location(const std::string& location, const Resource& resource, WorkFile& part,
                         bool progress) {
  for (;;) {
    const bool resumed = part.size() > 0;
    if (std::string reason = download(location, resource, part, progress); !reason.empty()) {
      return reason;
    }
    const std::string flaw = flaw_of(part.path(), resource);
    if (flaw.empty()) return {};
    part.clear();
    // The fault may have been in the bytes from before, which this mirror did not send.
    if (!resumed) return "it sent another file: " + flaw;
  }
}

// What each location answered, or nothing once one has filled `path`.
std::optional<std::string> try_locations(const Resource& resource, const std::string& path,
                                         const Options& options, bool exclusive) {
  std::vector<std::string> locations = mapped(
      options.mirrors, [&](const auto& mirror) { return location_in(mirror, resource.name); });
  locations.insert(locations.end(), resource.urls.begin(), resource.urls.end());
  // Where the file system has no locks, each process downloads to a file of its own.
  WorkFile part(
      working_name(path, exclusive ? "part" : fmt::format("{:x}.part", std::random_device()())),
      exclusive);
  std::string reasons = locations.empty() ? "\n  it has no URL" : "";
  for (const std::string& location : locations) {
    const std::string reason = try_location(location, resource, part, options.progress);
    if (reason.empty()) {
      part.rename_to(path);
      return std::nullopt;
    }
    reasons += fmt::format("\n  {}: {}", public_name(location), reason);
  }
  return reasons;
}

}  // namespace

void obtain(const Resource& resource, const std::string& path, const Options& options) {
  // This takes no lock and writes nothing, so a read-only folder serves.
  std::string flaw;
  const auto is_good = [&] {
    try {
      if (options.skip_integrity_check) return is_there(path);
      flaw = flaw_of(path, resource);
      return flaw.empty();
    } catch (const FileNotFoundError&) {
      flaw.clear();
      return false;
    }
  };
  if (is_good()) return;

  std::error_code error;
  const fs::path folder = fs::path(path).parent_path();
  fs::create_directories(folder, error);
  if (error) fail<Error>("{}: cannot make the folder: {}", folder.string(), error.message());
  const FileLock lock(working_name(path, "lock"));
  if (is_good()) return;

  const std::string rejected = working_name(path, "rejected");
  if (!flaw.empty()) {
    // Someone may have put it there by hand, so it is kept until a good copy has come.
    warn(fmt::format("{} is not the expected file ({}); fetching it again", path, flaw));
    fs::rename(path, rejected, error);
  }
  if (const auto reasons = try_locations(resource, path, options, lock.is_held())) {
    fail<Error>(
        "cannot download {}:{}\nTo supply it by hand, put the file with the SHA-256 {} at {}{}",
        resource.name, *reasons, resource.sha256, path,
        is_there(rejected) ? "\nThe file that was there is now " + rejected : "");
  }
  fs::remove(rejected, error);
}

}  // namespace batchmill::catalog
