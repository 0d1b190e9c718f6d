#pragma once

#include "dataset/composite_columns.h"

/// The names of genes and cells.
namespace batchmill::cells {

/// Equal lists share their memory and their address, for as long as one is in use.
Names shared_names(std::vector<std::string> names);

/// Reads a column of labels as text. A missing one is empty.
Names read_names(const Column& column);

/// A column of strings, which a column of other labels is read and converted for.
ColumnPtr as_names(ColumnPtr column);

/// "0", "1" and so on, for cells or genes that have no names.
std::vector<std::string> numbered_names(int64_t count);

/// The matrix with its columns named. Throws FormatError unless it has one for each name.
ColumnPtr with_names(ColumnPtr matrix, Names names, GeneTable genes = {});

}  // namespace batchmill::cells
