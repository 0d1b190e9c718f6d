#include "collate/gather.h"

#include <algorithm>
#include <cstring>

#include "core/string_slots.h"

namespace batchmill {
namespace {

Shape batch_shape(int64_t rows, const Shape& row_shape) {
  Shape shape{rows};
  shape.insert(shape.end(), row_shape.begin(), row_shape.end());
  return shape;
}

}  // namespace

Array gather_dense(const Field& field, const Picked& picked, const BatchContext& context) {
  if (picked.is_own) {
    return {field.dtype, batch_shape(picked.size(), field.shape), picked.rows->values};
  }
  Array array = context.memory.array(field.dtype, batch_shape(picked.size(), field.shape));
  const auto copy_all = [&](auto stride) {
    context.share(picked.size(), picked.size() * stride, [&](const Ranges& ranges) {
      for_each_in(ranges, [stride, in = picked.rows->values.get(), out = array.data.get(),
                           slots = picked.slots](int64_t i) {
        std::memcpy(out + i * stride, in + slots[i] * stride, stride);
      });
    });
  };
  const int64_t stride = picked.rows->stride();
  if (stride == 4) {
    copy_all(std::integral_constant<int64_t, 4>{});
  } else if (stride == 8) {
    copy_all(std::integral_constant<int64_t, 8>{});
  } else if (stride > 0) {
    copy_all(stride);
  }
  return array;
}

Ragged gather_ragged(const Field& field, const Picked& picked, const BatchContext& context) {
  // A pass with no step is a copy.
  const Rows rows =
      picked.is_own ? *picked.rows : Pass({Link{.result = field}}).apply(picked, context);
  Shape shape = field.shape;
  if (is_matrix(field)) shape.erase(shape.begin());
  shape[0] = rows.offsets()[rows.count];
  Ragged ragged{{field.dtype, shape, rows.values},
                {DType::Int64, {rows.count + 1}, rows.offsets_data}};
  if (is_matrix(field)) ragged.shapes = Array{DType::Int64, {rows.count, 2}, rows.sizes_data};
  return ragged;
}

Strings gather_strings(const Field& field, const Picked& picked, Allocator& memory) {
  const int64_t* sizes = picked.rows->sizes();
  int64_t most = 0;
  for (const int64_t slot : picked.slots) most += std::max<int64_t>(0, sizes[slot]);
  Strings strings{.binary = field.binary};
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
