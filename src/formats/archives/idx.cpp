#include "formats/archives/idx.h"

#include <algorithm>
#include <optional>

#include "core/dtype.h"
#include "core/text.h"

namespace batchmill {
namespace {

constexpr int kMostAxes = 32;

std::optional<DType> dtype_of_code(char code) {
  switch (code) {
    case 0x08:
      return DType::UInt8;
    case 0x09:
      return DType::Int8;
    case 0x0b:
      return DType::Int16;
    case 0x0c:
      return DType::Int32;
    case 0x0d:
      return DType::Float32;
    case 0x0e:
      return DType::Float64;
    default:
      return {};
  }
}

}  // namespace

int idx_axes(std::string_view head) {
  if (head.size() < 4 || head[0] != 0 || head[1] != 0 || !dtype_of_code(head[2])) return 0;
  const int axes = static_cast<unsigned char>(head[3]);
  return axes <= kMostAxes ? axes : 0;
}

Array parse_idx(std::span<const std::byte> bytes) {
  const std::string_view text(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  Shape shape(idx_axes(text));
  if (shape.empty()) {
    fail<Damage>("expected an IDX header, found \"{}\"", printable(text.substr(0, 4)));
  }
  const size_t header = 4 + 4 * shape.size();
  if (bytes.size() < header) fail<Damage>("the file ends inside its IDX header");
  for (size_t at = 4; at < header; ++at) {
    int64_t& size = shape[at / 4 - 1];
    size = size << 8 | std::to_integer<int64_t>(bytes[at]);
  }
  const DType dtype = *dtype_of_code(text[2]);
  // No bytes would stand behind the number of such rows.
  if (product(std::span(shape).subspan(1)) == 0) {
    fail<Damage>("the IDX header gives the shape {}, whose rows are empty", shape_text(shape));
  }
  const auto values = bytes.subspan(header);
  const int64_t wanted = product(Shape{product(shape), item_size(dtype)});
  if (std::ssize(values) != wanted) {
    fail<Damage>("the IDX header promises {} of shape {}, which is {} bytes, but {} follow it",
                 dtype_name(dtype), shape_text(shape), count_text(wanted),
                 count_text(std::ssize(values)));
  }
  Array array = Array::empty(dtype, std::move(shape));
  std::ranges::copy(values, array.data.get());
  swap_bytes(array.data.get(), dtype, array.size());
  return array;
}

}  // namespace batchmill
