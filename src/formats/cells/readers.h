#pragma once

#include "formats/cells/entries.h"

/// For each single-cell format: whether a file is one, and what it offers. The options must outlive
/// the entries.
namespace batchmill::cells {

bool is_anndata(const Node& root);
Entries anndata_entries(const Node& root, const CellOptions& options);

bool is_mudata(const Node& root);
Entries mudata_entries(const Node& root, const CellOptions& options);

bool is_tenx(const Node& root);
Entries tenx_entries(const Node& root, const CellOptions& options);

bool is_loom(const Node& root);
Entries loom_entries(const Node& root, const CellOptions& options);

}  // namespace batchmill::cells
