#pragma once

#include <functional>

#include "formats/cells/entries.h"
#include "formats/deferred/table_summary.h"

namespace batchmill::deferred {

/// The file behind a deferred table.
struct Backing {
  /// What messages call it.
  std::string name;
  SourcePtr source;
  /// Called once, when a field is first needed.
  std::function<cells::Entries()> list;
  /// Keeps the rows' lengths and the blocks. It may be null.
  cache::CacheFolderPtr folder;
  /// Whether a field is closed again after each read, to save its memory.
  bool closes = false;
};

/// The table that was summarized, with the same rows, blocks and identities.
Table deferred_table(TableSummary summary, Backing backing);

/// The same for a file that is open already, with the entries that gave `opened`.
Table deferred_table(TableSummary summary, Backing backing, cells::Entries entries,
                     const Table& opened);

}  // namespace batchmill::deferred
