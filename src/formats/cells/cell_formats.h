#pragma once

#include <span>

#include "formats/format.h"

namespace batchmill {

/// The single-cell formats, which all use AnnData's field names.
std::span<const Format> cell_formats();

/// Whether a field may be missing from some files of a collection.
bool is_annotation(const std::string& field);

/// Brings the tables of the files called `names` to one set of fields and genes, before they are
/// concatenated, and adds the fields that the options ask for.
void align_cells(std::vector<Table>& tables, const std::vector<std::string>& names,
                 const OpenOptions& options);

}  // namespace batchmill
