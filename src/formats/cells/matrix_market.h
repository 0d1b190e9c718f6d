#pragma once

#include <string_view>

#include "formats/format.h"

/// Cell Ranger's folders, and GEO's files of one prefix. The input is the matrix, and the lists of
/// its genes and barcodes lie beside it.
namespace batchmill::cells {

Format matrix_market_format();

bool is_matrix_market(const Input& input);

/// Whether a matrix is named as Cell Ranger names its own, after any prefix.
bool is_named_as_counts(std::string_view name);

/// Null unless it is Cell Ranger's folder.
SourcePtr matrix_in(const Folder& folder);

/// Whether a file is named as a list of genes or barcodes is.
bool is_list_of_names(std::string_view name);

/// Warns of the barcodes among the files whose matrix is not, as after a download that was cut off.
void warn_of_lost_matrices(const std::vector<Input>& files);

}  // namespace batchmill::cells
