#pragma once

// The plain table: any container, with each array as a field whose rows run along one axis.
//
// A field is named by its path from the *base*, which is the root or a group that `group=` matches.
// Each match of a pattern is an *episode*, and they are concatenated like files. A compound array
// gives a field for each *member*. table_formats.cpp is the Format, and groups.h matches patterns.
// A base may also hold several episodes end to end, whose edges episodes.h finds.

#include <set>
#include <string>
#include <vector>

#include "batchmill/open.h"
#include "containers/node.h"
#include "dataset/table.h"

namespace batchmill {

struct Selected {
  /// Their lengths may differ.
  std::vector<NamedColumn> columns;
  /// The names of those that have no row axis, and so one row.
  std::set<std::string> wholes;
  /// What a default or a group's name passes over, with the reason.
  std::vector<std::string> left_out;
};

/// What `options` select in a group or compound dataset, named from there. Throws KeyError.
Selected select_columns(const Node& base, const OpenOptions& options);

/// Whether anything at or below `base` could give a row. If not, a missing name is no error.
bool holds_data(const Node& base, const OpenOptions& options);

}  // namespace batchmill
