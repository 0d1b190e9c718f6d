#pragma once

#include <string>
#include <vector>

#include "batchmill/cells.h"
#include "dataset/table.h"
#include "formats/cells/gene_mapping.h"

namespace batchmill::cells {

/// Brings one field's matrices, one from each file, to the genes that the options ask for. What
/// deserves a warning is added to `warnings`.
std::vector<Joined> join_genes(const std::vector<ColumnPtr>& matrices, const CellOptions& options,
                               std::vector<std::string>& warnings);

/// The field that tells which genes of the matrix `field` were measured.
inline std::string mask_name(const std::string& field) { return field + "_measured"; }
void add_mask(Table& table, const std::string& field, const Joined& joined);

}  // namespace batchmill::cells
