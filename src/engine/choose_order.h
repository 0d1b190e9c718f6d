#pragma once

#include <string>

#include "batchmill/loader.h"
#include "engine/budget.h"
#include "plan/plan.h"

namespace batchmill {

struct OrderChoice {
  Order order;
  /// Why, for `explain`.
  std::string reason;
};

/// Resolves `options.shuffle`. `batch_rows` is the usual size of a batch, and `classes` is how many
/// classes each window has to hold.
OrderChoice choose_order(const LoaderOptions& options, const Costs& costs, const Budget& budget,
                         int world_size, int64_t classes);

/// With fewer blocks than this in a window, batches of sorted data are poorly mixed.
inline constexpr int64_t kWellMixedBlocks = 32;

}  // namespace batchmill
