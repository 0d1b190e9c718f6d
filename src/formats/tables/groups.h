#pragma once

#include <string>
#include <vector>

#include "batchmill/open.h"
#include "containers/node.h"
#include "dataset/table.h"

namespace batchmill {

/// The groups that `group` or `groups` select, and else the root. Throws KeyError if one of a list,
/// or a single pattern, matches nothing.
std::vector<Node> selected_groups(const Node& root, const OpenOptions& options);

/// The `group=` argument with which some of these columns would differ by at most `slack` rows;
/// empty if there is none. Sibling groups that look like episodes give a pattern.
std::string suggest_group(const std::vector<NamedColumn>& columns, int64_t slack = 0);

}  // namespace batchmill
