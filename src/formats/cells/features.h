#pragma once

#include <functional>
#include <string>

#include "batchmill/cells.h"
#include "dataset/composite_columns.h"

namespace batchmill::cells {

/// One matrix of 10x Genomics holds all feature types and genomes. This gives the named `matrix`
/// over those that the options choose. `column` reads "feature_type" or "genome", with an entry for
/// each feature. Unless `has_types`, it is asked only for those that the options need.
ColumnPtr chosen_features(const ColumnPtr& matrix, const CellOptions& options, bool has_types,
                          const std::function<Names(const std::string&)>& column);

}  // namespace batchmill::cells
