#pragma once

#include <string>

#include "formats/cells/entries.h"

/// What the readers share to give a matrix its `GeneTable`.
namespace batchmill::cells {

/// The table of the listed entries that are columns. It warns of those with no column form.
Table gene_table(const Entries& properties, const std::string& index_name = "");

/// The same names under the name of the index that they are.
ColumnPtr index_named(ColumnPtr names, std::string name);

/// A matrix of no cells, which stands for the genes of a file that need not have an `X`.
ColumnPtr empty_matrix(int64_t genes, const std::string& origin);

/// The options that choose what is read from one file, to be kept by an entry.
CellOptions file_options(const CellOptions& options);

}  // namespace batchmill::cells
