#pragma once

#include "batchmill/loader.h"
#include "plan/token_rule.h"

namespace batchmill {

/// Throws for values, and combinations of them, that no loader over `dataset` can use.
void check_options(const Dataset& dataset, const LoaderOptions& options);

/// Nothing unless the batches are cut by tokens.
std::optional<TokenRule> token_rule(const LoaderOptions& options);

struct Ranks {
  int rank = 0;
  int world_size = 1;
};

/// From the options, else from the environment, with one notice.
Ranks find_ranks(const LoaderOptions& options);

}  // namespace batchmill
