#pragma once

#include "dataset/table.h"

/// Limits on the rows that a file claims and is too small to hold. Such a file is legal, since
/// unwritten rows cost nothing, so a part of it can be read; work on all of it is refused.
namespace batchmill {

/// Call it before memory is taken for each of `rows` rows of the table. Throws FormatError.
void require_plausible_at_once(const Table& table, int64_t rows);

/// Call it before a pass over all the rows of a column is planned. Throws FormatError.
void require_plausible_pass(const Column& column);

}  // namespace batchmill
