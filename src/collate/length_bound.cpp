#include "collate/length_bound.h"

#include "dataset/base_columns.h"

namespace batchmill {
namespace {

class BoundedLengths final : public ForwardingColumn {
 public:
  BoundedLengths(const ColumnPtr& source, LengthBound bound)
      : ForwardingColumn(source->field(), source), bound_(bound) {}

  void lengths(std::span<const int64_t> rows, int64_t* out) const override {
    const bool is_dense = field().kind == Kind::Dense;
    if (!is_dense) base().lengths(rows, out);
    for (int64_t& length : std::span(out, rows.size())) {
      length = is_dense ? bound_.most : std::min(length + bound_.added, bound_.most);
    }
  }

 private:
  LengthBound bound_;
};

}  // namespace

ColumnPtr bounded_lengths(const ColumnPtr& source, LengthBound bound) {
  return std::make_shared<BoundedLengths>(source, bound);
}

}  // namespace batchmill
