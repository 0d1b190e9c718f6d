#pragma once

#include <optional>
#include <span>
#include <vector>

#include "dataset/table.h"

/// Fields whose rows have one shape within each file or episode, and another in the next.
namespace batchmill {

/// The shape of the ragged field that holds the rows of all these, if they differ and there is one:
/// rows of numbers may differ along their first two axes.
std::optional<Shape> ragged_shape_of(std::span<const Field* const> fields);

/// Makes each field ragged that has such a shape, so that the tables can be concatenated. A field
/// of `like` is made ragged only if it is ragged there.
void make_uneven_rows_ragged(std::vector<Table>& tables, const std::optional<Schema>& like);

/// The same only for bytes, such as padded JPEG frames, and for fields that are ragged in some.
void make_uneven_bytes_ragged(std::vector<Table>& tables);

/// Whether these made it ragged, so that the rows of one segment have one shape.
bool is_even_within_segments(const ColumnPtr& column);

}  // namespace batchmill
