#include "chunked/row_cut.h"

#include <algorithm>

#include "core/derived_column.h"
#include "core/text.h"
#include "dataset/composite_columns.h"

namespace batchmill {
namespace {

AxisRange settle(const Slice& slice, int64_t size) {
  const bool forward = slice.step > 0;
  const int64_t least = forward ? 0 : -1;
  const int64_t most = forward ? size : size - 1;
  const auto bound = [&](std::optional<int64_t> given, int64_t otherwise) {
    return given ? std::clamp(*given < 0 ? *given + size : *given, least, most) : otherwise;
  };
  const int64_t start = bound(slice.start, forward ? least : most);
  const int64_t stop = bound(slice.stop, forward ? most : least);
  const int64_t step = std::clamp(slice.step, -size - 1, size + 1);
  const int64_t count =
      ceil_div(std::max<int64_t>(0, forward ? stop - start : start - stop), std::abs(step));
  return {count == 0 ? 0 : start, count, count <= 1 ? 1 : step};
}

class CutColumn final : public DerivedColumn {
 public:
  CutColumn(Field field, const ColumnPtr& column, RowCut cut, int64_t item_width)
      : DerivedColumn(std::move(field), {column}), cut_(std::move(cut)), item_width_(item_width) {}

  Identity identity() const override { return Identity::of("cut", inputs(), cut_.identity()); }

 private:
  void compute(std::span<const Rows> staged, int64_t first, const Run& run,
               const Target& target) const override {
    const DType dtype = field().dtype;
    const int64_t width = width_of(field());
    const int64_t bytes = item_width_ * item_size(dtype);
    std::vector<std::byte> row(width * item_size(dtype));
    for (int64_t i = 0; i < run.count && width > 0; ++i) {
      const std::byte* in = staged[0].at(first + i);
      std::byte* out = row.data();
      cut_.visit_items([&](int64_t item) { out = std::copy_n(in + item * bytes, bytes, out); });
      target.put((run.slot + i) * width, row.data(), dtype, width);
    }
  }

  RowCut cut_;
  int64_t item_width_;
};

}  // namespace

RowCut RowCut::of(const StoredArray& array, const Selection& selection) {
  const std::span<const AxisSlice> slices = selection.slices;
  const std::string origin = member_name(array.origin, selection.members);
  Shape whole = leaf_of(array.type, selection.members).dims;
  whole.insert(whole.begin(), array.shape.begin(), array.shape.end());
  whole.erase(whole.begin() + static_cast<int64_t>(selection.row_axis));
  if (slices.size() > whole.size()) {
    fail<IndexError>("{}: its rows have the shape {}, so they cannot be sliced on {} axes", origin,
                     shape_text(whole), slices.size());
  }
  RowCut cut{std::move(whole)};
  for (size_t axis = 0; axis < cut.whole.size(); ++axis) {
    const int64_t size = cut.whole[axis];
    const AxisSlice wanted = axis < slices.size() ? slices[axis] : Slice();
    if (const auto* index = std::get_if<int64_t>(&wanted)) {
      if (*index < -size || *index >= size) {
        fail<IndexError>("{}: index {} is out of range for axis {} of rows of the shape {}", origin,
                         *index, axis, shape_text(cut.whole));
      }
      cut.ranges.push_back({*index < 0 ? *index + size : *index, 1});
      continue;
    }
    if (std::get<Slice>(wanted).step == 0) fail<ValueError>("{}: a slice's step is 0", origin);
    cut.shape.push_back(cut.ranges.emplace_back(settle(std::get<Slice>(wanted), size)).count);
  }
  return cut;
}

std::vector<AxisRange> RowCut::delegate(size_t axes) {
  std::vector<AxisRange> ascending;
  for (size_t axis = 0; axis < axes; ++axis) {
    const auto [start, count, step] = ranges[axis];
    ascending.push_back({step < 0 ? start + (count - 1) * step : start, count, std::abs(step)});
    whole[axis] = count;
    ranges[axis] = step < 0 ? AxisRange{count - 1, count, -1} : AxisRange{0, count};
  }
  return ascending;
}

ColumnPtr cut_column(const ColumnPtr& column, RowCut cut) {
  Field field = column->field();
  const auto rest = std::span(column->field().shape).subspan(cut.whole.size());
  field.shape = cut.shape;
  field.shape.insert(field.shape.end(), rest.begin(), rest.end());
  const bool keeps_all = std::ranges::equal(
      cut.ranges, cut.whole,
      [](const AxisRange& range, int64_t size) { return range.count == size && range.step == 1; });
  if (!keeps_all) {
    return std::make_shared<CutColumn>(std::move(field), column, std::move(cut), product(rest));
  }
  return field.shape == column->field().shape ? column : described_column(column, std::move(field));
}

}  // namespace batchmill
