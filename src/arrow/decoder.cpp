#include "arrow/decoder.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <unordered_map>
#include <utility>

#include "core/dtype.h"
#include "core/labels.h"
#include "core/utf8.h"
#include "dataset/composite_columns.h"
#include "dataset/memory_columns.h"

namespace batchmill::arrow {
namespace {

// What the levels above a leaf have made of each row.
struct Axes {
  /// Of the leaf's values. It starts with the rows, or with the elements of ragged ones.
  Shape shape;
  OffsetsPtr offsets;
  /// As `Ragged::shapes`, where two axes vary.
  std::optional<Array> matrix_shapes;
  /// The sizes that an extension type gives the next list levels.
  Shape declared;
  std::string problem;
};

// The sizes in the first JSON list of `text`, with kRaggedAxis for null.
Shape sizes_in(std::string_view text) {
  text = text.substr(0, text.find(']'));
  Shape sizes;
  for (size_t at = text.rfind('['); at != text.npos; at = text.find(',', at + 1)) {
    const size_t first = std::min(text.find_first_not_of(" \t\r\n", at + 1), text.size());
    std::from_chars(text.data() + first, text.data() + text.size(),
                    sizes.emplace_back(kRaggedAxis));
  }
  return sizes;
}

// The shape of a fixed-size list's values: its size, unless it is Arrow's tensor type.
Shape fixed_axes(const Stretch& list, int64_t size, std::string& problem) {
  const std::string_view about = list.metadata("ARROW:extension:metadata");
  if (list.metadata("ARROW:extension:name") != "arrow.fixed_shape_tensor") return {size};
  if (const size_t key = about.find("\"permutation\""); key != about.npos) {
    const std::string_view value = about.substr(key, about.find_first_of("]}", key) - key);
    const bool is_list = value.find('[') < value.find(',');
    if (is_list && !std::ranges::is_sorted(sizes_in(value)))
      problem = "its tensor axes are permuted";
  }
  const size_t key = about.find("\"shape\"");
  const Shape shape = key == about.npos ? Shape() : sizes_in(about.substr(key));
  const bool fits = !shape.empty() && std::ranges::min(shape) >= 0 && product(shape) == size;
  return fits ? shape : Shape{size};
}

// Inner lists that are equally long within each row make it a matrix.
void add_second_ragged_axis(const Array& inner, const std::string& name, Axes& axes) {
  const std::vector<int64_t>& outer = axes.offsets->get();
  const int64_t rows = axes.offsets->rows();
  const auto shapes =
      axes.matrix_shapes.emplace(Array::empty(DType::Int64, {rows, 2})).values<int64_t>();
  std::vector<int64_t> cells{0};
  for (int64_t row = 0; row < rows; ++row) {
    const int64_t height = shapes[2 * row] = outer[row + 1] - outer[row];
    int64_t& width = shapes[2 * row + 1] = 0;
    for (int64_t line = outer[row]; line < outer[row + 1]; ++line) {
      const int64_t own = integer_at(inner, line + 1) - integer_at(inner, line);
      if (std::exchange(width, own) != own && line > outer[row]) {
        axes.problem = "the inner lists of a row differ in length";
      }
    }
    cells.push_back(cells.back() + height * width);
  }
  axes.offsets = std::make_shared<Offsets>(rows, cells.back(), name, [cells] { return cells; });
}

// Takes a list level into `axes`, and returns its values.
Stretch enter_list(const Stretch& list, const std::string& name, Axes& axes) {
  const Array offsets = list.offsets();
  const int64_t first = integer_at(offsets, 0);
  const Stretch values = list.child(0, first, integer_at(offsets, list.count) - first);
  if (list.metadata("ARROW:extension:name").starts_with("datasets.features.features.Array")) {
    axes.declared = sizes_in(list.metadata("ARROW:extension:metadata"));
  }
  const int64_t size = axes.declared.empty() ? kRaggedAxis : axes.declared[0];
  if (!axes.declared.empty()) axes.declared.erase(axes.declared.begin());
  if (!axes.problem.empty()) return values;
  if (size >= 0) {
    for (int64_t i = 0; i <= list.count; ++i) {
      if (integer_at(offsets, i) != first + i * size) axes.problem = "it lacks its declared shape";
    }
    axes.shape.push_back(size);
    return values;
  }
  if (axes.shape.size() > 1 || axes.matrix_shapes) {
    axes.problem = "only the first two axes of a row can vary in length";
  } else if (axes.offsets) {
    add_second_ragged_axis(offsets, name, axes);
  } else {
    axes.offsets = std::make_shared<Offsets>(list.count, values.count, name, [offsets, first] {
      std::vector<int64_t> rebased(offsets.size());
      for (int64_t i = 0; i < std::ssize(rebased); ++i) rebased[i] = integer_at(offsets, i) - first;
      return rebased;
    });
  }
  axes.shape = {values.count};
  return values;
}

// A copy as `dtype`, with `filler` in place of each null.
Array filled(const Stretch& leaf, DType dtype, double filler) {
  const Array values = leaf.numbers();
  Array copy = Array::empty(dtype, values.shape);
  convert(values.data.get(), values.dtype, copy.data.get(), dtype, leaf.count);
  for (int64_t i = 0; i < leaf.count; ++i) {
    if (!leaf.is_null(i)) continue;
    convert(reinterpret_cast<const std::byte*>(&filler), DType::Float64,
            copy.data.get() + i * item_size(dtype), dtype, 1);
  }
  return copy;
}

// A dictionary may repeat a value and hold nulls, which a list of categories may not.
ColumnPtr dictionary_column(const Stretch& leaf, const std::string& name) {
  const Stretch dictionary = leaf.dictionary();
  if (dictionary.type->dictionary) throw NoColumnForm("its categories are a dictionary too");
  std::vector<std::optional<Label>> entries(dictionary.count);
  if (dictionary.format() != "n") {
    entries = read_labels(*memory_column(
        dictionary.holds_text() ? Value(dictionary.strings()) : Value(dictionary.numbers()), name));
  }
  std::vector<Label> labels;
  std::unordered_map<Label, int64_t> places;
  std::vector<int64_t> renumbered(dictionary.count, -1);
  for (int64_t i = 0; i < dictionary.count; ++i) {
    const std::optional<Label>& entry = entries[i];
    if (!entry || dictionary.is_null(i)) continue;
    const auto [place, is_new] = places.try_emplace(*entry, std::ssize(labels));
    if (is_new) labels.push_back(*entry);
    renumbered[i] = place->second;
  }
  Array codes = leaf.numbers();
  if (leaf.null_count() > 0 || std::ssize(labels) < dictionary.count) {
    const Array indices = std::exchange(codes, Array::empty(DType::Int64, {leaf.count}));
    const auto out = codes.values<int64_t>();
    for (int64_t i = 0; i < leaf.count; ++i) {
      const int64_t index = integer_at(indices, i);
      if (!leaf.is_null(i) && (index < 0 || index >= dictionary.count)) {
        fail<FormatError>("{} holds the index {}, but its dictionary has only {} values", name,
                          index, dictionary.count);
      }
      out[i] = leaf.is_null(i) ? -1 : renumbered[index];
    }
  }
  return categorical_column(memory_column(codes, name), std::move(labels),
                            (leaf.type->flags & ARROW_FLAG_DICTIONARY_ORDERED) != 0);
}

bool all_utf8(const Strings& strings) {
  const auto* bytes = reinterpret_cast<const char*>(strings.bytes.data.get());
  const auto start = [&](int64_t i) { return bytes + integer_at(strings.offsets, i); };
  for (int64_t i = 0; i < strings.size(); ++i) {
    const bool is_null = strings.missing && strings.missing->values<bool>()[i];
    if (!is_null && !is_utf8({start(i), start(i + 1)})) return false;
  }
  return true;
}

ColumnPtr text_column(const Stretch& leaf, const Axes& axes, DecodedField& decoded) {
  if (axes.offsets) throw NoColumnForm("lists of strings have no column form");
  Strings strings = leaf.strings();
  strings.shape = axes.shape;
  strings.binary = leaf.format().find_first_of("uU") == std::string_view::npos;
  if (strings.missing && axes.shape.size() > 1) throw NoColumnForm("it has nulls inside its rows");
  const ColumnPtr column = memory_column(strings, decoded.name);
  if (strings.binary) decoded.is_text = [strings] { return all_utf8(strings); };
  Field field = column->field();
  field.fixed_length = strings.binary;
  return described_column(column, std::move(field));
}

ColumnPtr leaf_column(const Stretch& leaf, const Axes& axes, bool holds_codes,
                      DecodedField& decoded) {
  const std::string& name = decoded.name;
  if (!axes.problem.empty()) throw NoColumnForm(axes.problem);
  if (leaf.type->dictionary) {
    if (axes.offsets || axes.shape.size() > 1) {
      throw NoColumnForm("lists of categories have no column form");
    }
    return dictionary_column(leaf, name);
  }
  if (leaf.holds_text()) return text_column(leaf, axes, decoded);
  Array values = leaf.numbers();
  if (leaf.null_count() > 0) {
    const bool are_codes = holds_codes && values.dtype == DType::Int64;
    if (!are_codes && !is_float(values.dtype)) {
      fail<NoColumnForm>("it has nulls, which {} cannot hold", dtype_name(values.dtype));
    }
    values = filled(leaf, values.dtype, are_codes ? -1 : NAN);
  }
  ColumnPtr column = memory_column(values.reshaped(axes.shape), name);
  if (axes.offsets) column = ragged_column(column, axes.offsets);
  return axes.matrix_shapes ? matrix_column(column, *axes.matrix_shapes) : column;
}

// The third letter of a time's format tells it: "tsm:UTC", "tdD".
std::string time_unit_in(std::string_view format) {
  if (format.size() < 3 || format[0] != 't' || format[1] == 'i') return {};
  return format[2] + std::string(format[2] == 's' || format[2] == 'D' ? "" : "s");
}

struct Decoder {
  const FieldFilter& wanted;
  const FieldFilter& hold_codes;
  std::vector<DecodedField> fields;

