#pragma once

#include "engine/cost_model.h"

/// Where a row costs no more alone than with its neighbours, neither a pool nor a large window
/// saves anything. This changes how an order's rows are read, and never the order.
namespace batchmill {

/// From this size on, rows in memory gain nothing from being read with their neighbours.
inline constexpr double kLeastApartRowBytes = kKiB;

inline bool reads_alone(const ColumnCost& cost) {
  return !cost.shares_chunks() && !cost.layout.remote;
}

/// Whether all that each epoch reads has rows that lie apart, in files that the system
/// holds in memory. A disk would give blocks much faster.
bool has_rows_at_hand(const CostModel& model);

/// The model with small windows, which stay in the processor's cache. Where a window is one batch,
/// it needs no gathering.
CostModel reading_single_rows(CostModel model);

}  // namespace batchmill
