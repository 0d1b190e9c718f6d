#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "core/base.h"

namespace batchmill {

/// In the sequence of a mixture (mixture.h), a row has this bit set in every other pass of its
/// label. That tells where a pass ends in any remainder of the sequence. Schedules clear it.
inline constexpr int64_t kOddPass = int64_t{1} << 39;

constexpr int64_t row_of_item(int64_t item) { return item & (kOddPass - 1); }

/// The rows of an epoch, before they are dealt to ranks and cut into batches. Any stretch can be
/// had without computing the ones before it.
struct RowSequence {
  /// Adds the rows at positions [begin, end) to `out`.
  using Append = std::function<void(int64_t begin, int64_t end, std::vector<int64_t>& out)>;

  int64_t size = 0;
  Append append;
  /// For `rest_of`, if the sequence has mixed its rows and can undo that.
  std::function<std::shared_ptr<const RowSequence>(int64_t begin, int64_t end)> unmixed;
};

using SequencePtr = std::shared_ptr<const RowSequence>;

SequencePtr sequence_of(int64_t size, RowSequence::Append append);

/// 0, 1, 2 and so on.
SequencePtr stored_order(int64_t rows);

/// The rows given.
SequencePtr listed_order(std::vector<int64_t> rows);

/// Positions [begin, end) of another sequence.
SequencePtr part_of(const SequencePtr& sequence, int64_t begin, int64_t end);

/// The same rows for a later phase: block by block again, if they were `rolled`. `end` has to be
/// the end of a shard.
SequencePtr rest_of(const SequencePtr& sequence, int64_t begin, int64_t end);

/// Each sequence in turn.
SequencePtr chain(const std::vector<SequencePtr>& parts);

/// A step whose multiples, modulo `count`, are spread over that range in every stretch.
int64_t spreading_step(int64_t count);

/// For some counts `spreading_step` lies near a simple fraction, so that short stretches come in
/// clumps. This one avoids those. Only orders with a lead use it, since it would move the rows of
/// others.
int64_t evenest_step(int64_t count);

using StepRule = int64_t (*)(int64_t count);

/// 0 to `count - 1`, in the cycle of such a step.
std::vector<int64_t> spread_cycle(int64_t count, StepRule rule = spreading_step);

}  // namespace batchmill
