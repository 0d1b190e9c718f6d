#pragma once

// This folder gets bytes from wherever they are, and knows nothing of what they mean.
//
// A *source* (`ByteSource`) is one file: on a disk, in memory, or read by ranges from a server. A
// *Folder* is files by name. A *location* is a path or a URL; it may hold credentials, so messages
// show its *public name*. A `Writable` is a file that is being written.
//
// Read sources.h next, for how a path, glob or URL becomes files. A remote read goes down through
// remote_source.h, bucket.h, http.h and connection.h. archives/unpack.h opens gzip, zip and tar.

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "batchmill/byte_source.h"
#include "core/base.h"
#include "io/remote_options.h"

namespace batchmill {

/// What a Folder that has no way to list its files throws. It is never taken for an empty one.
class CannotList : public Error {
 public:
  using Error::Error;
};

/// Files by their paths, which have slashes. Many threads may use it at once.
class Folder {
 public:
  struct Entry {
    /// From the top of the Folder. That of a subfolder ends with a slash.
    std::string path;
    /// Where a listing tells it, it saves `open` a request.
    std::optional<int64_t> size;
  };
  enum class Depth : std::uint8_t { OneLevel, AllLevels };

  explicit Folder(std::string name) : name_(std::move(name)) {}
  virtual ~Folder() = default;

  /// What messages call it.
  const std::string& name() const { return name_; }

  /// The files whose paths start with `prefix`, hidden ones too, in any order. At `OneLevel`, a
  /// subfolder stands for all that is in it.
  virtual std::vector<Entry> list(const std::string& prefix, Depth depth) const = 0;

  /// Null if there is no such file. A file that may be there and cannot be opened is an error.
  virtual SourcePtr open(const Entry& entry) const = 0;

  /// The same for one who will read its `first_bytes`. A server sends those with the answer that
  /// tells whether the file exists, and the source holds them.
  virtual SourcePtr open_to_read(const std::string& path, int64_t /*first_bytes*/) const {
    return open({path});
  }

  /// Visits the files at all levels whose paths start with `prefix`. A file's *stamp* changes when
  /// its bytes do, and is empty if that cannot be told.
  using StampVisitor = std::function<void(const std::string& path, const std::string& stamp)>;
  virtual void visit_stamps(const std::string& prefix, const StampVisitor& visit) const;

  /// Opens the listed files whose paths are `wanted`, in natural order.
  std::vector<SourcePtr> open_all(const std::string& prefix, Depth depth,
                                  const std::function<bool(const std::string&)>& wanted = {}) const;

  /// Opens the files among entries that were listed.
  std::vector<SourcePtr> open_all(const std::vector<Entry>& entries) const;

 protected:
  /// Returns `path`. Throws FormatError if it leads out of the folder.
  std::string inside(const std::string& path) const;

 private:
  std::string name_;
};

using FolderPtr = std::shared_ptr<const Folder>;

/// The stamp of a file that is open.
std::string stamp_of(const ByteSource& file);

/// The folder at a path, or at an http, https, s3 or gs URL. It need not exist, and nothing is
/// sent.
FolderPtr folder_at(const std::string& location, const RemoteOptions& options = {});

/// Files that are open already, such as an archive's. A path that repeats opens as its last file.
FolderPtr folder_of(std::string name, std::multimap<std::string, SourcePtr> files);

}  // namespace batchmill
