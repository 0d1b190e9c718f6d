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
};

/// The leaves of a record batch, with the members of structs named "a/b". They depend on its type
/// alone. Those that are not `wanted` have neither a column nor a problem.
std::vector<DecodedField> decode(const Stretch& batch,
                                 const std::function<bool(const std::string&)>& wanted);

}  // namespace batchmill::arrow
