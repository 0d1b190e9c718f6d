#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "batchmill/schema.h"

namespace batchmill {

enum class ShareUnit : std::uint8_t {
  Rows,
  /// The lengths of the field that a TokenBudget or Pack counts, else of "input_ids" or the only
  /// ragged field.
  Tokens,
};

/// A mixture: each label of `field` gets its share of an epoch, which has as many rows or tokens as
/// the dataset. A label's rows are used up before any comes again, across epochs too.
struct Shares {
  std::string field;
  /// Only their ratios count. A label that is left out, or has 0, is never served.
  std::map<Label, double> shares;
  ShareUnit unit = ShareUnit::Rows;
};

}  // namespace batchmill
