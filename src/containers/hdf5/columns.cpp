#include "containers/hdf5/columns.h"

#include "containers/hdf5/fixed_strings.h"
#include "containers/hdf5/heap_column.h"
#include "containers/hdf5/library_heap.h"
#include "core/text.h"

namespace batchmill::hdf5 {
namespace {

using Class = Type::Class;

std::string origin_of(const StoredArray& array, const std::vector<std::string>& members) {
  return member_name(array.node().origin(), members);
}

RowCut cut_of(const StoredArray& array, const std::vector<std::string>& members, const Leaf& leaf,
              std::span<const AxisSlice> slices) {
  Shape row(array.shape().begin() + 1, array.shape().end());
  row.insert(row.end(), leaf.dims.begin(), leaf.dims.end());
  return RowCut::of(std::move(row), slices, origin_of(array, members));
}

}  // namespace

std::string column_problem(const StoredArray& array, const std::vector<std::string>& members,
                           std::span<const AxisSlice> slices) {
  if (array.is_null()) return "it has no dataspace, so it has no rows";
  if (array.shape().empty()) return "it is a scalar, so it has no rows";
  const Leaf leaf = leaf_of(array.type(), members);
  const Class kind = leaf.type.kind;
  const bool is_sequence = kind == Class::Sequence;
  if (kind == Class::Unsupported || kind == Class::Compound ||
      (is_sequence && leaf.item().type.kind != Class::Number)) {
    return fmt::format("its type ({}) has no column form",
                       is_sequence ? "sequence of " + leaf.item().type.text : leaf.type.text);
  }
  if (!is_sequence) return "";
  const Shape row = cut_of(array, members, leaf, slices).shape;
  if (product(row) == 1) return "";
  return fmt::format(
      "its rows are arrays {} of sequences, which have no column form; slices= can pick one of "
      "each",
      shape_text(row));
}

ColumnPtr column_of(const Node& node, Selection selection, std::span<const AxisSlice> slices) {
  const auto array = node.array();
  std::string origin = origin_of(*array, selection.members);
  if (const std::string problem = column_problem(*array, selection.members, slices);
      !problem.empty()) {
    fail<FormatError>("{}: {}", origin, problem);
  }
  const Leaf leaf = leaf_of(array->type(), selection.members);
  const Class kind = leaf.type.kind;
  RowCut cut = cut_of(*array, selection.members, leaf, slices);
  const bool has_usual_bits = kind != Class::Sequence || leaf.item().type.standard;
  if (leaf.type.uses_heap() && !(array->library_reason().empty() && has_usual_bits)) {
    if (selection.row_axis != 0 || !selection.ranges.empty()) {
      fail<FormatError>("{}: expected numbers, found a {}", origin, leaf.type.text);
    }
    return library_heap_column(array, std::move(selection.members), std::move(cut),
                               std::move(origin));
  }
  if (!slices.empty()) {
    selection.ranges = cut.delegate(array->shape().size() - 1);
    selection.ranges.insert(selection.ranges.begin(), {0, array->shape()[0]});
  }
  ColumnPtr column = dense_column(array, std::move(selection));
  if (!slices.empty()) column = cut_column(column, std::move(cut));
  if (kind == Class::FixedString) return fixed_strings(column, leaf.type);
  return leaf.type.uses_heap() ? heap_column(*array, leaf, column) : column;
}

}  // namespace batchmill::hdf5
