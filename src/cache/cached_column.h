#pragma once

// This folder keeps decoded rows on disk, for later epochs, runs and other processes.
//
// An *entry* is one file with the rows of one column, in any state of completeness. It is named by
// the column's Identity, and holds a *record* (codec/row_record.h) for each row that it has, behind
// an index of their *places*. The *ledger* counts a folder's bytes, and carries the lock that
// writers take. Readers take none: they trust a record's checksum, and else go back to the source.
//
// Read on in cached_column.cpp (planning reads), entry.cpp (writing) and format.h (the bytes).

#include <string>

#include "cache/folder.h"
#include "codec/packed_row.h"
#include "core/column.h"

namespace batchmill::cache {

/// `column`, with its rows taken from the folder where they are there, and else put there by
/// finishing tasks of the nesting -1. A view shares the entry of the column below it. Null if its
/// identity is unknown.
ColumnPtr cached_column(const CacheFolderPtr& folder, const ColumnPtr& column,
                        codec::Unselected unselected);

/// The same for one who wants no rows: it leaves the slots of those in the folder as they are.
ColumnPtr filling_column(const CacheFolderPtr& folder, const ColumnPtr& column,
                         codec::Unselected unselected);

/// Whether the folder has all the rows of `column`, and the system seems to hold them in memory.
bool is_at_hand(const CacheFolderPtr& folder, const ColumnPtr& column,
                codec::Unselected unselected);

/// For people: why a column has no `cached_column`.
std::string uncached_text(const Column& column);

}  // namespace batchmill::cache
