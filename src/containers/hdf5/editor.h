#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "batchmill/stored_value.h"
#include "io/writable.h"

namespace batchmill::hdf5 {

/// Changes to one group, in the order in which they are made. The values are borrowed.
struct Edit {
  /// A path through hard links only.
  std::string group = "/";
  std::vector<std::string> remove_attributes;
  /// Each replaces any attribute of its name.
  std::vector<std::pair<std::string, const StoredValue*>> attributes;
  /// The path of a new object, unless empty. Missing groups on the way are created too.
  std::string create;
  /// The values of that object; null makes it a group.
  const StoredValue* array = nullptr;
};

/// Writes an HDF5 file, one transaction for each edit. libhdf5 has the file open only during an
/// edit, so the bytes are a whole file between edits, and a fork or an exit finds nothing to flush.
class Editor {
 public:
  /// If there are no bytes, it writes an empty file.
  explicit Editor(WritablePtr bytes);

  const WritablePtr& bytes() const { return bytes_; }

  /// Throws WriteError, ValueError or Damage, and has then changed nothing.
  void apply(const Edit& edit);

 private:
  void recall_heap(int64_t file) const;

  WritablePtr bytes_;
  /// The group and the name of the last attribute that was one string of variable length.
  std::optional<std::pair<std::string, std::string>> last_text_;
};

}  // namespace batchmill::hdf5
