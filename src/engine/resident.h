#pragma once

#include <optional>
#include <set>
#include <vector>

#include "engine/budget.h"

namespace batchmill {

/// The columns that a loader keeps decoded. Row i lies in slot i.
struct Resident {
  /// One entry for each of the Collator's columns.
  std::vector<std::optional<Rows>> columns;
  std::set<SourcePtr> sources;
  Traffic traffic;

  bool holds(size_t column) const { return columns[column].has_value(); }
};

/// How reading is spread over threads.
struct Reading {
  int threads = 1;
  /// How many of them may read at once, inside the scratch budget.
  int readers = 1;
  int64_t read_bytes = 0;
};

Reading size_reading(const Costs& costs, const Budget& budget, int threads);

/// Decodes the columns that the budget marks. If the data is damaged it keeps none, so that the
/// error comes with the batch that it belongs to.
Resident load_resident(const Collator& collator, const Costs& costs, const Budget& budget,
                       const Reading& reading);

}  // namespace batchmill
