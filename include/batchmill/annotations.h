#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "batchmill/dataset.h"

/// Looking at a dataset's cells and genes, and choosing among them. Nothing here reads a matrix.
namespace batchmill {

/// What becomes of a label that a schema or a table to join does not have.
enum class UnseenLabel : std::uint8_t { Error, Missing };

/// A table with a row for each cell or gene.
struct Frame {
  /// Their names, or "0", "1" and so on if they have none.
  std::vector<std::string> index;
  std::string index_name;
  Dataset columns;
  /// The stored types of the columns that have a mask of missing values, and are read as floats.
  std::map<std::string, DType> nullable;
};

/// The fields below `obs/` that have one value a row, by the rest of their names.
Frame obs_frame(const Dataset& dataset);

/// The genes of `X`, or else of the first field whose columns have names, with the properties that
/// all the files have and agree on. Throws ValueError if there are no genes.
Frame var_frame(const Dataset& dataset);

/// The number that each row has in the dataset that was opened. A `zip` has those of its first
/// part. A `concat` counts as opened, unless its parts are views of one dataset.
std::vector<std::int64_t> source_rows(const Dataset& dataset);

/// A view with the fields of `other` too, but for `key`: each row gets the row of `other` whose
/// `key` equals its own field `on`, which is read now. Cells get them below `obs/`, and may be
/// joined on `obs_names` whether or not that is a field. Where `on` is missing they are, so
/// integers may become floats. Throws ValueError if a key repeats or a name is taken.
Dataset join_fields(const Dataset& dataset, const std::string& on, const Dataset& other,
                    const std::string& key, UnseenLabel unseen = UnseenLabel::Error);

/// A view of these genes, in this order, in every matrix that has them all. Throws KeyError if none
/// has, and ValueError for a name that is repeated or that stands for several genes.
Dataset select_genes(const Dataset& dataset, const std::vector<std::string>& names);

/// The same for the genes that `mask` marks among those of `X`, or else of the first field whose
/// columns have names.
Dataset mask_genes(const Dataset& dataset, const std::vector<bool>& mask);

}  // namespace batchmill
