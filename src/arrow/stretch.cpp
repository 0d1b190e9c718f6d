#include "arrow/stretch.h"

#include <cstring>

#include "core/dtype.h"

namespace batchmill::arrow {
namespace {

std::int32_t int32_at(const void* bytes, int64_t offset) {
  std::int32_t value = 0;
  std::memcpy(&value, static_cast<const char*>(bytes) + offset, sizeof value);
  return value;
}

DType dtype_for(std::string_view format) {
  if (const size_t at = kNumberFormats.find(format); format.size() == 1 && at != format.npos) {
    return static_cast<DType>(at);
  }
  if (format == "tdD" || format == "tts" || format == "ttm") return DType::Int32;
  if (format.starts_with('t') && !format.starts_with("ti")) return DType::Int64;
  fail<NoColumnForm>("its Arrow type (format '{}') has no column form", format);
}

}  // namespace

int64_t integer_at(const Array& array, int64_t i) {
  return visit_integer(array.dtype, [&]<class T>(T value) {
    std::memcpy(&value, array.data.get() + i * sizeof(T), sizeof(T));
    return static_cast<int64_t>(+value);
  });
}

std::string_view Stretch::metadata(std::string_view key) const {
  if (!type->metadata) return {};
  const char* at = type->metadata + 4;
  const auto next = [&] {
    const std::string_view text(at + 4, int32_at(at, 0));
    at += 4 + text.size();
    return text;
  };
  for (std::int32_t left = int32_at(type->metadata, 0); left > 0; --left) {
    const std::string_view own_key = next();
    const std::string_view value = next();
    if (own_key == key) return value;
  }
  return {};
}

Stretch Stretch::child(int64_t index, int64_t first, int64_t length) const {
  if (index >= type->n_children || (array && index >= array->n_children)) {
    fail<ValueError>("an Arrow array of the format '{}' lacks its child {}", format(), index);
  }
  if (length == 0) return {type->children[index], nullptr, 0, 0, nullptr};
  const ArrowArray* own = array->children[index];
  if (first < 0 || length < 0 || length > own->length - first) {
    fail<ValueError>("an Arrow array refers to {} values from {} of a child that has {}", length,
                     first, own->length);
  }
  return {type->children[index], own, own->offset + first, length, owner};
}

Stretch Stretch::dictionary() const {
  const ArrowArray* own = array ? array->dictionary : nullptr;
  return {type->dictionary, own, own ? own->offset : 0, own ? own->length : 0, owner};
}

bool Stretch::bit(int64_t buffer, int64_t i) const {
  const auto* bits = static_cast<const std::uint8_t*>(array->buffers[buffer]);
  return (bits[(begin + i) / 8] >> ((begin + i) % 8) & 1) != 0;
}

bool Stretch::is_null(int64_t i) const {
  return array->null_count != 0 && array->buffers[0] && !bit(0, i);
}

int64_t Stretch::null_count() const {
  if (count == 0 || array->null_count == 0) return 0;
  int64_t nulls = 0;
  for (int64_t i = 0; i < count; ++i) nulls += is_null(i) ? 1 : 0;
  return nulls;
}

Array Stretch::view(int64_t buffer, DType dtype, int64_t first, int64_t length) const {
  if (length == 0) return Array::empty(dtype, {0});
  if (buffer >= array->n_buffers || !array->buffers[buffer]) {
    fail<ValueError>("an Arrow array of the format '{}' lacks its buffer {}", format(), buffer);
  }
  auto* bytes = static_cast<std::byte*>(const_cast<void*>(array->buffers[buffer]));
  return {dtype, {length}, Buffer(owner, bytes + first * item_size(dtype))};
}

Array Stretch::offsets() const {
  if (count == 0) return Array::copy_of(std::vector<int64_t>{0});
  const bool is_large = format() == "+L" || format() == "U" || format() == "Z";
  return view(1, is_large ? DType::Int64 : DType::Int32, begin, count + 1);
}

Array Stretch::numbers() const {
  const DType dtype = dtype_for(format());
  if (dtype != DType::Bool) return view(1, dtype, begin, count);
  Array flags = Array::empty(DType::Bool, {count});
  const auto values = flags.values<bool>();
  for (int64_t i = 0; i < count; ++i) values[i] = bit(1, i);
  return flags;
}

bool Stretch::holds_text() const {
  const std::string_view own = format();
  return own == "u" || own == "U" || own == "vu" || own == "z" || own == "Z" || own == "vz" ||
         own.starts_with("w:");
}

// Each view is 16 bytes: a length, and then the string itself or the buffer and offset of it.
Strings Stretch::viewed_strings() const {
  constexpr int64_t kViewBytes = 16;
  const Array views = view(1, DType::UInt8, begin * kViewBytes, count * kViewBytes);
  Strings strings{.offsets = Array::empty(DType::Int64, {count + 1})};
  const auto ends = strings.offsets.values<int64_t>();
  ends[0] = 0;
  for (int64_t i = 0; i < count; ++i) {
    ends[i + 1] = ends[i] + (is_null(i) ? 0 : int32_at(views.data.get(), i * kViewBytes));
  }
  strings.bytes = Array::empty(DType::UInt8, {ends[count]});
  for (int64_t i = 0; i < count; ++i) {
    const std::byte* own = views.data.get() + i * kViewBytes;
    const int64_t length = ends[i + 1] - ends[i];
    const std::byte* text = own + 4;
    if (length > 12) {
      text =
          static_cast<const std::byte*>(array->buffers[2 + int32_at(own, 8)]) + int32_at(own, 12);
    }
    std::copy_n(text, length, strings.bytes.data.get() + ends[i]);
  }
  return strings;
}

Strings Stretch::strings() const {
  Strings strings;
  if (format().starts_with('v')) {
    strings = viewed_strings();
  } else if (format().starts_with("w:")) {
    const int64_t width = std::stoll(std::string(format().substr(2)));
    strings = {view(1, DType::UInt8, begin * width, count * width),
               Array::empty(DType::Int64, {count + 1})};
    int64_t next = 0;
    for (int64_t& offset : strings.offsets.values<int64_t>()) offset = width * next++;
  } else {
    strings.offsets = offsets();
    strings.bytes = view(2, DType::UInt8, 0, integer_at(strings.offsets, count));
  }
  strings.shape = {count};
  if (null_count() > 0) {
    const auto missing = strings.missing.emplace(Array::empty(DType::Bool, {count})).values<bool>();
    for (int64_t i = 0; i < count; ++i) missing[i] = is_null(i);
  }
  return strings;
}

}  // namespace batchmill::arrow
