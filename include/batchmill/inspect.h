#pragma once

#include <string>
#include <utility>
#include <vector>

#include "batchmill/open.h"

namespace batchmill {

/// One array in a file, or one member of a compound one, whether or not it can be a field.
struct StoredItem {
  std::string path;
  Shape shape;
  std::string type;
  /// Its layout, chunk shape and filters.
  std::string storage;
  /// Why it cannot be a field; empty if it can.
  std::string problem;
};

struct FileContents {
  std::string name;
  std::string format;
  std::vector<StoredItem> items;
};

/// Lists what files hold, from metadata alone. It works on files that `open` would refuse for
/// fields of unequal length.
std::vector<FileContents> inspect(const std::vector<Source>& sources,
                                  const OpenOptions& options = {});

/// The attributes of a group or dataset in one HDF5 file, each an Array or Strings, with an empty
/// shape for a scalar. Those of other types are left out with a warning.
std::vector<std::pair<std::string, Value>> attributes(const Source& source,
                                                      const std::string& path = "",
                                                      const OpenOptions& options = {});

}  // namespace batchmill
