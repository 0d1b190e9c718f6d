#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "batchmill/open.h"
#include "containers/node.h"
#include "dataset/table.h"

namespace batchmill {

/// The groups, or compound datasets, that a path or a shell pattern stands for, in natural order.
std::vector<Node> match_groups(const Node& root, std::string_view pattern);

/// The groups that `group` or `groups` select, and else the root. Throws KeyError if one of a list,
/// or a single pattern, matches nothing.
std::vector<Node> selected_groups(const Node& root, const OpenOptions& options);

/// Throws the KeyError for a pattern that matches nothing.
[[noreturn]] void refuse_group(const Node& root, std::string_view pattern);

/// The `group=` argument with which some of these columns would differ by at most `slack` rows;
/// empty if there is none. Sibling groups that look like episodes give a pattern.
std::string suggest_group(const std::vector<NamedColumn>& columns, int64_t slack = 0);

}  // namespace batchmill
