#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "batchmill/byte_source.h"
#include "batchmill/cells.h"
#include "batchmill/dataset.h"

namespace batchmill {

/// A path, glob or folder, or bytes from anywhere else.
using Source = std::variant<std::string, SourcePtr>;

struct OpenOptions {
  /// Paths in the file, without the leading slash; a group's name selects all below it. Unset
  /// means the format's default. Fields that are not selected are never read or checked.
  std::optional<std::vector<std::string>> fields;
  /// For archives: "train" or "test".
  std::optional<std::string> split;
  /// For AnnData and the other single-cell formats.
  CellOptions cells;
  /// Whether links, virtual datasets and external storage may leave the folder of their file.
  bool allow_outside_links = false;
};

/// Opens files as one dataset, telling each one's format by its content. A list is read in its
/// order, and a glob or folder in natural order.
Dataset open(const std::vector<Source>& sources, const OpenOptions& options = {});
Dataset open(const std::string& source, const OpenOptions& options = {});

}  // namespace batchmill
