#pragma once

#include <vector>

#include "dataset/concat_column.h"

namespace batchmill {

inline bool is_text(const Label& label) { return std::holds_alternative<std::string>(label); }

/// Gives `field` the categories of all parts, in the order first met, and each part the map to
/// them. A number is one category whatever type each part stores it in. Throws ValueError if some
/// are text and some numbers.
void unify_categories(Field& field, std::vector<ConcatPart>& parts);

}  // namespace batchmill
