#pragma once

#include <string>
#include <vector>

#include "batchmill/open.h"
#include "containers/node.h"
#include "dataset/table.h"

namespace batchmill {

/// The columns that `options` select in a group or compound dataset, named from there. Their
/// lengths may differ. What a default or a group's name passes over is added to `left_out`, with
/// the reason. Throws KeyError.
std::vector<NamedColumn> select_columns(const Node& base, const OpenOptions& options,
                                        std::vector<std::string>& left_out);

/// Whether any dataset at or below `base` has a row.
bool has_any_row(const Node& base);

}  // namespace batchmill
