#pragma once

#include <string>
#include <vector>

#include "core/column.h"

/// What holds for a whole column and not for one record batch: its categories, and their order.
namespace batchmill::arrow {

/// One field of each record batch in turn. Ordered dictionaries stay ordered if they leave only one
/// order for all their categories; otherwise it warns.
ColumnPtr join_batches(const std::string& name, const std::vector<ColumnPtr>& batches);

/// Names the int64 values of a Hugging Face `ClassLabel`, and changes none. One a row makes a
/// categorical. In lists, or beside values that have no name, the names are an enum's.
ColumnPtr with_class_names(const ColumnPtr& column, const std::vector<std::string>& names);

}  // namespace batchmill::arrow
