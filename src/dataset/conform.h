#pragma once

#include "batchmill/annotations.h"
#include "core/column.h"

/// Columns brought to the types of another dataset's fields.
namespace batchmill {

/// `column` with the dtype and categories of `like`. Its genes must be those of `like` already.
/// Labels are read now, if that is needed to tell whether any is unseen. Throws ValueError.
ColumnPtr conformed(ColumnPtr column, const Field& like, UnseenLabel unseen);

/// The same numbers as another type. Floats are rounded; any other value that the type cannot hold
/// is an error when it is read.
ColumnPtr retyped_column(ColumnPtr column, DType dtype);

}  // namespace batchmill
