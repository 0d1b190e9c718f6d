#include "collate/pad.h"

#include <algorithm>

#include "collate/gather.h"

namespace batchmill {

void add_padded(const Field& field, const Picked& picked, Allocator& memory, Batch& batch) {
  const Array lengths = memory.array(DType::Int64, {picked.size()});
  int64_t longest = 0;
  for (int64_t i = 0; i < picked.size(); ++i) {
    longest = std::max(longest, lengths.values<int64_t>()[i] = picked.length(i));
  }
  Shape shape = batch_shape(picked.size(), field.shape);
  shape[1] = longest;
  const Array padded = memory.array(field.dtype, std::move(shape));
  const int64_t stride = picked.rows->stride();
  std::byte* out = padded.data.get();
  for (int64_t i = 0; i < picked.size(); ++i) {
    out = std::copy_n(picked.at(i), picked.length(i) * stride, out);
    out = std::fill_n(out, (longest - picked.length(i)) * stride, std::byte{0});
  }
  batch.fields.emplace_back(field.name, padded);
  batch.lengths.emplace(field.name, lengths);
}

}  // namespace batchmill
