#include "collate/gather.h"

#include <algorithm>
#include <cstring>

#include "core/string_slots.h"

namespace batchmill {

Shape batch_shape(int64_t rows, const Shape& row_shape) {
  Shape shape{rows};
  shape.insert(shape.end(), row_shape.begin(), row_shape.end());
  return shape;
}

Array gather_dense(const Field& field, const Picked& picked, Allocator& memory) {
  if (picked.is_own) {
    return {field.dtype, batch_shape(picked.size(), field.shape), picked.rows->values};
  }
  Array array = memory.array(field.dtype, batch_shape(picked.size(), field.shape));
  const std::byte* in = picked.rows->values.get();
  const auto copy_all = [&](auto stride) {
    std::byte* out = array.data.get();
    for (const int64_t slot : picked.slots) {
      std::memcpy(out, in + slot * stride, stride);
      out += stride;
    }
  };
  const int64_t stride = picked.rows->stride();
  if (stride == 4) {
    copy_all(std::integral_constant<size_t, 4>{});
  } else if (stride == 8) {
    copy_all(std::integral_constant<size_t, 8>{});
  } else if (stride > 0) {
    copy_all(stride);
  }
  return array;
}

Ragged gather_ragged(const Field& field, const Picked& picked, Allocator& memory) {
  Array offsets = picked.offsets(memory);
  Shape shape = field.shape;
  if (is_matrix(field)) shape.erase(shape.begin());
  shape[0] = offsets.values<int64_t>().back();
  Array values = memory.array(field.dtype, std::move(shape));
  std::byte* out = values.data.get();
  const int64_t stride = picked.rows->stride();
  for (int64_t i = 0; i < picked.size(); ++i) {
    out = std::copy_n(picked.at(i), picked.length(i) * stride, out);
  }
  Ragged ragged{std::move(values), std::move(offsets)};
  if (is_matrix(field)) {
    int64_t* shapes = ragged.shapes.emplace(memory.array(DType::Int64, {picked.size(), 2}))
                          .values<int64_t>()
                          .data();
    for (const int64_t slot : picked.slots) {
      shapes = std::copy_n(picked.rows->sizes() + 2 * slot, 2, shapes);
    }
  }
  return ragged;
}

Strings gather_strings(const Field& field, const Picked& picked, Allocator& memory) {
  const int64_t* sizes = picked.rows->sizes();
  int64_t most = 0;
  for (const int64_t slot : picked.slots) most += std::max<int64_t>(0, sizes[slot]);
  Strings strings;
  strings.shape = batch_shape(picked.size(), field.shape);
  strings.bytes = memory.array(DType::UInt8, {most});
  strings.offsets = memory.array(DType::Int64, {product(strings.shape) + 1});
  char* bytes = reinterpret_cast<char*>(strings.bytes.data.get());
  int64_t* offset = strings.offsets.values<int64_t>().data();
  *offset = 0;
  for (const int64_t slot : picked.slots) {
    visit_strings(field, *picked.rows, slot, [&](std::string_view text) {
      offset[1] = std::ranges::copy(text, bytes + *offset).out - bytes;
      ++offset;
    });
  }
  strings.bytes.shape = {*offset};
  const auto is_missing = [&](int64_t slot) { return sizes[slot] == Rows::kMissing; };
  if (std::ranges::any_of(picked.slots, is_missing)) {
    strings.missing = memory.array(DType::Bool, {picked.size()});
    std::ranges::transform(picked.slots, strings.missing->values<bool>().begin(), is_missing);
  }
  return strings;
}

}  // namespace batchmill
