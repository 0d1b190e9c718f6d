#pragma once

#include "codec/packed_row.h"
#include "core/rows.h"

/// A *record* is one row of one field as bytes that stand alone, at any alignment: a dense row as
/// it is, a sparse row packed, and any other behind its length. Rows are kept in this form wherever
/// they wait for their batch.
namespace batchmill::codec {

/// The room that `write_record` needs for a slot.
int64_t record_bound(const Field& field, const Rows& rows, int64_t slot);

/// Returns the bytes written.
int64_t write_record(const Field& field, const Rows& rows, int64_t slot, Unselected unselected,
                     RowPacker& packer, std::byte* out);

/// Room for the rows of these records, in their order. Sparse indices are 32 bits wide, as a batch
/// wants them.
Rows allocate_for_records(const Field& field, std::span<const std::byte* const> records,
                          Allocator& memory);

/// Room for sparse rows with these int64 offsets. Their indices are as wide as a CSR matrix's.
Rows allocate_unpacked(const Field& field, const Array& offsets, Allocator& memory);

/// Fills a slot that `allocate_for_records` made for this record. Returns the record's end.
const std::byte* read_record(const Field& field, const std::byte* record, const Rows& rows,
                             int64_t slot);

}  // namespace batchmill::codec
