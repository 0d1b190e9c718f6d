#include "core/rows.h"

#include <algorithm>

#include "core/dtype.h"

namespace batchmill {
namespace {

// Narrow indices let a third more float32 rows into a window.
DType index_dtype_of(const Field& field) {
  return field.shape[0] < std::numeric_limits<std::uint16_t>::max() ? DType::UInt16 : DType::UInt32;
}

}  // namespace

std::vector<Run> runs_of(std::span<const int64_t> rows) {
  std::vector<Run> runs;
  for (int64_t slot = 0; slot < std::ssize(rows); ++slot) {
    if (!runs.empty() && runs.back().row + runs.back().count == rows[slot]) {
      ++runs.back().count;
    } else {
      runs.push_back({rows[slot], 1, slot});
    }
  }
  return runs;
}

int64_t rows_in(std::span<const Run> runs) {
  int64_t rows = 0;
  for (const Run& run : runs) rows += run.count;
  return rows;
}

std::vector<std::vector<Run>> split_runs(std::span<const Run> runs, int64_t rows) {
  std::vector<std::vector<Run>> groups;
  int64_t done = 0;
  const auto room = [&](int64_t /*row*/) { return rows - done % rows; };
  for_each_piece(runs, room, [&](Run piece) {
    if (done % rows == 0) groups.emplace_back();
    groups.back().push_back(piece);
    done += piece.count;
  });
  return groups;
}

int64_t width_of(const Field& field) {
  if (field.kind == Kind::Dense) return product(field.shape);
  int64_t width = 1;
  if (field.kind == Kind::Ragged) {
    for (const int64_t size : field.shape) width *= size == kRaggedAxis ? 1 : size;
  }
  return width;
}

int64_t decoded_bytes(const Field& field, int64_t rows, int64_t elements) {
  const int64_t stride = width_of(field) * item_size(field.dtype);
  if (field.kind == Kind::Dense) return product(Shape{rows, stride});
  const int64_t index = field.kind == Kind::Sparse ? item_size(index_dtype_of(field)) : 0;
  const int64_t sizes = field.kind == Kind::String ? 8 : is_matrix(field) ? 16 : 0;
  return product(Shape{elements, stride + index}) + rows * (8 + sizes);
}

Rows Rows::allocate(const Field& field, int64_t count, Buffer offsets, Allocator& memory) {
  Rows rows;
  rows.count = count;
  rows.dtype = field.dtype;
  rows.width = width_of(field);
  rows.offsets_data = std::move(offsets);
  const int64_t elements = field.kind == Kind::Dense ? count : rows.offsets()[count];
  rows.values = memory.array(field.dtype, {elements, rows.width}).data;
  if (field.kind == Kind::Sparse) {
    rows.index_dtype = index_dtype_of(field);
    rows.indices = memory.array(rows.index_dtype, {elements}).data;
  }
  if (field.kind == Kind::String) {
    rows.sizes_data = memory.array(DType::Int64, {count}).data;
    for (int64_t slot = 0; slot < count; ++slot) rows.sizes()[slot] = rows.length(slot);
  }
  if (is_matrix(field)) rows.sizes_data = memory.array(DType::Int64, {count, 2}).data;
  return rows;
}

Target Target::borrowing(std::byte* items, DType dtype) {
  return {.rows = {.dtype = dtype, .values = Buffer(Buffer(), items)}};
}

Target Target::for_shapes(int64_t count) {
  return {.rows = {.sizes_data = heap().array(DType::Int64, {count, 2}).data}};
}

Target Target::for_elements() const {
  return {.rows = {.dtype = rows.dtype, .width = rows.width, .values = rows.values},
          .nesting = nesting};
}

Target Target::diverted_to(ItemSink taker, int64_t width) const {
  return {.rows = {.width = width}, .sink = std::move(taker), .nesting = nesting};
}

void Target::put(int64_t first_item, const std::byte* items, DType dtype, int64_t count) const {
  if (sink) return sink(first_item, items, dtype, count);
  check_exact(items, dtype, rows.dtype, count);
  convert(items, dtype, rows.values.get() + first_item * item_size(rows.dtype), rows.dtype, count);
}

}  // namespace batchmill
