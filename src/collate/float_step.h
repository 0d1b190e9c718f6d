#pragma once

#include "collate/pipeline.h"
#include "core/dtype.h"

/// What NormalizeTotal and Log1p share. In a sparse field, both work on the stored values alone.
namespace batchmill {

/// One row of a step's result. `indices` is null unless it is sparse.
template <class T, class Index>
struct FloatRow {
  T* values;
  Index* indices;
  int64_t count;

  /// Whether a selected value passes `test`. Hardly any row has one, and the first loop vectorises.
  template <class Test>
  bool has(const Test& test) const {
    int any = 0;
    for (int64_t i = 0; i < count; ++i) any |= static_cast<int>(test(values[i]));
    for (int64_t i = 0; any != 0 && i < count; ++i) {
      if (test(values[i]) && (!indices || indices[i] != kIgnored<Index>)) return true;
    }
    return false;
  }
};

/// Converts a row to floats, unless it is in place already, and lets `Change` work on it there.
template <class Change>
class FloatStep final : public Step {
 public:
  FloatStep(const Field& from, DType to, Change change)
      : from_(from.dtype), to_(to), items_(width_of(from)), change_(std::move(change)) {}

  bool apply(const Row& row, std::byte* out) const override {
    const int64_t count = row.length * items_;
    if (row.values != out) convert(row.values, from_, out, to_, count);
    const auto change = [&]<class Index>(Index* indices) {
      if (to_ == DType::Float64)
        return change_(FloatRow<double, Index>{reinterpret_cast<double*>(out), indices, count});
      change_(FloatRow<float, Index>{reinterpret_cast<float*>(out), indices, count});
    };
    std::visit(change, row.indices);
    return true;
  }

 private:
  DType from_;
  DType to_;
  int64_t items_;
  Change change_;
};

template <class Change>
Link float_link(const Transform& transform, const Field& field, Fusion fusion, Change change) {
  if (field.kind == Kind::String || field.categories || is_complex(field.dtype)) {
    fail<TypeError>("{}: expected real numbers, but the field is {}", transform.describe(),
                    type_text(field));
  }
  Link link{.result = field, .fusion = fusion};
  if (field.dtype != DType::Float64) link.result.dtype = DType::Float32;
  link.step = std::make_shared<FloatStep<Change>>(field, link.result.dtype, std::move(change));
  return link;
}

}  // namespace batchmill
