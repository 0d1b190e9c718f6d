#pragma once

#include <functional>
#include <string>
#include <vector>

#include "arrow/stretch.h"
#include "core/column.h"

namespace batchmill::arrow {

/// One leaf of a record batch: a column over its buffers, or else why there is none.
struct DecodedField {
  std::string name;
  ColumnPtr column;
  std::string problem;
  /// For a binary column: looks whether all its values are UTF-8.
  std::function<bool()> is_text;
  /// For times: what they count, as NumPy spells it.
  std::string time_unit;
};

using FieldFilter = std::function<bool(const std::string&)>;

/// The leaves of a record batch, with the members of structs named "a/b". They depend on its type
/// alone. Those that are not `wanted` have neither a column nor a problem. In int64 leaves that
/// `hold_codes`, a null is -1.
std::vector<DecodedField> decode(const Stretch& batch, const FieldFilter& wanted,
                                 const FieldFilter& hold_codes = {});

}  // namespace batchmill::arrow
