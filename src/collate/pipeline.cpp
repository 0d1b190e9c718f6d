#include "collate/pipeline.h"

#include <algorithm>

namespace batchmill {

Array Picked::offsets(Allocator& memory) const {
  Array array = memory.array(DType::Int64, {size() + 1});
  const auto offsets = array.values<int64_t>();
  offsets[0] = 0;
  for (int64_t i = 0; i < size(); ++i) offsets[i + 1] = offsets[i] + length(i);
  return array;
}

Rows rows_like(const Picked& input, const Field& field, Allocator& memory) {
  Buffer offsets = field.kind == Kind::Dense ? nullptr : input.offsets(memory).data;
  Rows out = Rows::allocate(field, input.size(), std::move(offsets), memory);
  const int64_t width = item_size(out.index_dtype);
  for (int64_t i = 0; field.kind == Kind::Sparse && i < input.size(); ++i) {
    std::copy_n(input.rows->indices.get() + input.rows->offsets()[input.slots[i]] * width,
                input.length(i) * width, out.indices.get() + out.offsets()[i] * width);
  }
  for (int64_t i = 0; is_matrix(field) && i < input.size(); ++i) {
    std::copy_n(input.rows->sizes() + 2 * input.slots[i], 2, out.sizes() + 2 * i);
  }
  return out;
}

}  // namespace batchmill
