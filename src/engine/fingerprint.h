#pragma once

#include "batchmill/loader.h"
#include "engine/position.h"
#include "engine/token_survey.h"

namespace batchmill {

/// Identifies the data and the options that decide the batches, but no path, budget or rank. It
/// reads a few rows. Saved states hold it, so what it computes must never change.
Fingerprint fingerprint_of(const Dataset& dataset, const LoaderOptions& options);

/// Adds the options of token batches, and the lengths that they are cut by.
void add_token_batching(const TokenSurvey& survey, Fingerprint& print);

/// The value of a fingerprint's entry for a block table.
std::string digest_of(const Blocks& blocks);

}  // namespace batchmill
