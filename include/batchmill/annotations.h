#pragma once

#include <string>
#include <vector>

#include "batchmill/dataset.h"

/// Looking at a dataset's cells and genes, and choosing among them. Nothing here reads a matrix.
namespace batchmill {

/// A view of these genes, in this order, in every matrix that has them all. Throws KeyError if none
/// has, and ValueError for a name that is repeated or that stands for several genes.
Dataset select_genes(const Dataset& dataset, const std::vector<std::string>& names);

/// The same for the genes that `mask` marks among those of `X`, or else of the first field whose
/// columns have names.
Dataset mask_genes(const Dataset& dataset, const std::vector<bool>& mask);

}  // namespace batchmill
