#pragma once

#include "batchmill/loader.h"
#include "plan/token_rule.h"

namespace batchmill {

/// Throws for values, and combinations of them, that no loader over `dataset` can use.
void check_options(const Dataset& dataset, const LoaderOptions& options);

/// Nothing unless the batches are cut by tokens.
std::optional<TokenRule> token_rule(const LoaderOptions& options);

/// The ragged field whose tokens a mixture counts if there is no such rule. Nothing if the rows are
/// equally long. Throws ValueError if the shares are of tokens and the field is in doubt.
std::optional<std::string> token_field(const Schema& schema, const Shares& shares);

}  // namespace batchmill
