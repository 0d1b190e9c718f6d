#pragma once

#include <string>
#include <vector>

#include "batchmill/byte_source.h"
#include "core/base.h"

namespace batchmill::cells {

/// The first three columns, or as many as there are, of a list of genes or barcodes, as Cell
/// Ranger, R, a spreadsheet or Windows saved it. It stops after `most_lines`. Throws Damage.
std::vector<std::vector<std::string>> read_name_columns(const ByteSource& file, int64_t most_lines);

}  // namespace batchmill::cells