  void visit(const Stretch& at, const std::string& name, Axes axes) {
    const std::string_view format = at.format();
    const bool is_list = format == "+l" || format == "+L";
    const bool is_fixed = format.starts_with("+w:");
    if (!is_list && !is_fixed && format != "+s") return add_leaf(at, name, axes);
    if (at.null_count() > 0) axes.problem = "it has null lists or structs";
    if (is_list) {
      const Stretch values = enter_list(at, name, axes);
      return visit(values, name, std::move(axes));
    }
    if (is_fixed) {
      const int64_t size = std::stoll(std::string(format.substr(3)));
      std::ranges::copy(fixed_axes(at, size, axes.problem), std::back_inserter(axes.shape));
      return visit(at.child(0, at.begin * size, at.count * size), name, std::move(axes));
    }
    for (int64_t i = 0; i < at.type->n_children; ++i) {
      const Stretch member = at.child(i, at.begin, at.count);
      const std::string own = member.type->name ? member.type->name : "";
      visit(member, name.empty() ? own : fmt::format("{}/{}", name, own), axes);
    }
  }

  void add_leaf(const Stretch& leaf, const std::string& name, const Axes& axes) {
    DecodedField& field = fields.emplace_back(DecodedField{name});
    field.time_unit = time_unit_in(leaf.format());
    try {
      if (wanted(name))
        field.column = leaf_column(leaf, axes, hold_codes && hold_codes(name), field);
    } catch (const NoColumnForm& refusal) {
      field.problem = refusal.what();
    }
  }
};

}  // namespace

std::vector<DecodedField> decode(const Stretch& batch, const FieldFilter& wanted,
                                 const FieldFilter& hold_codes) {
  if (batch.format() != "+s") {
    fail<TypeError>("expected a stream of record batches, found arrays of the format '{}'",
                    batch.format());
  }
  Decoder decoder{wanted, hold_codes};
  decoder.visit(batch, "", {.shape = {batch.count}});
  return std::move(decoder.fields);
}

}  // namespace batchmill::arrow
