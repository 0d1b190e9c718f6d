#pragma once

#include "batchmill/loader.h"
#include "engine/position.h"

namespace batchmill {

/// Identifies the data and the options that decide the batches, but no path, budget or rank. It
/// reads a few rows. Saved states hold it, so what it computes must never change.
Fingerprint fingerprint_of(const Dataset& dataset, const LoaderOptions& options);

/// The value of a fingerprint's entry for a block table.
std::string digest_of(const Blocks& blocks);

}  // namespace batchmill
