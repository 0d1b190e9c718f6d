#pragma once

#include "engine/resident.h"

namespace batchmill {

/// What reading some columns costs inside a budget. The choice of order, the engine's setup and
/// `explain` all ask it, so that they cannot disagree.
struct CostModel {
  std::vector<ColumnPtr> columns;
  Costs costs;
  Budget budget;
  Reading reading;

  const ColumnCost& heaviest() const { return costs.columns[costs.heaviest()]; }
  /// Whether every column is resident or was in memory already.
  bool holds_everything() const;
  /// What so many mean rows take in a window, and how many of them fill one.
  double bytes_of(double rows) const { return rows * budget.row_bytes(costs); }
  double window_rows() const { return static_cast<double>(budget.window_bytes) / bytes_of(1); }

  /// The chunks of a column. They have an `order` under a view that reorders its rows.
  Blocks chunks(size_t column) const {
    return columns[column]->blocks(costs.columns[column].chunk_rows());
  }

  /// The room for rows that one window reads ahead for the next; 0 where that would not pay.
  int64_t read_ahead_bytes(const Order& order) const;

  /// The bytes of batches that are worth reading together.
  int64_t useful_window_bytes(const Order& order, const Resident& resident) const;

  /// About how many times an epoch decodes each stored byte of a column that is not resident.
  double decodes(const Order& order, size_t column) const;
};

struct OrderChoice {
  Order order;
  /// Why, for `explain`.
  std::string reason;
};

/// Resolves `options.shuffle`. `classes` is how many classes each window has to hold.
OrderChoice choose_order(const LoaderOptions& options, const CostModel& model, int world_size,
                         int64_t classes);

/// With fewer blocks than this in a window, batches of sorted data are poorly mixed.
inline constexpr int64_t kWellMixedBlocks = 32;

}  // namespace batchmill
