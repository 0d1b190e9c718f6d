#pragma once

#include <cstdint>
#include <functional>

#include "batchmill/batch.h"
#include "batchmill/transform.h"

namespace batchmill {

/// A transform of whole batches, by a function of your own. It comes after the transforms of
/// fields, and is no part of a saved state.
///
/// An epoch calls `function` on a thread of its own, for one batch at a time and in their order, a
/// few batches ahead of `Epoch::next`. What it throws is thrown there in place of that batch, which
/// counts as served. Destroying the epoch waits for the call that is under way.
TransformPtr map_batches(std::function<Batch(Batch)> function);

/// The same, with a seed for each batch that follows from the loader's seed and the batch's place.
/// So a resumed epoch gives the same seeds.
TransformPtr map_batches(std::function<Batch(Batch, std::uint64_t seed)> function);

}  // namespace batchmill
