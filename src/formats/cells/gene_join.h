#pragma once

#include <string>
#include <vector>

#include "batchmill/cells.h"
#include "dataset/composite_columns.h"

namespace batchmill::cells {

/// One file's matrix over the joined genes.
struct Joined {
  ColumnPtr matrix;
  /// One bool a gene: whether the file has it.
  Array measured;
};

/// Brings one field's matrices, one from each file, to the genes that the options ask for. What
/// deserves a warning is added to `warnings`.
std::vector<Joined> join_genes(const std::vector<ColumnPtr>& matrices, const CellOptions& options,
                               std::vector<std::string>& warnings);

}  // namespace batchmill::cells
