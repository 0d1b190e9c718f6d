#include <algorithm>

#include "containers/zarr/json.h"

namespace batchmill::zarr {
namespace {

// Whether `value` is a box of that shape. Its leaves go to `items`.
bool flatten(const Json& value, std::span<const int64_t> shape, std::vector<const Json*>& items) {
  if (shape.empty()) {
    items.push_back(&value);
    return true;
  }
  return value.is_array() && std::cmp_equal(value.size(), shape[0]) &&
         std::all_of(value.begin(), value.end(),
                     [&](const Json& part) { return flatten(part, shape.subspan(1), items); });
}

template <class T>
batchmill::Array numbers_of(const std::vector<const Json*>& items, DType dtype,
                            const Shape& shape) {
  const batchmill::Array array = batchmill::Array::empty(dtype, shape);
  std::ranges::transform(items, array.values<T>().begin(),
                         [](const Json* item) { return item->get<T>(); });
  return array;
}

Strings strings_of(const std::vector<std::string>& texts, Shape shape) {
  Strings strings = Strings::copy_of(texts);
  strings.shape = std::move(shape);
  return strings;
}

}  // namespace

Value attribute_value(const Json& value) {
  Shape shape;
  for (const Json* at = &value; at->is_array(); at = &at->front()) {
    shape.push_back(static_cast<int64_t>(at->size()));
    if (at->empty()) break;
  }
  std::vector<const Json*> items;
  const bool is_box = shape.size() <= kMostAxes && flatten(value, shape, items);
  const auto all = [&](auto test) { return is_box && std::ranges::all_of(items, test); };
  if (all(is_int64)) return numbers_of<int64_t>(items, DType::Int64, shape);
  if (all(&Json::is_number_unsigned)) return numbers_of<uint64_t>(items, DType::UInt64, shape);
  if (all(&Json::is_number)) return numbers_of<double>(items, DType::Float64, shape);
  if (all(&Json::is_boolean)) return numbers_of<bool>(items, DType::Bool, shape);
  if (!all(&Json::is_string)) return strings_of({json_text(value)}, {});
  std::vector<std::string> texts;
  texts.reserve(items.size());
  for (const Json* item : items) texts.push_back(item->get<std::string>());
  return strings_of(texts, shape);
}

}  // namespace batchmill::zarr
