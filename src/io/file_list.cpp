#include "io/file_list.h"

#include <algorithm>

#include "core/executor.h"
#include "core/random.h"
#include "core/text.h"
#include "io/archives/zip_folder.h"
#include "io/url.h"

namespace batchmill {
namespace {

// A listing comes a page at a time, so only several subfolders at once make it quick.
constexpr int kListingsAtOnce = 32;
constexpr int kMostLevelsByName = 2;

class FolderFiles : public FileList {
 public:
  FolderFiles(FolderPtr folder, std::vector<Folder::Entry> entries)
      : FileList(folder->name()), folder_(std::move(folder)) {
    std::ranges::sort(entries, {}, &Folder::Entry::path);
    for (const auto& [path, size] : entries) add(path, size.value_or(0));
    trim();
  }

  void read(int64_t file, int64_t offset, std::span<std::byte> out) const override {
    const SourcePtr source = folder_->open({std::string(path(file)), bytes(file)});
    if (!source) fail<FormatError>("{}: the file was listed, but is gone", name_of(file));
    source->read(offset, out);
    source->check_unchanged();
  }

 protected:
  const Folder& folder() const { return *folder_; }

 private:
  FolderPtr folder_;
};

class BucketFiles final : public FolderFiles {
 public:
  using FolderFiles::FolderFiles;

  std::string name_of(int64_t file) const override {
    return location_in(name(), printable(path(file)));
  }
  bool remote() const override { return true; }

  Identity identity() const override {
    uint64_t digest = 0;
    bool known = true;
    folder().visit_stamps("", [&](const std::string& key, const std::string& stamp) {
      known &= !stamp.empty();
      digest += key_of_text(stamp, key_of_text(key));
    });
    return known ? Identity::restored(key_of_text(name()), digest, false) : Identity();
  }
};

class ZipFiles final : public FolderFiles {
 public:
  ZipFiles(const FolderPtr& folder, SourcePtr zip)
      : FolderFiles(folder, folder->list("", Folder::Depth::AllLevels)), zip_(std::move(zip)) {}

  std::string name_of(int64_t file) const override { return name() + ": " + printable(path(file)); }
  bool remote() const override { return zip_->remote(); }
  Identity identity() const override { return Identity::of("zip", zip_); }

 private:
  SourcePtr zip_;
};

class GivenFiles final : public FileList {
 public:
  GivenFiles(std::string name, std::vector<SourcePtr> files)
      : FileList(std::move(name)), files_(std::move(files)) {
    for (const SourcePtr& file : files_) add(file->name(), file->size());
  }

  std::string name_of(int64_t file) const override { return files_[file]->name(); }
  void read(int64_t file, int64_t offset, std::span<std::byte> out) const override {
    files_[file]->read(offset, out);
    files_[file]->check_unchanged();
  }
  bool remote() const override { return std::ranges::any_of(files_, &ByteSource::remote); }
  Identity identity() const override { return Identity::of("open files", files_); }

 private:
  std::vector<SourcePtr> files_;
};

class ListedSource final : public ByteSource {
 public:
  ListedSource(const FileList& files, int64_t file) : files_(files), file_(file) {}

  std::string name() const override { return files_.name_of(file_); }
  int64_t size() const override { return files_.bytes(file_); }
  void read(int64_t offset, std::span<std::byte> out) const override {
    if (offset < 0 || std::ssize(out) > size() - offset) {
      fail<Damage>("the file is truncated: it ends before byte {}", offset + std::ssize(out));
    }
    files_.read(file_, offset, out);
  }

 private:
  const FileList& files_;
  int64_t file_;
};

}  // namespace

void FileList::add(std::string_view path, int64_t bytes) {
  paths_ += path;
  path_ends_.push_back(std::ssize(paths_));
  bytes_.push_back(bytes);
}

void FileList::trim() {
  paths_.shrink_to_fit();
  path_ends_.shrink_to_fit();
  bytes_.shrink_to_fit();
}

FileListPtr list_bucket_files(FolderPtr folder, const std::vector<Folder::Entry>& top,
                              PathTest entered) {
  std::vector<Folder::Entry> files;
  std::vector<std::string> below;
  const auto sort_out = [&](std::vector<Folder::Entry> entries) {
    for (Folder::Entry& entry : entries) {
      if (entry.path.ends_with('/') && entered(entry.path)) {
        below.push_back(std::move(entry.path));
      } else {
        files.push_back(std::move(entry));
      }
    }
  };
  sort_out(top);
  for (int level = 0; !below.empty(); ++level) {
    const std::vector<std::string> prefixes = std::exchange(below, {});
    const bool are_few = std::ssize(prefixes) < kListingsAtOnce / 4 && level < kMostLevelsByName;
    std::vector<std::vector<Folder::Entry>> found(prefixes.size());
    parallel_for(std::ssize(prefixes), kListingsAtOnce, [&](int64_t i) {
      found[i] =
          folder->list(prefixes[i], are_few ? Folder::Depth::OneLevel : Folder::Depth::AllLevels);
    });
    for (auto& entries : found) sort_out(std::move(entries));
  }
  return std::make_shared<BucketFiles>(std::move(folder), std::move(files));
}

FileListPtr list_zip_files(const SourcePtr& archive) {
  return std::make_shared<ZipFiles>(zip_folder(archive), archive);
}

FileListPtr list_open_files(std::string name, std::vector<SourcePtr> files) {
  return std::make_shared<GivenFiles>(std::move(name), std::move(files));
}

SourcePtr source_in(const FileList& files, int64_t file) {
  return std::make_shared<ListedSource>(files, file);
}

}  // namespace batchmill
