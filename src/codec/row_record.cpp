#include "codec/row_record.h"

#include <algorithm>
#include <cstring>

namespace batchmill::codec {
namespace {

// The numbers that a slot has in `Rows::sizes`.
int64_t size_count(const Field& field) {
  return field.kind == Kind::String ? 1 : is_matrix(field) ? 2 : 0;
}

// A ragged row or string starts with its length and those numbers.
int64_t header_bytes(const Field& field) { return 8 * (1 + size_count(field)); }

// A string may be shorter than the room that it was given.
int64_t used_length(const Field& field, const Rows& rows, int64_t slot) {
  return field.kind == Kind::String ? std::max<int64_t>(0, rows.sizes()[slot]) : rows.length(slot);
}

int64_t length_of(const Field& field, const std::byte* record) {
  if (field.kind == Kind::Sparse) return packed_count(record);
  int64_t length = 0;
  std::memcpy(&length, record, sizeof length);
  return length;
}

}  // namespace

int64_t record_bound(const Field& field, const Rows& rows, int64_t slot) {
  if (field.kind == Kind::Dense) return rows.stride();
  if (field.kind == Kind::Sparse) {
    return packed_bound(rows.length(slot), rows.dtype, rows.index_dtype);
  }
  return header_bytes(field) + used_length(field, rows, slot) * rows.stride();
}

int64_t write_record(const Field& field, const Rows& rows, int64_t slot, Unselected unselected,
                     RowPacker& packer, std::byte* out) {
  if (field.kind == Kind::Sparse) {
    const std::byte* indices =
        rows.indices.get() + rows.offsets()[slot] * item_size(rows.index_dtype);
    return packer.pack({rows.length(slot), rows.at(slot), rows.dtype, indices, rows.index_dtype},
                       unselected, out);
  }
  if (field.kind == Kind::Dense) return std::copy_n(rows.at(slot), rows.stride(), out) - out;
  const int64_t length = used_length(field, rows, slot);
  std::memcpy(out, &length, 8);
  if (const int64_t sizes = size_count(field)) {
    std::memcpy(out + 8, rows.sizes() + sizes * slot, 8 * sizes);
  }
  return std::copy_n(rows.at(slot), length * rows.stride(), out + header_bytes(field)) - out;
}

Rows allocate_for_records(const Field& field, std::span<const std::byte* const> records,
                          Allocator& memory) {
  const int64_t count = std::ssize(records);
  if (field.kind == Kind::Dense) return Rows::allocate(field, count, nullptr, memory);
  const Array offsets = memory.array(DType::Int64, {count + 1});
  int64_t* offset = offsets.values<int64_t>().data();
  offset[0] = 0;
  for (int64_t i = 0; i < count; ++i) offset[i + 1] = offset[i] + length_of(field, records[i]);
  if (field.kind != Kind::Sparse) return Rows::allocate(field, count, offsets.data, memory);
  return allocate_unpacked(field, offsets, memory);
}

Rows allocate_unpacked(const Field& field, const Array& offsets, Allocator& memory) {
  const Shape entries{offsets.values<int64_t>().back()};
  return {.count = offsets.size() - 1,
          .dtype = field.dtype,
          .values = memory.array(field.dtype, entries).data,
          .offsets_data = offsets.data,
          .indices = memory.array(DType::UInt32, entries).data};
}

const std::byte* read_record(const Field& field, const std::byte* record, const Rows& rows,
                             int64_t slot) {
  if (field.kind == Kind::Sparse) {
    auto* const indices = reinterpret_cast<std::uint32_t*>(rows.indices.get());
    unpack_row(record, rows.dtype, rows.at(slot), indices + rows.offsets()[slot]);
    return record + packed_bytes(record, rows.dtype);
  }
  int64_t bytes = rows.stride();
  if (field.kind != Kind::Dense) {
    if (const int64_t sizes = size_count(field)) {
      std::memcpy(rows.sizes() + sizes * slot, record + 8, 8 * sizes);
    }
    record += header_bytes(field);
    bytes *= rows.length(slot);
  }
  std::copy_n(record, bytes, rows.at(slot));
  return record + bytes;
}

}  // namespace batchmill::codec
