#include "formats/tables/row_axes.h"

#include <algorithm>

#include "chunked/row_cut.h"
#include "chunked/scalar_array.h"
#include "core/text.h"
#include "dataset/group_columns.h"

namespace batchmill {

RowAxis row_axis_of(std::string_view field, const OpenOptions& options) {
  RowAxis axis = options.row_axis;
  size_t nearest = 0;
  for (const auto& [given, own] : options.row_axes) {
    const std::string_view name = trim_slashes(given);
    if (name.size() < nearest || !(name.empty() || is_within(field, name))) continue;
    nearest = name.size();
    axis = own;
  }
  return axis;
}

Oriented::Oriented(ArrayPtr array, RowAxis axis, Selection selection)
    : array_(std::move(array)), selection_(std::move(selection)) {
  const int64_t rank = std::ssize(array_->shape);
  if (rank == 0) {
    const auto* scalar = dynamic_cast<const ScalarArray*>(array_.get());
    if (!axis && scalar && !array_->is_null) array_ = scalar->as_one_row();
  } else if (!axis) {
    whole_ = std::exchange(selection_.slices, {});
  } else if (*axis >= -rank && *axis < rank) {
    selection_.row_axis = *axis < 0 ? *axis + rank : *axis;
  } else {
    fail<FormatError>(
        "{}: it has the shape {}, and so no axis {}. Give each field its own axis with "
        "row_axis={{field: axis}}, or leave this one out with fields=",
        array_->origin, shape_text(array_->shape), *axis);
  }
}

std::string Oriented::problem() const {
  const bool is_sequence =
      leaf_of(array_->type, selection_.members).type.kind == Type::Class::Sequence;
  if (whole_ && is_sequence) return "it has several sequences, which cannot be one row";
  return column_problem(*array_, selection_);
}

ColumnPtr Oriented::column() const {
  ColumnPtr rows = column_of(array_, selection_);
  if (!whole_) return rows;
  ColumnPtr row = whole_column(rows);
  if (whole_->empty()) return row;
  if (row->field().kind != Kind::Dense) {
    fail<ValueError>("{}: slices= cannot cut strings that have no row axis", row->origin());
  }
  StoredArray one;
  one.origin = array_->origin;
  one.type = array_->type;
  one.shape = array_->shape;
  one.shape.insert(one.shape.begin(), 1);
  return cut_column(row, RowCut::of(one, {.members = selection_.members, .slices = *whole_}));
}

}  // namespace batchmill
