#pragma once

#include "engine/resident.h"

namespace batchmill {

/// What reading some columns costs inside a budget. The choice of order, the engine's setup and
/// `explain` all ask it, so that they cannot disagree.
struct CostModel {
  std::vector<ColumnPtr> columns;
  Costs costs;
  Budget budget;
  /// The threads that were asked for, and what reading makes of them.
  int cores = 1;
  Reading reading;

  const ColumnCost& heaviest() const { return costs.columns[costs.heaviest()]; }
  /// The most rows in a chunk of a column that is not resident; at least 1.
  int64_t tallest_chunk() const;
  /// Whether a column is resident or was in memory already, and whether all are.
  bool holds(size_t column) const {
    return budget.resident[column] || costs.columns[column].layout.in_memory;
  }
  bool holds_everything() const;
  /// What so many mean rows take in a window, and how many of them fill one.
  double bytes_of(double rows) const { return rows * budget.row_bytes(costs); }
  double window_rows() const { return static_cast<double>(budget.window_bytes) / bytes_of(1); }

  /// The chunks of a column. They have an `order` under a view that reorders its rows.
  Blocks chunks(size_t column) const {
    return columns[column]->blocks(costs.columns[column].chunk_rows());
  }

  /// Learns how well the sparse columns that are not kept pack, from a sample of each.
  void weigh_records(const Collator& collator);

  /// The model that keeps all the data, with its sparse rows packed, if that fits.
  std::optional<CostModel> keeping_packed(const Keeping& keeping) const;

  /// The model with a pool for blocks of this size, if there is room for one. Its reach is not set.
  /// `scattered` says that the pool holds only a few rows of each block.
  std::optional<CostModel> with_pool(int64_t block_rows, bool scattered) const;

  /// The model that reads this order: with a pool where that pays, and else this one.
  CostModel for_order(const Order& order) const;

  /// What a row takes in a pool, and how many the pool can be counted on to hold.
  double record_bytes() const;
  double pool_rows() const;

  /// The bytes of batches that are worth reading together.
  int64_t useful_window_bytes(const Order& order) const;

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

/// The rolling order for a rank with `shard_rows`, unless the order `windowed` mixes as well.
std::optional<Order> choose_rolling(const LoaderOptions& options, const CostModel& model,
                                    const Order& windowed, int64_t shard_rows);

/// With fewer blocks than this in a window, batches of sorted data are poorly mixed.
inline constexpr int64_t kWellMixedBlocks = 32;

}  // namespace batchmill
