#pragma once

#include "formats/cells/entries.h"

/// The encodings that AnnData has used for arrays, matrices and data frames. They are told by what
/// they contain, since early files and other writers leave out the attributes that name them.
namespace batchmill::cells {

/// An array, a sparse matrix, a categorical or a nullable array; or a group of those, such as a
/// data frame or a compound array.
Opened open_element(const Node& node);

/// Like `open_element`, but throws FormatError for a group.
ColumnPtr element_column(const Node& node);

/// What a sparse matrix's group says of it, under today's names or those before anndata 0.7.
struct SparseAttributes {
  std::optional<std::string> format;
  std::optional<Shape> shape;
};
SparseAttributes sparse_attributes(const Node& group);

/// CSR, from a group's `data`, `indices` and `indptr`.
ColumnPtr csr_column(const Node& group, int64_t rows, int64_t width);

/// A compound array (before anndata 0.7), or a group with an index.
bool is_frame(const Node& node);

/// A data frame's columns. Its index is among them, but is not listed.
Entries frame_entries(const Node& frame);

std::string index_name(const Node& frame);

/// The names of a compound array's members; none for any other node.
std::vector<std::string> members_of(const Node& node);

/// `codes` with the categories that are stored at `categories`.
ColumnPtr with_categories(ColumnPtr codes, const Node& categories, bool ordered = false);

}  // namespace batchmill::cells
