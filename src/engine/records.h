#pragma once

#include <span>
#include <vector>

#include "codec/row_record.h"
#include "collate/collator.h"

namespace batchmill {

/// Decoded rows of one of a Collator's columns.
struct DecodedColumn {
  size_t column;
  Rows rows;
};

/// Writes a row of several columns as their records, one after the other. One thread uses it.
class RecordWriter {
 public:
  RecordWriter(const Collator& collator, std::span<const DecodedColumn> columns);

  /// Calls `allocate` with the size, and returns what that gave, filled unless it is null.
  std::byte* write(int64_t slot, const std::function<std::byte*(int64_t)>& allocate);

 private:
  int64_t write_at(int64_t slot, std::byte* out);

  const Collator& collator_;
  std::span<const DecodedColumn> columns_;
  /// Whether a row's size is known only once it is written.
  bool packs_ = false;
  codec::RowPacker packer_;
  WorkBuffer draft_;
};

/// The rows of these records, in their order. It moves each pointer on to the next column's record.
Rows unpack_column(const Field& field, std::span<const std::byte*> records,
                   const BatchContext& context);

/// The most that those rows take.
int64_t unpacked_bytes(const Field& field, int64_t rows, int64_t elements);

/// The mean size of a record of a column, which has `mean_bytes` a row when it is decoded. For a
/// sparse column it reads a sample, which depends on nothing but the number of rows.
double mean_record_bytes(const Collator& collator, size_t column, double mean_bytes, int threads);

}  // namespace batchmill
