#include <algorithm>

#include "chunked/row_cut.h"
#include "chunked/stored_array.h"
#include "codec/utf32.h"
#include "core/derived_column.h"
#include "core/string_slots.h"
#include "core/text.h"

namespace batchmill {
namespace {

using Class = Type::Class;

// Strings without their padding, from a column whose last axis is the bytes of each.
class FixedStrings final : public DerivedColumn {
 public:
  FixedStrings(Field field, const ColumnPtr& bytes, Type type)
      : DerivedColumn(std::move(field), {bytes}), type_(std::move(type)) {}

  void lengths(std::span<const int64_t> rows, int64_t* out) const override {
    const int64_t text_bytes = product(field().shape) * type_.size;
    std::fill_n(out, rows.size(), string_row_bytes(field(), text_bytes));
  }

  Identity identity() const override { return Identity::of("fixed strings", inputs()); }

 private:
  void compute(std::span<const Rows> staged, int64_t first, const Run& run,
               const Target& target) const override {
    const int64_t per_row = product(field().shape);
    std::string text;
    for (int64_t i = 0; i < run.count; ++i) {
      StringWriter writer(field(), target.rows, run.slot + i);
      for (int64_t k = 0; k < per_row; ++k) {
        const codec::Input stored(staged[0].at(first + i) + k * type_.size, type_.size);
        if (type_.utf32) codec::decode_utf32(stored, type_.swapped, text);
        writer.add(type_.utf32 ? text : type_.unpadded(stored.data()));
      }
    }
  }

  Type type_;
};

// Each string or sequence takes memory of its own, even where nothing was written. Those of a fixed
// length take it only while their row is read.
void require_plausible_values(const StoredArray& array, const Selection& selection) {
  const Leaf leaf = leaf_of(array.type, selection.members);
  if (array.shape[0] == 0) return;
  Shape sizes = array.shape;
  if (!leaf.type.is_variable()) {
    sizes = RowCut::of(array, selection).shape;
  } else {
    sizes.insert(sizes.end(), leaf.dims.begin(), leaf.dims.end());
  }
  // Above an empty axis there are still lists to make.
  sizes.erase(std::ranges::find(sizes, 0), sizes.end());
  const int64_t values = naming([&] { return array.origin; }, [&] { return product(sizes); });
  if (!array.is_implausible(values)) return;
  fail<FormatError>(
      "{}: it claims {} {}, which is over the limit of 1,024 for each byte of the file",
      member_name(array.origin, selection.members), count_text(values),
      leaf.type.is_variable() ? "values of variable length" : "strings in each row");
}

}  // namespace

std::string column_problem(const StoredArray& array, const Selection& selection) {
  if (!array.problem.empty()) return array.problem;
  if (array.is_null) return "it has no dataspace, so it has no rows";
  if (array.shape.empty()) return "it is a scalar, so it has no rows";
  if (selection.row_axis >= array.shape.size()) {
    return fmt::format("expected at least {} axes, found the shape {}", selection.row_axis + 1,
                       shape_text(array.shape));
  }
  const Leaf leaf = leaf_of(array.type, selection.members);
  const Class kind = leaf.type.kind;
  const bool is_sequence = kind == Class::Sequence;
  if (kind == Class::Unsupported || kind == Class::Compound ||
      (is_sequence && leaf.item().type.kind != Class::Number)) {
    return fmt::format("its type ({}) has no column form",
                       is_sequence ? "sequence of " + leaf.item().type.text : leaf.type.text);
  }
  if (!is_sequence) return "";
  const Shape row = RowCut::of(array, selection).shape;
  if (product(row) == 1) return "";
  return fmt::format(
      "its rows are arrays {} of sequences, which have no column form; slices= can pick one of "
      "each",
      shape_text(row));
}

ColumnPtr column_of(const ArrayPtr& array, Selection selection) {
  if (const std::string problem = column_problem(*array, selection); !problem.empty()) {
    fail<FormatError>("{}: {}", member_name(array->origin, selection.members), problem);
  }
  const Type type = leaf_of(array->type, selection.members).type;
  if (type.is_variable() || type.kind == Class::FixedString) {
    require_plausible_values(*array, selection);
  }
  if (type.is_variable()) return array->variable_column(std::move(selection));
  ColumnPtr column = dense_column(array, std::move(selection));
  if (type.kind != Class::FixedString) return column;
  Field field{.kind = Kind::String, .shape = column->field().shape};
  field.shape.pop_back();
  field.fixed_length = !type.utf32;
  return std::make_shared<FixedStrings>(std::move(field), column, type);
}

}  // namespace batchmill
