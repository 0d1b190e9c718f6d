#pragma once

#include "containers/hdf5/type.h"
#include "core/column.h"

namespace batchmill::hdf5 {

/// Strings without their padding, from a column whose last axis is the bytes of each.
ColumnPtr fixed_strings(const ColumnPtr& bytes, Type type);

}  // namespace batchmill::hdf5
