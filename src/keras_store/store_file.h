#pragma once

// What lies behind Keras's `H5Dict` and `HDF5Matrix`: one HDF5 file, read and written by key.
//
// A `Store` (store.cpp) is a group of such a file, and all groups share its *StoreFile*. A *split
// list* (split_lists.h) is an attribute that is too long for HDF5, and is stored in numbered parts.
// A `Matrix` (matrix.cpp) is a range of one dataset's rows, which array_reader.h decodes on all
// cores. The writing itself is in containers/hdf5/editor.h.

#include <exception>
#include <optional>
#include <string>
#include <vector>

#include "containers/hdf5/editor.h"
#include "containers/hdf5/object.h"
#include "core/sync.h"

namespace batchmill {

/// The file that the groups of a Store share. Hold its mutex for every call but `read_only`.
class StoreFile {
 public:
  /// For reading only. Throws FormatError unless it is HDF5.
  explicit StoreFile(SourcePtr source);
  /// Bytes that are empty become a new file.
  explicit StoreFile(const WritablePtr& bytes);
  StoreFile(const StoreFile&) = delete;
  StoreFile& operator=(const StoreFile&) = delete;
  ~StoreFile();

  Mutex& mutex() { return mutex_; }
  bool read_only() const { return read_only_; }

  /// The root as the file stands. It is valid until the next edit. Throws ValueError once closed.
  const Node& root();

  /// Throws ValueError if the file is read-only or closed.
  void require_writable() const;

  void edit(const hdf5::Edit& edit);
  std::vector<std::byte> bytes() const;
  void flush();
  void close(bool commit);

 private:
  void require_open() const;

  Mutex mutex_;
  std::string name_;
  bool read_only_;
  bool closed_ = false;
  int exceptions_at_start_ = std::uncaught_exceptions();
  /// Kept after closing if it is in memory.
  SourcePtr source_;
  std::optional<hdf5::Editor> editor_;
  std::optional<Node> root_;
};

}  // namespace batchmill
