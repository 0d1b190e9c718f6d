#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "plan/plan.h"

namespace batchmill {

/// How far a loader has come.
struct Position {
  int64_t epoch = 0;
  /// Empty at the start of an epoch, which is then free to choose its order.
  std::vector<Stint> stints;
  Order order;

  /// The batches that each rank has taken, over all stints.
  int64_t steps() const {
    int64_t total = 0;
    for (const Stint& stint : stints) total += stint.steps;
    return total;
  }
};

/// What a position is only valid for: each entry is a name for people and a short value.
using Fingerprint = std::map<std::string, std::string>;

struct SavedState {
  Position position;
  Fingerprint fingerprint;
};

std::string write_state(const SavedState& state);

/// Throws ValueError for anything but a whole state that this version can follow.
SavedState read_state(std::string_view json);

/// Throws ValueError that names each difference.
void require_same(const Fingerprint& saved, const Fingerprint& own);

}  // namespace batchmill
