#pragma once

// Parquet, through a host's reader. The host decodes one leaf column of one row group at a time, in
// parts of about a MiB, and hands each over as an Arrow record batch. The rest is here:
// parquet.cpp chooses the fields, and parquet_column.cpp reads them.

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "arrow/abi.h"
#include "formats/format.h"

namespace batchmill::arrow {

/// Many threads may use it at once. Its calls throw Damage for what is wrong with the file.
class ParquetFile {
 public:
  struct Leaf {
    /// About what it takes in each row group: decoded, and in the file.
    std::vector<int64_t> decoded_bytes;
    std::vector<int64_t> stored_bytes;
    /// Why its metadata rules it out as a field; empty if nothing does.
    std::string problem;
  };
  /// Fills both with the next record batch, or returns false at the end.
  using Parts = std::function<bool(ArrowSchema*, ArrowArray*)>;

  virtual ~ParquetFile() = default;

  /// The type of a record batch of all columns. Leaves are numbered as `decode` lists them.
  virtual void schema(ArrowSchema* out) const = 0;
  virtual std::vector<int64_t> group_rows() const = 0;
  virtual Leaf leaf(size_t number) const = 0;

  /// Record batches of that leaf alone, of `rows` rows each.
  virtual Parts read(size_t leaf, int64_t group, int64_t rows) const = 0;
};

using ParquetPtr = std::shared_ptr<const ParquetFile>;

/// For a host to pass to `add_format`.
Format parquet_format(const std::function<ParquetPtr(const SourcePtr&)>& open);

/// What the columns of one file share.
struct RowGroups {
  SourcePtr source;
  ParquetPtr file;
  /// Where each starts, and where the last one ends.
  std::vector<int64_t> starts;
};

ColumnPtr parquet_column(std::shared_ptr<const RowGroups> groups, size_t leaf,
                         ParquetFile::Leaf sizes, Field field, std::string origin);

}  // namespace batchmill::arrow
