#include "keras_store/split_lists.h"

#include <algorithm>

namespace batchmill {
namespace {

std::string part_name(const std::string& name, size_t index) {
  return name + std::to_string(index);
}

bool is_list(const StoredValue& value) {
  return (std::holds_alternative<Array>(value) || std::holds_alternative<Text>(value)) &&
         !shape_of(value).empty();
}

int64_t length_of(const StoredValue& list) { return shape_of(list)[0]; }

// The numbers or strings in one item.
int64_t item_width(const Shape& shape) { return product(std::span(shape).subspan(1)); }

int64_t item_bytes(const StoredValue& list) {
  // A string of variable length is a record of this size, which points to its bytes.
  constexpr int64_t kHeapRecord = 16;
  if (const auto* text = std::get_if<Text>(&list)) {
    return item_width(text->shape) * (text->width > 0 ? text->width : kHeapRecord);
  }
  const auto& array = std::get<Array>(list);
  return item_width(array.shape) * item_size(array.dtype);
}

bool continues(const StoredValue& first, const StoredValue& next) {
  const Shape a = shape_of(first);
  const Shape b = shape_of(next);
  const auto* array = std::get_if<Array>(&first);
  return first.index() == next.index() &&
         std::equal(a.begin() + 1, a.end(), b.begin() + 1, b.end()) &&
         (!array || array->dtype == std::get<Array>(next).dtype);
}

std::vector<StoredValue> find_parts(const std::string& name, const FindAttribute& find) {
  std::vector<StoredValue> parts;
  while (std::optional<StoredValue> part = find(part_name(name, parts.size()))) {
    if (!is_list(*part) || (!parts.empty() && !continues(parts[0], *part))) break;
    parts.push_back(*std::move(part));
  }
  if (parts.size() < 2) parts.clear();
  return parts;
}

StoredValue slice(const StoredValue& list, int64_t begin, int64_t count) {
  Shape shape = shape_of(list);
  shape[0] = count;
  if (const auto* text = std::get_if<Text>(&list)) {
    const auto first = text->items.begin() + begin * item_width(shape);
    return Text{shape, {first, first + product(shape)}, text->width, text->utf8};
  }
  const auto& array = std::get<Array>(list);
  return Array{array.dtype, shape, Buffer(array.data, array.data.get() + begin * item_bytes(list))};
}

// As few parts as fit, with the longer ones first: what NumPy's array_split gives Keras.
std::vector<StoredValue> split(const StoredValue& list) {
  const int64_t bytes = item_bytes(list);
  if (bytes > kMostListBytes) {
    fail<ValueError>("an item of the list has {} bytes, over the limit of {}; store it as an array",
                     bytes, kMostListBytes);
  }
  const auto* text = std::get_if<Text>(&list);
  if (text && product(text->shape) != std::ssize(text->items)) {
    fail<ValueError>("the number of strings does not match their shape");
  }
  const int64_t length = length_of(list);
  const int64_t count = ceil_div(length, kMostListBytes / bytes);
  std::vector<StoredValue> parts;
  for (int64_t i = 0, begin = 0; i < count; ++i) {
    parts.push_back(slice(list, begin, length / count + (i < length % count ? 1 : 0)));
    begin += length_of(parts.back());
  }
  return parts;
}

}  // namespace

std::optional<StoredValue> join_list(const std::string& name, const FindAttribute& find) {
  const std::vector<StoredValue> parts = find_parts(name, find);
  if (parts.empty()) return std::nullopt;
  Shape shape = shape_of(parts[0]);
  for (const StoredValue& part : std::span(parts).subspan(1)) shape[0] += length_of(part);
  if (const auto* first = std::get_if<Text>(parts.data())) {
    Text joined{shape, {}, first->width, first->utf8};
    for (const StoredValue& part : parts) {
      const auto& text = std::get<Text>(part);
      joined.items.insert(joined.items.end(), text.items.begin(), text.items.end());
      joined.width = joined.width > 0 && text.width > 0 ? std::max(joined.width, text.width) : 0;
    }
    return joined;
  }
  Array joined = Array::empty(std::get<Array>(parts[0]).dtype, shape);
  std::byte* out = joined.data.get();
  for (const StoredValue& part : parts) {
    out = std::copy_n(std::get<Array>(part).data.get(), length_of(part) * item_bytes(part), out);
  }
  return joined;
}

std::vector<std::string> split_parts(const std::string& name, const FindAttribute& find) {
  const std::vector<StoredValue> parts = find_parts(name, find);
  std::vector<std::string> names;
  int64_t bytes = 0;
  for (const StoredValue& part : parts) {
    const int64_t shorter = length_of(parts[0]) - length_of(part);
    if (shorter != 0 && shorter != 1) break;
    names.push_back(part_name(name, names.size()));
    bytes += length_of(part) * item_bytes(part);
  }
  if (names.size() < 2 || bytes <= kMostListBytes) names.clear();
  return names;
}

AttributePlan plan_attribute(const std::string& name, const std::optional<StoredValue>& value,
                             const FindAttribute& find) {
  AttributePlan plan{split_parts(name, find)};
  const size_t old_parts = plan.remove.size();
  if (find(name)) plan.remove.push_back(name);
  if (!value) return plan;
  if (!is_list(*value) || length_of(*value) * item_bytes(*value) <= kMostListBytes) {
    plan.write.emplace_back(name, *value);
    return plan;
  }
  for (StoredValue& part : split(*value)) {
    plan.write.emplace_back(part_name(name, plan.write.size()), std::move(part));
  }
  // Keras would also take an attribute just past the last part for one of them.
  for (size_t i = old_parts; i <= plan.write.size(); ++i) {
    const std::string part = part_name(name, i);
    if (find(part) || !split_parts(part, find).empty()) {
      fail<KeyError>("the list has to be split into {0}0 to {0}{1}, but '{2}' is in the way", name,
                     plan.write.size() - 1, part);
    }
  }
  return plan;
}

}  // namespace batchmill
