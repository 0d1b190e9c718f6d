#pragma once

#include <memory>
#include <optional>
#include <set>
#include <vector>

#include "engine/budget.h"
#include "engine/row_pool.h"

namespace batchmill {

/// The columns that a loader keeps decoded.
struct Resident {
  /// A column is kept in one of these forms, or in neither.
  struct Kept {
    /// Row i lies in slot i.
    std::optional<Rows> plain;
    std::vector<const std::byte*> records;
  };

  /// One entry for each of the Collator's columns.
  std::vector<Kept> columns;
  /// Holds the records.
  std::unique_ptr<RowPool> packed;
  std::set<SourcePtr> sources;
  Traffic traffic;
  /// Whether nothing is kept because packed rows turned out not to fit.
  bool overflowed = false;

  bool holds(size_t column) const {
    return columns[column].plain || !columns[column].records.empty();
  }
};

/// How reading is spread over threads.
struct Reading {
  int threads = 1;
  /// How many of them may read at once, inside the scratch budget.
  int readers = 1;
  int64_t read_bytes = 0;
};

Reading size_reading(const Costs& costs, const Budget& budget, int threads);

/// Decodes the columns that the budget marks. It keeps none if the data is damaged, so that the
/// error comes with the batch that it belongs to, or if packed rows turn out not to fit.
Resident load_resident(const Collator& collator, const Costs& costs, const Budget& budget,
                       const Reading& reading);

}  // namespace batchmill
