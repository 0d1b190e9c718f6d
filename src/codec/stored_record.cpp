#include "codec/stored_record.h"

#include <algorithm>
#include <cstring>

#include "codec/packed_layout.h"
#include "codec/packed_row.h"

namespace batchmill::codec {
namespace {

using namespace packed;
using Bytes = std::span<const std::byte>;

void require(bool holds) {
  if (!holds) fail<Damage>("a record does not suit its row");
}

// Adding one makes an ignored index the least of all, so one maximum checks both kinds.
BATCHMILL_CLONED uint32_t columns_needed(const uint32_t* indices, int64_t count) {
  uint32_t most = 0;
  for (int64_t i = 0; i < count; ++i) most = std::max(most, indices[i] + 1);
  return most;
}

BATCHMILL_CLONED void narrow(const uint32_t* __restrict indices, int64_t count,
                             uint16_t* __restrict out) {
  for (int64_t i = 0; i < count; ++i) out[i] = static_cast<uint16_t>(indices[i]);
}

void restore_sparse(const Field& field, Bytes record, const Rows& rows, int64_t slot,
                    WorkBuffer& work) {
  require_packed_row(record, rows.dtype);
  const int64_t count = packed_count(record.data());
  const int64_t left_out = rows.length(slot) - count;
  require(left_out >= 0);
  const int64_t index_bytes = item_size(rows.index_dtype);
  std::byte* const indices = rows.indices.get() + rows.offsets()[slot] * index_bytes;
  const bool is_narrow = rows.index_dtype == DType::UInt16;
  auto* const wide = reinterpret_cast<uint32_t*>(is_narrow ? work.take(4 * count).data() : indices);
  unpack_row(record.data(), rows.dtype, rows.at(slot), wide);
  require(columns_needed(wide, count) <= field.shape[0]);
  if (is_narrow) narrow(wide, count, reinterpret_cast<uint16_t*>(indices));
  std::fill_n(indices + count * index_bytes, left_out * index_bytes, std::byte{0xff});
  std::fill_n(rows.at(slot) + count * rows.stride(), left_out * rows.stride(), std::byte{0});
}

void restore_dense(const Field& field, Bytes record, const Rows& rows, int64_t slot) {
  require(std::ssize(record) == rows.stride());
  for (int64_t i = 0; field.categories && i < rows.width; ++i) {
    const auto code = load<int64_t>(record.data(), i);
    require(code >= -1 && code < std::ssize(*field.categories));
  }
  if (record.data() != rows.at(slot)) std::ranges::copy(record, rows.at(slot));
}

// Removes a number from the front.
template <class T>
T take(Bytes& bytes) {
  require(bytes.size() >= sizeof(T));
  return load<T>(std::exchange(bytes, bytes.subspan(sizeof(T))).data());
}

void require_framed(Bytes bytes, int64_t strings) {
  for (int64_t i = 0; i < strings; ++i) {
    const auto size = take<std::int32_t>(bytes);
    require(size >= 0 && size <= std::ssize(bytes));
    bytes = bytes.subspan(size);
  }
  require(bytes.empty());
}

void restore_string(const Field& field, Bytes record, const Rows& rows, int64_t slot) {
  const auto length = take<int64_t>(record);
  const auto size = take<int64_t>(record);
  require(length == std::ssize(record) && length <= rows.length(slot));
  require(size == length || (size == Rows::kMissing && length == 0));
  if (!field.shape.empty()) require_framed(record, product(field.shape));
  std::ranges::copy(record, rows.at(slot));
  rows.sizes()[slot] = size;
}

void restore_ragged(Bytes record, const Rows& rows, int64_t slot) {
  const auto length = take<int64_t>(record);
  require(length == rows.length(slot) && std::ssize(record) == length * rows.stride());
  std::ranges::copy(record, rows.at(slot));
}

}  // namespace

void restore_record(const Field& field, Bytes record, const Rows& rows, int64_t slot,
                    WorkBuffer& work) {
  switch (field.kind) {
    case Kind::Dense:
      return restore_dense(field, record, rows, slot);
    case Kind::Sparse:
      return restore_sparse(field, record, rows, slot, work);
    case Kind::Ragged:
      return restore_ragged(record, rows, slot);
    case Kind::String:
      return restore_string(field, record, rows, slot);
  }
}

}  // namespace batchmill::codec
