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

struct Ranks {
  int rank = 0;
  int world_size = 1;
  /// If not, the ranks give an epoch's length, which is equal on all, but not this rank's rows.
  bool is_rank_known = true;
};

/// From the options, else from the environment, with one notice.
Ranks find_ranks(const LoaderOptions& options);

/// Call these only before rows are served: until then a process group may still be set up.
void require_known(const Ranks& ranks);
/// Warns if the environment shows other tasks, which would all read the same rows.
void warn_of_unshared_tasks(const LoaderOptions& options);

}  // namespace batchmill
