#pragma once

#include <vector>

#include "core/labels.h"
#include "dataset/concat_column.h"

namespace batchmill {

inline bool is_text(const Label& label) { return std::holds_alternative<std::string>(label); }

/// A categorical column in memory, of labels that have been read.
ColumnPtr coded_column(Coded coded, const std::string& origin);

/// Gives `field` the categories of all parts, in the order first met, and each part the map to
/// them. A number is one category whatever type each part stores it in. Throws ValueError if some
/// are text and some numbers.
void unify_categories(Field& field, std::vector<ConcatPart>& parts);

/// The place of each of `labels` among the `known` ones, matched in the same way, or -1. Throws
/// ValueError, with these two names, if only one list is of text.
std::vector<std::int32_t> places_among(const std::vector<Label>& labels,
                                       const std::vector<Label>& known, std::string_view origin,
                                       std::string_view known_origin);

/// "2 of its labels, in 7 rows: 'a', 'b'", for the rows whose code has no place. Empty if all have.
std::string unplaced_text(const std::vector<int64_t>& codes, const std::vector<Label>& labels,
                          const std::vector<std::int32_t>& places);

}  // namespace batchmill
