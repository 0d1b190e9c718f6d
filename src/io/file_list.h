#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/identity.h"
#include "io/folder.h"

namespace batchmill {

/// Files by number, which may be millions. Each costs its path and a few words, and none is kept
/// open. Many threads may use it at once.
class FileList {
 public:
  /// The `bytes` of a link that leads nowhere, or of a file that an archive stores with holes.
  static constexpr int64_t kUnreadable = -1;

  explicit FileList(std::string name) : name_(std::move(name)) {}
  virtual ~FileList() = default;

  /// What messages call the folder or archive.
  const std::string& name() const { return name_; }
  int64_t size() const { return std::ssize(bytes_); }
  int64_t bytes(int64_t file) const { return bytes_[file]; }
  std::string_view path(int64_t file) const {
    const int64_t begin = file == 0 ? 0 : path_ends_[file - 1];
    return std::string_view(paths_).substr(begin, path_ends_[file] - begin);
  }

  /// What messages call one file.
  virtual std::string name_of(int64_t file) const = 0;

  /// Fills `out`, which must lie within the file. Throws FormatError if the file has changed.
  virtual void read(int64_t file, int64_t offset, std::span<std::byte> out) const = 0;

  virtual bool remote() const = 0;
  virtual Identity identity() const = 0;

  /// Set if all files lie in one source as they are, each from its `address`.
  virtual SourcePtr archive() const { return nullptr; }
  virtual int64_t address(int64_t /*file*/) const { return 0; }

 protected:
  void add(std::string_view path, int64_t bytes);
  void set_bytes(int64_t file, int64_t bytes) { bytes_[file] = bytes; }
  /// Call it after the last `add`.
  void trim();

 private:
  std::string name_;
  std::string paths_;
  std::vector<int64_t> path_ends_;
  std::vector<int64_t> bytes_;
};

using FileListPtr = std::shared_ptr<const FileList>;
using PathTest = bool (*)(std::string_view path);

/// The files at all levels of a folder on this machine, through links. Only those that are `wanted`
/// are examined, and can be read. A folder that is not `entered`, or that links back to one above
/// it, is listed like a file, with a slash at its end.
FileListPtr list_local_files(const std::string& folder, PathTest wanted, PathTest entered);

/// The same for a folder in a bucket, of which `top` is the first level.
FileListPtr list_bucket_files(FolderPtr folder, const std::vector<Folder::Entry>& top,
                              PathTest entered);

/// The files of a zip archive. Throws Damage.
FileListPtr list_zip_files(const SourcePtr& archive);

/// Files that are open already. Their paths are their names.
FileListPtr list_open_files(std::string name, std::vector<SourcePtr> files);

/// One of them as a source. The list must outlive it.
SourcePtr source_in(const FileList& files, int64_t file);

}  // namespace batchmill
