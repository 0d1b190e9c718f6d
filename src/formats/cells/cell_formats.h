#pragma once

#include <span>

#include "formats/format.h"

namespace batchmill {

/// The single-cell formats, which all use AnnData's field names.
std::span<const Format> cell_formats();

/// Brings the tables of the files called `names` to one set of genes, before they are concatenated.
void align_cells(std::vector<Table>& tables, const std::vector<std::string>& names,
                 const OpenOptions& options);

}  // namespace batchmill
