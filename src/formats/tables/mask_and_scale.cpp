#include "formats/tables/mask_and_scale.h"

#include <openssl/evp.h>

#include <array>
#include <cmath>

#include "core/dtype.h"
#include "core/text.h"
#include "dataset/unpacked_column.h"

namespace batchmill {
namespace {

struct Figure {
  double value;
  DType dtype;
};

bool is_real(DType dtype) { return is_integer(dtype) || is_float(dtype); }

std::vector<double> numbers_in(const Array& array) {
  std::vector<double> numbers(array.size());
  convert(array.data.get(), array.dtype, reinterpret_cast<std::byte*>(numbers.data()),
          DType::Float64, array.size());
  return numbers;
}

std::optional<Figure> figure_of(const Node& node, const std::string& name) {
  const std::optional<Value> value = node.attribute(name);
  if (!value) return std::nullopt;
  const auto* array = std::get_if<Array>(&*value);
  if (!array || array->size() != 1 || !is_real(array->dtype)) {
    fail<FormatError>(
        "{}: expected one number in the attribute '{}', found {}", node.origin(), name,
        array ? fmt::format("{} of {}", array->size(), dtype_name(array->dtype)) : "text");
  }
  return Figure{numbers_in(*array)[0], array->dtype};
}

// In Zarr 3, xarray writes a float as the Base64 of a little-endian double.
std::optional<double> decoded_float(std::string_view text) {
  std::array<unsigned char, 9> bytes{};
  if (text.size() != 12 || !text.ends_with('=')) return std::nullopt;
  if (EVP_DecodeBlock(bytes.data(), reinterpret_cast<const unsigned char*>(text.data()), 12) != 9) {
    return std::nullopt;
  }
  return load<double>(reinterpret_cast<const std::byte*>(bytes.data()), 0);
}

// Unset if there is no such attribute. NaN is left out, since it is missing already.
std::optional<std::vector<double>> marks_of(const Node& node, const std::string& name) {
  const std::optional<Value> value = node.attribute(name);
  if (!value) return std::nullopt;
  std::vector<double> marks;
  if (const auto* array = std::get_if<Array>(&*value)) {
    marks = numbers_in(*array);
  } else if (const auto& text = std::get<Strings>(*value); text.size() == 1) {
    if (const std::optional<double> mark = decoded_float(text[0])) marks = {*mark};
  }
  std::erase_if(marks, [](double mark) { return std::isnan(mark); });
  return marks;
}

// netCDF 3 has no unsigned types, and files that come from it still say so in an attribute.
DType meant_type(const Node& node, DType stored) {
  const std::optional<Value> value = node.attribute("_Unsigned");
  const auto* text = value ? std::get_if<Strings>(&*value) : nullptr;
  if (!text || text->size() != 1) return stored;
  constexpr int kToUnsigned = static_cast<int>(DType::UInt8) - static_cast<int>(DType::Int8);
  const int shift = is_signed(stored) && (*text)[0] == "true"      ? kToUnsigned
                    : is_unsigned(stored) && (*text)[0] == "false" ? -kToUnsigned
                                                                   : 0;
  return static_cast<DType>(static_cast<int>(stored) + shift);
}

// The number of the type `meant` that has the same bits as `mark` has in the other sign.
double with_sign_of(DType meant, double mark) {
  const double span = std::ldexp(1, static_cast<int>(8 * item_size(meant)));
  if (is_unsigned(meant)) return mark < 0 ? mark + span : mark;
  return mark >= span / 2 ? mark - span : mark;
}

DType scaled_type(DType stored, std::optional<Figure> scale, std::optional<Figure> offset,
                  bool has_missing) {
  if (!scale) return DType::Float64;
  if (!offset) {
    // An integer scale keeps integers whole, unless there are NaNs or fractions to hold.
    const bool fits = is_float(scale->dtype) || (is_integer(stored) && !has_missing);
    return fits ? scale->dtype : DType::Float64;
  }
  const bool are_single = scale->dtype == DType::Float32 && offset->dtype == DType::Float32;
  const bool needs_digits = is_integer(stored) && item_size(stored) == 4;
  return are_single && !needs_digits ? DType::Float32 : DType::Float64;
}

}  // namespace

ColumnPtr masked_and_scaled(const Node& node, const ColumnPtr& column) {
  const DType dtype = column->field().dtype;
  if (column->field().kind != Kind::Dense || !is_real(dtype)) return column;
  const std::optional<Figure> scale = figure_of(node, "scale_factor");
  const std::optional<Figure> offset = figure_of(node, "add_offset");
  const auto fill = marks_of(node, "_FillValue");
  const auto missing = marks_of(node, "missing_value");
  Packing packing{.stored = meant_type(node, dtype),
                  .missing = missing.value_or(std::vector<double>{})};
  for (const double mark : fill.value_or(std::vector<double>{})) {
    packing.missing.push_back(packing.stored == dtype ? mark : with_sign_of(packing.stored, mark));
  }
  const bool has_missing = !packing.missing.empty();
  if (!has_missing && !scale && !offset && packing.stored == dtype) return column;

  // Floats whose only mark is NaN keep their type, even where they are scaled.
  const bool keeps_type = is_float(dtype) && (fill || missing) && !has_missing;
  packing.result = packing.stored;
  if ((scale || offset) && !keeps_type) {
    packing.result = scaled_type(packing.stored, scale, offset, has_missing);
  } else if (has_missing && is_integer(dtype)) {
    packing.result = item_size(dtype) <= 2 ? DType::Float32 : DType::Float64;
  }
  // Zarr's attributes have no type of their own, so NumPy gives them that of the values.
  const bool narrows = packing.result == DType::Float32 && node.array()->chunks_in_file > 0;
  const auto applied = [&](const Figure& figure) {
    return narrows ? static_cast<double>(static_cast<float>(figure.value)) : figure.value;
  };
  if (scale) packing.scale = applied(*scale);
  if (offset) packing.offset = applied(*offset);
  return unpacked_column(column, std::move(packing));
}

bool is_scaled(const Node& node) try {
  return node.attribute("scale_factor") || node.attribute("add_offset");
} catch (const FormatError&) {
  return false;  // Raw values do not need their attributes.
}

}  // namespace batchmill
