#pragma once

#include <span>
#include <vector>

#include "batchmill/dataset.h"
#include "batchmill/stored_value.h"
#include "containers/node.h"

namespace batchmill {

/// Reads rows of an HDF5 dataset of any type, on all cores.
class ArrayReader {
 public:
  /// `ranges` is as in `Selection`. Throws FormatError for a dataset with no rows.
  explicit ArrayReader(const Node& node, const std::vector<AxisRange>& ranges = {});

  const Node& node() const { return node_; }
  const StoredArray& array() const { return *array_; }

  /// One field for each leaf of the type.
  const Dataset& leaves() const { return leaves_; }

  StoredValue read(std::span<const int64_t> rows) const;
  StoredValue read_all() const;

 private:
  Table make_leaves(const std::vector<AxisRange>& ranges);

  Node node_;
  ArrayPtr array_;
  Dataset leaves_;
};

}  // namespace batchmill
