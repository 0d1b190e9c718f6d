#include "batchmill/stored_value.h"

#include <algorithm>

namespace batchmill {

Text Text::of(std::string text) { return {{}, {std::move(text)}}; }

Text Text::list_of(std::vector<std::string> items) {
  Text list{{std::ssize(items)}, std::move(items), 1, false};
  for (const std::string& item : list.items) {
    list.width = std::max<std::int64_t>(list.width, std::ssize(item));
  }
  return list;
}

Shape shape_of(const StoredValue& value) {
  if (const auto* array = std::get_if<Array>(&value)) return array->shape;
  if (const auto* text = std::get_if<Text>(&value)) return text->shape;
  if (const auto* records = std::get_if<Records>(&value)) return records->shape;
  if (const auto* opaque = std::get_if<Opaque>(&value)) {
    const Shape& shape = opaque->bytes.shape;
    return {shape.begin(), shape.end() - (shape.empty() ? 0 : 1)};
  }
  return {std::get<Ragged>(value).offsets.size() - 1};
}

}  // namespace batchmill
