#pragma once

#include <string>
#include <vector>

#include "batchmill/open.h"

namespace batchmill {

/// One array in a file, whether or not it can be a field.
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

}  // namespace batchmill
