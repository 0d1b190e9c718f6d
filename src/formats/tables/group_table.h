#pragma once

#include "batchmill/open.h"
#include "containers/node.h"
#include "dataset/table.h"

namespace batchmill {

/// The table of one base below `root`. One with no columns stands for a group that holds no data.
Table open_group(const Node& root, const Node& base, const OpenOptions& options);

/// Gives each column a view key. States sample too few rows to tell every such choice apart.
void mark_choice(Table& table, uint64_t key);

}  // namespace batchmill
