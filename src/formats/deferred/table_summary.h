#pragma once

// This folder lets thousands of single-cell files be one dataset, at little time and memory each.
//
// A *summary* is all that a file's table tells without being read: fields, rows, layouts. A
// *deferred* table (deferred_table.h) answers from its summary, and opens its file only to read
// rows. file_opener.h decides which files are deferred, and keeps summaries in the disk cache.

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cache/folder.h"
#include "dataset/composite_columns.h"
#include "dataset/table.h"

namespace batchmill::deferred {

struct ColumnSummary {
  std::string name;
  Field field;
  std::string origin;
  Layout layout;
  Identity identity;
};

struct TableSummary {
  /// The name of its file's format.
  std::string format;
  int64_t rows = 0;
  std::vector<ColumnSummary> columns;
  std::vector<std::string> left_out;
};

/// Unset if a summary could not stand in for this table.
std::optional<TableSummary> summarize(const Table& table, std::string format);

/// What `batchmill cache list` calls all the facts of this folder.
inline constexpr std::string_view kFactLabel = "(what was learned about files)";

/// Summaries as facts of the disk cache. Each list of genes is a fact of its own, which all files
/// with those genes refer to. It is safe to share.
class SummaryStore {
 public:
  explicit SummaryStore(cache::CacheFolderPtr folder) : folder_(std::move(folder)) {}

  /// These two give nothing if it was never stored, is damaged, or its file has changed.
  std::optional<TableSummary> load(const Identity& key);
  std::optional<std::string> load_format(const Identity& key);

  void store(const Identity& key, TableSummary summary);

 private:
  class Transcript;

  /// Throws Damage.
  Names load_names(uint64_t digest);
  uint64_t store_names(const Names& names);

  cache::CacheFolderPtr folder_;
  Mutex mutex_;
  std::map<uint64_t, Names> names_;
  std::map<Names, uint64_t> digests_;
};

}  // namespace batchmill::deferred
