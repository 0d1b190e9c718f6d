#include "chunked/numpy_type.h"

#include <bit>
#include <charconv>

#include "core/dtype.h"
#include "core/text.h"

namespace batchmill {
namespace {

using Class = Type::Class;

constexpr int64_t kMostElementBytes = 16 * kMiB;

Type sized(Type type, int64_t bytes) {
  if (bytes < 1 || bytes > kMostElementBytes) {
    fail<Damage>("expected an element of 1 byte to {}, found one of {} bytes",
                 bytes_text(kMostElementBytes), bytes);
  }
  type.size = bytes;
  return type;
}

char letter_of(DType dtype) {
  if (is_integer(dtype)) return is_signed(dtype) ? 'i' : 'u';
  return is_float(dtype) ? 'f' : is_complex(dtype) ? 'c' : 'b';
}

}  // namespace

Type numpy_type(std::string_view name) {
  Type unsupported{.text = std::string(name), .size = 1};
  std::string_view code = name;
  const bool swapped = code.starts_with(std::endian::native == std::endian::little ? '>' : '<');
  if (code.find_first_of("<>|=") == 0) code.remove_prefix(1);
  for (int i = 0; i <= static_cast<int>(DType::Complex128); ++i) {
    const auto dtype = static_cast<DType>(i);
    const int64_t size = item_size(dtype);
    if (name != dtype_name(dtype) && code != fmt::format("{}{}", letter_of(dtype), size)) continue;
    return {.kind = Class::Number,
            .text = std::string(dtype_name(dtype)),
            .size = size,
            .dtype = dtype,
            .swapped = swapped && size > 1};
  }
  if (code.starts_with("M8") || code.starts_with("m8")) {
    return {
        .kind = Class::Number,
        .text = fmt::format("{}64{}", code[0] == 'M' ? "datetime" : "timedelta", code.substr(2)),
        .size = 8,
        .dtype = DType::Int64,
        .swapped = swapped};
  }
  int64_t count = 0;
  const char* end = code.data() + code.size();
  if (code.size() < 2 || std::from_chars(code.data() + 1, end, count).ptr != end) {
    return unsupported;
  }
  if (code[0] == 'V') return sized({.kind = Class::Opaque, .text = "opaque"}, count);
  if (code[0] != 'S' && code[0] != 'U') return unsupported;
  Type text{.kind = Class::FixedString, .utf32 = code[0] == 'U'};
  text.text = fmt::format("string of {} {}", count, text.utf32 ? "characters" : "bytes");
  text.swapped = swapped && text.utf32;
  return sized(std::move(text), product(Shape{count, code[0] == 'U' ? 4 : 1}));
}

Type record_type(std::vector<Type> members) {
  Type record{.kind = Class::Compound, .text = "compound"};
  int64_t bytes = 0;
  for (Type& member : members) {
    // Nothing tells where the members behind it lie.
    if (member.kind == Class::Unsupported) return {.text = member.text, .size = 1};
    member.offset = bytes;
    bytes = sum(bytes, member.size);
    if (!member.name.empty()) record.parts.push_back(std::move(member));
  }
  return sized(std::move(record), bytes);
}

Type array_type(Type item, Shape dims) {
  if (dims.empty() || item.kind == Class::Unsupported) return item;
  const int64_t bytes = product(Shape{product(dims), item.size});
  Type array{.kind = Class::Array, .text = "array of " + item.text, .dims = std::move(dims)};
  array.parts.push_back(std::move(item));
  return sized(std::move(array), bytes);
}

}  // namespace batchmill
