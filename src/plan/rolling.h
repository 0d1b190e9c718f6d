#pragma once

#include <span>

#include "plan/sequence.h"

namespace batchmill {

/// Delays each row by a random part of about `span` rows, so that any short stretch of the result
/// draws on all the blocks of a span, while only half a span of rows is waiting. That holds to the
/// very end, for which some rows of the last span wait up to half a span longer. The stretches of
/// `sequence` between neighbouring `edges` are mixed each by itself, and what lies past the last
/// edge stays as it is. The first edge is 0.
///
/// The first rows would come mostly from the first few blocks. Shuffling a `lead` of each stretch
/// beforehand makes them draw evenly on all the blocks in it.
SequencePtr rolled(const SequencePtr& sequence, std::span<const int64_t> edges, int64_t span,
                   uint64_t key, int64_t lead = 0);

/// Any this many rows in a row of such a sequence come from all over their span. A span is the
/// square of this.
int64_t rolling_depth(int64_t span);

}  // namespace batchmill
