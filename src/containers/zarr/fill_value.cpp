#include <openssl/evp.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstring>
#include <optional>

#include "codec/utf32.h"
#include "containers/zarr/parsing.h"
#include "core/dtype.h"

namespace batchmill::zarr {
namespace {

using Class = Type::Class;
using Bytes = std::vector<std::byte>;

[[noreturn]] void refuse_fill(const Json& value, std::string_view type) {
  refuse(fmt::format("a fill value that suits its type ({})", type), value);
}

template <class T, class... Base>
std::optional<T> number_in(std::string_view text, Base... base) {
  T number{};
  const auto [end, error] =
      std::from_chars(text.data(), text.data() + text.size(), number, base...);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(number)
                                                                  : std::nullopt;
}

template <class T>
void store(T number, DType from, DType to, std::byte* out) {
  convert(reinterpret_cast<const std::byte*>(&number), from, out, to, 1);
}

void store_float(const Json& value, DType dtype, std::byte* out) {
  if (value.is_number()) return store(value.get<double>(), DType::Float64, dtype, out);
  if (!value.is_string()) refuse_fill(value, dtype_name(dtype));
  const std::string_view text = value.get_ref<const std::string&>();
  // This takes "NaN" and "Infinity" too.
  if (const auto number = number_in<double>(text))
    return store(*number, DType::Float64, dtype, out);
  const auto bits = text.starts_with("0x") ? number_in<uint64_t>(text.substr(2), 16) : std::nullopt;
  if (bits && text.size() == 6) return store(std::uint16_t(*bits), DType::Float16, dtype, out);
  if (bits && text.size() == 10) return store(std::uint32_t(*bits), DType::Float32, dtype, out);
  if (bits && text.size() == 18) return store(*bits, DType::Float64, dtype, out);
  refuse_fill(value, dtype_name(dtype));
}

// The digits of an integer, however it was written.
std::string digits_of(const Json& value) {
  if (value.is_string()) {
    const auto text = value.get<std::string>();
    return text == "NaT" ? std::to_string(INT64_MIN) : text;
  }
  if (value.is_boolean()) return value == true ? "1" : "0";
  if (!value.is_number_float()) return json_text(value);
  const auto number = value.get<double>();
  return number == 0 ? "0" : fmt::format("{:.{}f}", number, number == std::floor(number) ? 0 : 1);
}

void store_number(const Json& value, const Type& type, std::byte* out) {
  const DType dtype = type.dtype;
  if (is_float(dtype)) {
    store_float(value, dtype, out);
  } else if (is_complex(dtype)) {
    const DType part = dtype == DType::Complex64 ? DType::Float32 : DType::Float64;
    const bool is_pair = value.is_array() && value.size() == 2;
    store_float(is_pair ? value[0] : value, part, out);
    if (is_pair) store_float(value[1], part, out + item_size(part));
  } else {
    visit_integer(dtype == DType::Bool ? DType::UInt8 : dtype, [&]<class T>(T) {
      const std::optional<T> number = number_in<T>(digits_of(value));
      if (!number) refuse_fill(value, type.text);
      std::memcpy(out, &*number, sizeof(T));
    });
  }
  if (type.swapped) swap_bytes(out, dtype, 1);
}

// From Base64, or from a list of numbers.
Bytes bytes_in(const Json& value, const Type& type) {
  Bytes bytes;
  if (value.is_array()) {
    for (const Json& byte : value) {
      if (!byte.is_number_unsigned() || byte > 255) refuse_fill(value, type.text);
      bytes.push_back(std::byte{byte.get<std::uint8_t>()});
    }
    return bytes;
  }
  if (!value.is_string()) refuse_fill(value, type.text);
  const auto& text = value.get_ref<const std::string&>();
  bytes.resize(text.size() + 3);
  const int size = EVP_DecodeBlock(reinterpret_cast<unsigned char*>(bytes.data()),
                                   reinterpret_cast<const unsigned char*>(text.data()),
                                   static_cast<int>(text.size()));
  const auto padding = static_cast<int>(std::ranges::count(text, '='));
  if (size < padding) refuse_fill(value, type.text);
  bytes.resize(size - padding);
  return bytes;
}

// `out` holds zeros.
void store_element(const Json& value, const Type& type, std::byte* out) {
  if (type.kind == Class::Number) {
    const bool is_time = type.text.starts_with("datetime") || type.text.starts_with("timedelta");
    return store_number(!value.is_null() ? value : is_time ? Json("NaT") : Json(0), type, out);
  }
  // Version 2 has no fill value as null, and its old writers gave 0 for any type.
  if (value.is_null() || value == 0) return;
  if (type.utf32) {
    return codec::encode_utf32(text_of(value, "the fill value"), type.swapped,
                               {out, static_cast<size_t>(type.size)});
  }
  if (type.kind == Class::Compound && value.is_object()) {
    for (const Type& part : type.parts) {
      store_element(optional_member(value, part.name), part, out + part.offset);
    }
    return;
  }
  const Bytes bytes = bytes_in(value, type);
  std::copy_n(bytes.begin(), std::min(std::ssize(bytes), type.size), out);
}

}  // namespace

Bytes fill_bytes(const Json& value, const Type& type) {
  if (type.kind == Class::VariableString) {
    if (value.is_null()) return {};
    const std::string text = value.is_string() ? value.get<std::string>() : json_text(value);
    const auto bytes = std::as_bytes(std::span(text));
    return {bytes.begin(), bytes.end()};
  }
  if (type.kind == Class::Sequence) {
    const bool is_bytes = type.parts[0].dtype == DType::UInt8;
    return is_bytes && (value.is_string() || value.is_array()) ? bytes_in(value, type) : Bytes();
  }
  Bytes element(type.size);
  store_element(value, type, element.data());
  return element;
}

}  // namespace batchmill::zarr
