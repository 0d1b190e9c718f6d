#pragma once

#include "formats/cells/entries.h"

/// The encodings that AnnData has used for arrays, matrices and data frames. They are told by what
/// they contain, since early files and other writers leave out the attributes that name them.
namespace batchmill::cells {

/// An array, a sparse matrix, a categorical or a nullable array; or a group of those, such as a
/// data frame or a compound array.
Opened open_element(const Node& node);

/// The keys of a group of layers. A key with a slash is stored as a path, which may lead through
/// another layer's group.
std::vector<std::string> matrix_keys(const Node& group, int depth = 0);

/// Like `open_element`, but throws FormatError for a group.
ColumnPtr element_column(const Node& node);

/// The axis that a sparse matrix's offsets run along, and the one that its indices point into.
struct SparseAxes {
  /// Unset if the group gives no shape.
  std::optional<int64_t> outer;
  int64_t inner = INT64_MAX;
  bool by_column = false;
};

/// In any version of AnnData or 10x. Throws FormatError for a shape that is not two sizes.
SparseAxes sparse_axes(const Node& group);

/// Throws FormatError unless it has one offset more than the outer axis is long.
ColumnPtr indptr_of(const Node& group, const SparseAxes& axes);

/// From a group's `data`, `indices` and `indptr`.
ColumnPtr sparse_matrix(const Node& group);

/// Where the categories of a frame's column lie in anndata 0.7, and in `uns` before that. There
/// they are `shared` if `obs` and `var` both have the name, and the file does not say whose they
/// are.
std::optional<Node> categories_beside(const Node& frame, const std::string& name);
struct EarlyCategories {
  std::optional<Node> node;
  bool shared = false;
};
EarlyCategories early_categories(const Node& root, const std::string& name);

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
