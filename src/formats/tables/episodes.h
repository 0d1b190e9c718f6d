#pragma once

#include <string>
#include <vector>

#include "batchmill/open.h"
#include "containers/node.h"
#include "dataset/table.h"

namespace batchmill {

/// The episodes of one base. None is empty.
struct Episodes {
  std::vector<int64_t> ends;
  /// The id or number of each.
  std::vector<Label> labels;
  /// The array that says so, for messages.
  std::string origin;
  /// Whether the last one ends with the fields, wherever that is, as after the last start.
  bool is_open = false;
};

/// Reads the arrays that `edges` names, below `base` or else below `root`.
Episodes read_episodes(const Node& root, const Node& base, const EpisodeEdges& edges);

/// Makes them end at `rows`. Throws FormatError if they do not, unless they may be cut.
void fit_episodes(Episodes& episodes, int64_t rows, UnequalLengths lengths);

/// A categorical column with the label of each row's episode. Equal labels are one category.
ColumnPtr episode_column(const Episodes& episodes);

/// Puts each table's name into the labels of that column, as far as it tells the table from the
/// others. The empty label stands for a whole file, and the others of a lone table stay.
void name_episodes_by_part(std::vector<Table>& tables, const std::vector<std::string>& names,
                           const std::string& field);

}  // namespace batchmill
