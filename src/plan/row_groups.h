#pragma once

#include <functional>
#include <vector>

#include "batchmill/groups.h"
#include "core/column.h"
#include "core/combinations.h"

namespace batchmill {

/// The column of a field. It throws for an unknown name.
using ColumnByName = std::function<ColumnPtr(const std::string&)>;

/// Throws ValueError for a rule that suits no dataset.
void check_groups(const Groups& rule);

/// What a `Groups` rule makes of each row, in a few bits a row.
class RowGroups {
 public:
  /// Reads the fields that the rule names. Throws ValueError if a row would have no control.
  RowGroups(const Groups& rule, const ColumnByName& column);

  int64_t rows() const { return groups_.rows(); }
  bool is_control(int64_t row) const { return is_control_[row]; }
  int64_t group_of(int64_t row) const { return groups_.of(row); }
  /// Rows agree on the fields `match` if this is equal.
  int64_t match_of(int64_t row) const { return matches_.of(row); }
  int64_t matches() const { return matches_.count(); }

  /// The served rows in each group, which may be none.
  const std::vector<int64_t>& sizes() const { return sizes_; }

  /// Differs if any row's part does.
  uint64_t key() const { return key_; }

 private:
  void require_controls(const Groups& rule, const ColumnByName& column) const;

  Combinations groups_;
  Combinations matches_;
  std::vector<bool> is_control_;
  std::vector<int64_t> sizes_;
  uint64_t key_ = 0;
};

}  // namespace batchmill
