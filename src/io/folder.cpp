#include "io/folder.h"

#include <algorithm>
#include <filesystem>

#include "core/host.h"
#include "core/text.h"
#include "io/file_source.h"
#include "io/remote_source.h"
#include "io/s3.h"
#include "io/sources.h"

namespace batchmill {
namespace {

namespace fs = std::filesystem;

class LocalFolder final : public Folder {
 public:
  explicit LocalFolder(const std::string& path) : Folder(path), path_(fs::absolute(path)) {}

  std::vector<Entry> list(const std::string& prefix, Depth depth) const override {
    check_interrupt();
    const std::string above = prefix.substr(0, prefix.rfind('/') + 1);
    const std::string folder = location_in(name(), inside(above));
    std::vector<Entry> entries;
    std::error_code error;
    std::error_code ignored;
    for (const auto& found : fs::directory_iterator(location_in(path_, above), error)) {
      const std::string path = above + found.path().filename().native();
      if (!path.starts_with(prefix)) continue;
      // A dangling link stays in the list: skipping it would silently drop its rows.
      if (found.is_regular_file(ignored) || !found.exists(ignored)) entries.push_back({path});
      if (!found.is_directory(ignored)) continue;
      std::ranges::move(
          depth == Depth::OneLevel ? std::vector{Entry{path + "/"}} : list(path + "/", depth),
          std::back_inserter(entries));
    }
    if (error && error != std::errc::no_such_file_or_directory &&
        error != std::errc::not_a_directory) {
      fail<Error>("{}: cannot list the folder: {}", folder, error.message());
    }
    return entries;
  }

  SourcePtr open(const Entry& entry) const override {
    const std::string path = location_in(path_, inside(entry.path));
    std::error_code ignored;
    const bool absent = fs::symlink_status(path, ignored).type() == fs::file_type::not_found;
    if (absent || fs::is_directory(path, ignored)) return nullptr;
    return file_source(path, location_in(name(), entry.path));
  }

 private:
  // Files are opened long after the folder, and the working directory may have changed.
  std::string path_;
};

class HttpFolder final : public Folder {
 public:
  explicit HttpFolder(std::string url) : Folder(public_name(url)), url_(std::move(url)) {}

  std::vector<Entry> list(const std::string& /*prefix*/, Depth /*depth*/) const override {
    fail<CannotList>("{}: HTTP cannot list files, so give a list of URLs", name());
  }

  SourcePtr open(const Entry& entry) const override try {
    return open_source(location_in(url_, inside(entry.path)));
  } catch (const FileNotFoundError&) {
    return nullptr;
  }

  SourcePtr open_to_read(const std::string& path, int64_t first_bytes) const override try {
    return remote_source_holding(remote_object(location_in(url_, inside(path))), first_bytes);
  } catch (const FileNotFoundError&) {
    return nullptr;
  }

 private:
  std::string url_;
};

class OpenFolder final : public Folder {
 public:
  OpenFolder(std::string name, std::multimap<std::string, SourcePtr> files)
      : Folder(std::move(name)), files_(std::move(files)) {}

  std::vector<Entry> list(const std::string& prefix, Depth depth) const override {
    std::vector<Entry> entries;
    for (const auto& [path, file] : files_) {
      if (!path.starts_with(prefix)) continue;
      const size_t slash = depth == Depth::OneLevel ? path.find('/', prefix.size()) : path.npos;
      const std::string shown = slash == path.npos ? path : path.substr(0, slash + 1);
      if (shown == path || entries.empty() || entries.back().path != shown)
        entries.push_back({shown});
    }
    return entries;
  }

  SourcePtr open(const Entry& entry) const override {
    const auto [first, end] = files_.equal_range(entry.path);
    return first == end ? nullptr : std::prev(end)->second;
  }

 private:
  std::multimap<std::string, SourcePtr> files_;
};

}  // namespace

std::vector<SourcePtr> Folder::open_all(
    const std::string& prefix, Depth depth,
    const std::function<bool(const std::string&)>& wanted) const {
  std::vector<Entry> entries = list(prefix, depth);
  std::ranges::sort(entries, natural_less, &Entry::path);
  std::erase_if(entries, [&](const Entry& entry) {
    return entry.path.ends_with('/') || (wanted && !wanted(entry.path));
  });
  return open_all(entries);
}

std::vector<SourcePtr> Folder::open_all(const std::vector<Entry>& entries) const {
  std::vector<SourcePtr> files;
  for (const Entry& entry : entries) {
    if (entry.path.ends_with('/')) continue;
    if (files.emplace_back(open(entry))) continue;
    fail<FileNotFoundError>("{}: {} was listed there, but is gone", name_, entry.path);
  }
  return files;
}

void Folder::visit_stamps(const std::string& prefix, const StampVisitor& visit) const {
  for (const Entry& entry : list(prefix, Depth::AllLevels)) {
    check_interrupt();
    if (const SourcePtr file = open(entry)) visit(entry.path, stamp_of(*file));
  }
}

std::string stamp_of(const ByteSource& file) {
  const std::string validator = file.validator();
  return validator.empty() ? "" : fmt::format("{} {}", file.size(), validator);
}

std::string Folder::inside(const std::string& path) const {
  if (std::ranges::count(fs::path(path), fs::path("..")) == 0) return path;
  fail<FormatError>("{}: the path '{}' leads out of it", name_, path);
}

FolderPtr folder_at(const std::string& location, const RemoteOptions& options) {
  const std::string scheme = scheme_of(location);
  if (scheme.empty()) return std::make_shared<LocalFolder>(location);
  if (is_bucket_scheme(scheme)) return s3_folder(S3Path::parse(location, options));
  return std::make_shared<HttpFolder>(location);
}

FolderPtr folder_of(std::string name, std::multimap<std::string, SourcePtr> files) {
  return std::make_shared<OpenFolder>(std::move(name), std::move(files));
}

}  // namespace batchmill
