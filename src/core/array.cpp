#include "batchmill/array.h"

#include "core/base.h"
#include "core/memory.h"
#include "core/text.h"

namespace batchmill {

int64_t product(std::span<const int64_t> sizes) {
  int64_t total = 1;
  for (const int64_t size : sizes) {
    if (size < 0 || __builtin_mul_overflow(total, size, &total)) {
      fail<Damage>("the shape {} is not a possible size", shape_text(sizes));
    }
  }
  return total;
}

Array Array::empty(DType dtype, Shape shape) { return heap().array(dtype, std::move(shape)); }

Array Array::reshaped(Shape new_shape) const {
  if (product(new_shape) != size()) {
    fail<ValueError>("cannot reshape {} to {}", shape_text(shape), shape_text(new_shape));
  }
  return {dtype, std::move(new_shape), data};
}

int64_t Array::size() const { return product(shape); }

void Array::require(DType wanted) const {
  if (wanted != dtype) {
    fail<TypeError>("the array holds {}, not {}", dtype_name(dtype), dtype_name(wanted));
  }
}

}  // namespace batchmill
