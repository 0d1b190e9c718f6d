#include "containers/hdf5/fixed_strings.h"

#include <algorithm>

#include "core/derived_column.h"
#include "core/string_slots.h"

namespace batchmill::hdf5 {
namespace {

class FixedStrings final : public DerivedColumn {
 public:
  FixedStrings(Field field, const ColumnPtr& bytes, Type type)
      : DerivedColumn(std::move(field), {bytes}), type_(std::move(type)) {}

  void lengths(std::span<const int64_t> rows, int64_t* out) const override {
    const int64_t text_bytes = product(field().shape) * type_.size;
    std::fill_n(out, rows.size(), string_row_bytes(field(), text_bytes));
  }

 private:
  void compute(std::span<const Rows> staged, int64_t first, const Run& run,
               const Target& target) const override {
    const int64_t per_row = product(field().shape);
    for (int64_t i = 0; i < run.count; ++i) {
      StringWriter writer(field(), target.rows, run.slot + i);
      for (int64_t k = 0; k < per_row; ++k) {
        writer.add(type_.unpadded(staged[0].at(first + i) + k * type_.size));
      }
    }
  }

  Type type_;
};

}  // namespace

ColumnPtr fixed_strings(const ColumnPtr& bytes, Type type) {
  Field field;
  field.kind = Kind::String;
  field.fixed_length = true;
  field.shape = bytes->field().shape;
  field.shape.pop_back();
  return std::make_shared<FixedStrings>(std::move(field), bytes, std::move(type));
}

}  // namespace batchmill::hdf5
