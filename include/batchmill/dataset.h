#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "batchmill/batch.h"
#include "batchmill/schema.h"

namespace batchmill {

struct Table;

/// Named columns of equal length. A dataset is immutable, cheap to copy and safe to share between
/// threads. Views read nothing until their rows are asked for.
class Dataset {
 public:
  /// For batchmill's own use; programs start from `open` or `from_arrays`.
  explicit Dataset(Table table);
  const Table& table() const { return *table_; }

  std::int64_t size() const;
  const Schema& schema() const { return *schema_; }

  /// Reads rows in the order given, with repeats; a negative number counts from the end. Ragged
  /// fields are not padded.
  Batch read(std::span<const std::int64_t> rows, SparseOutput sparse = SparseOutput::Dense) const;

  /// A view of some fields. A group's name selects all the fields below it.
  Dataset select(const std::vector<std::string>& fields) const;

  /// A view of some rows, numbered as for `read`.
  Dataset take(std::vector<std::int64_t> rows) const;

  /// A view of the rows from `begin` up to but not including `end`.
  Dataset slice(std::int64_t begin, std::int64_t end) const;

  /// A view with each (old, new) pair of names changed. A group's name moves all the fields below
  /// it, and the new name "" moves them to the top.
  Dataset rename(const std::vector<std::pair<std::string, std::string>>& names) const;

  /// A view in which each of these fields gains a first axis: its rows at these offsets from each
  /// row. Past the edge of a file or episode the edge row repeats, and the new field "<name>_mask"
  /// is false. Other fields stay as they are. Ragged bytes, such as JPEG frames, become binary
  /// strings. It warns if a view has pulled apart the rows of an episode.
  Dataset windows(
      const std::vector<std::pair<std::string, std::vector<std::int64_t>>>& offsets) const;

 private:
  std::shared_ptr<const Table> table_;
  std::shared_ptr<const Schema> schema_;
};

/// A dataset over arrays in memory, which are not copied and must not change while it is in use.
Dataset from_arrays(const std::vector<std::pair<std::string, Value>>& fields);

/// The rows of each dataset in turn. Categories are unified and dtypes promoted.
Dataset concat(const std::vector<Dataset>& datasets);

/// The fields of all the datasets, which must have equal lengths and distinct field names.
Dataset zip(const std::vector<Dataset>& datasets);

}  // namespace batchmill
