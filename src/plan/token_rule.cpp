#include "plan/token_rule.h"

#include <algorithm>

namespace batchmill {

TokenRule::TokenRule(const TokenBudget& budget) : options(budget) { check(); }

TokenRule::TokenRule(const Pack& pack)
    : options{.tokens = pack.tokens,
              .field = pack.field,
              .max_rows = pack.max_rows,
              .max_length = pack.max_length,
              .overlong = pack.overlong,
              .labels = pack.labels,
              .section_rows = pack.section_rows,
              .jitter = pack.jitter},
      packs(true),
      position_start(pack.position_start),
      fixed(pack.fixed),
      seq_idx(pack.seq_idx) {
  check();
}

int64_t TokenRule::longest() const {
  return std::min(options.max_length.value_or(options.tokens),
                  options.tokens - options.tokens % options.length_multiple);
}

void TokenRule::check() const {
  const auto require = [&](std::string_view what, int64_t value, int64_t most) {
    if (value < 1 || value > most) {
      fail<ValueError>("{}: expected {} from 1 to {}, found {}", name(), what, most, value);
    }
  };
  // The offsets of a packed batch are int32.
  require("tokens", options.tokens, packs ? INT32_MAX : int64_t{1} << 40);
  require("max_rows", most_rows(), INT64_MAX);
  require("max_length", options.max_length.value_or(1), INT64_MAX);
  require("section_rows", options.section_rows, INT64_MAX);
  require("length_multiple", options.length_multiple, options.tokens);
  require("row_multiple", options.row_multiple, most_rows());
  if (position_start < 0 || position_start > INT32_MAX) {
    fail<ValueError>("{}: expected position_start from 0 to {}, found {}", name(), INT32_MAX,
                     position_start);
  }
  if (options.jitter && !(*options.jitter >= 0 && *options.jitter <= 1)) {
    fail<ValueError>("{}: expected jitter from 0 to 1, found {}", name(), *options.jitter);
  }
}

}  // namespace batchmill
