#pragma once

#include "cache/folder.h"
#include "dataset/table.h"

namespace batchmill::cache {

/// The same table, once the lengths of its lists and strings that take a pass over their values
/// have been learned on `threads` threads. They are taken from `folder` or kept there, unless it is
/// null.
Table with_lengths_learned(Table table, const CacheFolderPtr& folder, int threads);

}  // namespace batchmill::cache
