#pragma once

#include "core/column.h"
#include "hdf5/type.h"

namespace batchmill::hdf5 {

/// Strings without their padding, from a column whose last axis is the bytes of each.
ColumnPtr fixed_strings(const ColumnPtr& bytes, Type type);

}  // namespace batchmill::hdf5
