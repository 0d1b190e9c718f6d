#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "batchmill/schema.h"

namespace batchmill {

/// What becomes of the last run of a group whose rows are no multiple of the run's size.
enum class ShortRun : std::uint8_t {
  /// It is filled with other rows of the group.
  Repeat,
  Drop,
  Keep,
};

/// Batches of `groups` runs of `size` rows. The rows of a run share their values of the fields
/// `by`, among which a missing one counts as a value. `Batch::lengths["groups"]` has the runs'
/// lengths.
struct Groups {
  std::vector<std::string> by;
  std::int64_t size = 0;
  std::int64_t groups = 1;
  ShortRun short_run = ShortRun::Repeat;
  /// A row is a control if it has one of the labels in each of these fields. Controls are not
  /// served themselves: each served row comes with a random one that agrees with it on the fields
  /// `match`, as "control/<field>".
  std::map<std::string, std::vector<Label>> control;
  std::vector<std::string> match;
};

}  // namespace batchmill
