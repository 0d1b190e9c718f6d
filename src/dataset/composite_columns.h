#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/column.h"
#include "dataset/offsets.h"
#include "dataset/provenance.h"

/// Columns that are made of dense ones, wherever those are stored.
namespace batchmill {

using Names = std::shared_ptr<const std::vector<std::string>>;

/// CSR rows, `width` wide. Indices are checked as they are read. With a `block_unit`, blocks start
/// behind its multiples of elements, and a row that crosses one is known to cost little more.
ColumnPtr sparse_column(std::string origin, ColumnPtr data, ColumnPtr indices, OffsetsPtr offsets,
                        int64_t width, int64_t block_unit = 0);

/// Row i is the rows of `values` between offsets i and i + 1.
ColumnPtr ragged_column(ColumnPtr values, OffsetsPtr offsets);

/// Codes of any integer type, which are checked as they are read. -1 means missing.
ColumnPtr categorical_column(ColumnPtr codes, std::vector<Label> categories, bool ordered = false);

/// The same rows under another description, which may differ only in names, labels and axes of
/// size 1.
ColumnPtr described_column(ColumnPtr column, Field field, GeneTable genes = {});

/// The column under any such descriptions.
const Column& undescribed(const Column& column);

}  // namespace batchmill
