#pragma once

#include <string>
#include <vector>

#include "batchmill/cells.h"
#include "dataset/composite_columns.h"
#include "dataset/table.h"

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

/// The same for the genes of a schema. It tells how many each file lacks, and refuses a file that
/// lacks them all.
std::vector<Joined> genes_like(const std::vector<ColumnPtr>& matrices,
                               const std::vector<std::string>& genes, DuplicateGenes duplicates,
                               std::vector<std::string>& warnings);

/// The field that tells which genes of the matrix `field` were measured.
inline std::string mask_name(const std::string& field) { return field + "_measured"; }
void add_mask(Table& table, const std::string& field, const Joined& joined);

}  // namespace batchmill::cells
