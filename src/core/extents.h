#pragma once

#include <array>
#include <functional>
#include <span>
#include <vector>

#include "core/column.h"

/// The sizes of rows that are not dense, from metadata alone.
namespace batchmill {

/// Calls `visit` with all row numbers below `rows`, some at a time, until it returns false.
void scan_rows(int64_t rows, const std::function<bool(std::span<const int64_t>)>& visit);

/// Writes each row's length along its first axis, and along its second to `widths` if that is
/// given. A row with one varying axis is 1 wide.
void axis_lengths(const Column& column, std::span<const int64_t> rows, int64_t* lengths,
                  int64_t* widths = nullptr);

/// Which varying axes of a ragged column are as long as the first axis of `other`, in every row.
std::array<bool, 2> axes_alike(const Column& column, const Column& other);

/// How much a batch holds of one column.
struct Extent {
  int64_t elements = 0;
  /// The most along the first axis, and along a second varying one.
  int64_t longest = 0;
  int64_t widest = 1;
};

Extent extent_of(const Column& column, std::span<const int64_t> rows);

}  // namespace batchmill
