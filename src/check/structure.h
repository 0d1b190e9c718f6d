#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "check/findings.h"
#include "containers/node.h"

namespace batchmill::checking {

/// The values that the integers of a flat array, or of one member of it, may have.
struct Bounds {
  std::vector<std::string> members;
  std::string field;
  int64_t least = 0;
  /// Values must be below this.
  int64_t end = 0;
  /// For messages: "index" and "columns", or "code" and "categories".
  std::string value_name;
  std::string end_name;
};

/// What a stored array is a part of.
struct Role {
  /// The field under which its problems are listed.
  std::string field;
  /// For the values or indices of a sparse matrix, whose own rows are positions in these offsets.
  bool is_sparse_part = false;
  /// Null if they are damaged.
  std::shared_ptr<const std::vector<int64_t>> offsets;
  /// Whether the offsets are those of columns.
  bool by_column = false;
  std::vector<Bounds> bounds;

  /// The row or column of the field that a position of the array belongs to.
  std::optional<int64_t> owner_of(int64_t position) const;

  /// The rows of the field that positions [begin, end) of the array belong to.
  std::optional<RowSpan> rows_of(int64_t begin, int64_t end) const;
};

/// Tells the roles of a file's arrays, and checks how the parts of its sparse matrices fit
/// together.
class Structure {
 public:
  /// Categoricals are told by their attributes, and in a single-cell file also by names alone.
  Structure(Node root, bool single_cell, Findings& findings)
      : root_(std::move(root)), single_cell_(single_cell), findings_(findings) {}

  /// Throws FormatError if the metadata around the array is damaged.
  Role role_of(const Node& array);

 private:
  Role sparse_role(const Node& group);
  void add_early_categories(const Node& frame, Role& role) const;

  Node root_;
  bool single_cell_;
  Findings& findings_;
  /// Only the last matrix's offsets are kept, since its parts are met one after the other.
  std::optional<Role> last_sparse_;
};

}  // namespace batchmill::checking
