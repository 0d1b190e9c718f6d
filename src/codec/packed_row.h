#pragma once

#include <span>
#include <vector>

#include "core/base.h"

/// A lossless form of one sparse row, of about two bytes a stored value.
///
/// Genes rise in small steps and counts are small, so a step and a value each take a byte. Floats
/// with few distinct values in a row take a byte too, through a palette. The rare step or value
/// that a byte cannot hold is an *exception*, and is stored whole behind the bytes. Where that does
/// not pay, the indices or the values stay plain. Entries keep their order and all their bits.
namespace batchmill::codec {

/// The entries of a sparse row. `indices` are uint16 or uint32.
struct SparseRow {
  int64_t count = 0;
  const std::byte* values = nullptr;
  DType dtype = DType::Float32;
  const std::byte* indices = nullptr;
  DType index_dtype = DType::UInt32;
};

/// The room that `RowPacker::pack` needs for such a row.
int64_t packed_bound(int64_t count, DType dtype, DType index_dtype);

/// What becomes of the entries whose index is `kIgnored`: the genes that were not selected.
enum class Unselected : std::uint8_t {
  Drop,
  /// For a row that will be added up. One entry takes their sum, where no total changes by a bit,
  /// which holds for counts. In other rows they stay.
  Sum,
  Keep,
};

/// One thread's work area for packing.
class RowPacker {
 public:
  /// Returns the bytes written.
  int64_t pack(SparseRow row, Unselected unselected, std::byte* out);

 private:
  SparseRow without_unselected(const SparseRow& row, Unselected unselected);

  std::vector<std::byte> kept_values_;
  std::vector<std::byte> kept_indices_;
};

/// The entries in a packed row, and its size.
int64_t packed_count(const std::byte* packed);
int64_t packed_bytes(const std::byte* packed, DType dtype);

/// For bytes from outside this process: throws Damage unless they are one packed row, on which the
/// functions here then stay in bounds. Its indices can still be any numbers.
void require_packed_row(std::span<const std::byte> bytes, DType dtype);

/// Writes `packed_count` values and indices.
void unpack_row(const std::byte* packed, DType dtype, std::byte* values, std::uint32_t* indices);

}  // namespace batchmill::codec
