#include "containers/zarr/json.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/text.h"

namespace batchmill::zarr {
namespace {

constexpr int kMostNesting = 100;
constexpr size_t kMostAxes = 32;

// JSON has no word for these, so they pass through the parser as strings that start with a null.
constexpr std::pair<std::string_view, double> kBareWords[] = {
    {"NaN", std::numeric_limits<double>::quiet_NaN()},
    {"Infinity", std::numeric_limits<double>::infinity()},
    {"-Infinity", -std::numeric_limits<double>::infinity()}};

std::string with_words_quoted(std::string_view text) {
  std::string out;
  size_t copied = 0;
  int depth = 0;
  bool in_string = false;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '"') in_string = !in_string;
    if (c == '\\') ++i;
    if (in_string) continue;
    if (c == ']' || c == '}') depth = std::max(0, depth - 1);
    if ((c == '[' || c == '{') && ++depth > kMostNesting) {
      fail<Damage>("it is nested over {} levels deep", kMostNesting);
    }
    for (const auto& [word, number] : kBareWords) {
      if (c != word[0] || text.substr(i, word.size()) != word) continue;
      out.append(text.substr(copied, i - copied)).append("\"\\u0000").append(word).append("\"");
      copied = i + word.size();
      i = copied - 1;
    }
  }
  return out.append(text.substr(copied));
}

void restore_words(Json& value) {
  if (value.is_structured()) {
    for (Json& part : value) restore_words(part);
  }
  const auto* text = value.get_ptr<const std::string*>();
  if (!text || !text->starts_with('\0')) return;
  const auto* bare = std::ranges::find(kBareWords, std::string_view(*text).substr(1),
                                       &std::pair<std::string_view, double>::first);
  if (bare != std::end(kBareWords)) value = bare->second;
}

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
Array numbers_of(const std::vector<const Json*>& items, DType dtype, const Shape& shape) {
  const Array array = Array::empty(dtype, shape);
  std::ranges::transform(items, array.values<T>().begin(),
                         [](const Json* item) { return item->get<T>(); });
  return array;
}

Strings strings_of(const std::vector<std::string>& texts, Shape shape) {
  Strings strings = Strings::copy_of(texts);
  strings.shape = std::move(shape);
  return strings;
}

bool is_int64(const Json* value) {
  return value->is_number_unsigned() ? value->get<uint64_t>() <= INT64_MAX
                                     : value->is_number_integer();
}

}  // namespace

Json parse_document(std::string_view text) try {
  const std::string quoted = with_words_quoted(text);
  Json document = Json::parse(quoted);
  if (quoted.size() > text.size()) restore_words(document);
  if (!document.is_object()) refuse("a JSON object", document);
  return document;
} catch (const Json::exception& error) {
  const std::string_view cause = error.what();
  fail<Damage>("it is not valid JSON:{}", printable(cause.substr(cause.find(']') + 1, 200)));
}

const Json& optional_member(const Json& object, const std::string& name) {
  static const Json kNull;
  const auto found = object.find(name);
  return found == object.end() ? kNull : *found;
}

const Json& member(const Json& object, const char* name) {
  const Json& found = optional_member(object, name);
  if (found.is_null()) fail<Damage>("its metadata lacks '{}'", name);
  return found;
}

void refuse(std::string_view wanted, const Json& found) {
  const std::string text = found.dump(-1, ' ', true);
  fail<Damage>("expected {}, found {:.80}{}", wanted, text, text.size() > 80 ? "..." : "");
}

const std::string& text_of(const Json& value, std::string_view what) {
  if (!value.is_string()) refuse(fmt::format("a string for {}", what), value);
  return value.get_ref<const std::string&>();
}

int64_t size_of(const Json& value, std::string_view what) {
  if (is_int64(&value) && value.get<int64_t>() >= 0) return value.get<int64_t>();
  // Writers in R and JavaScript may give 100000 as 1e+05.
  const double number = value.is_number_float() ? value.get<double>() : -1;
  if (number >= 0 && number < 0x1p53 && number == std::floor(number)) {
    return static_cast<int64_t>(number);
  }
  refuse(fmt::format("a size from 0 to 2^63 in {}", what), value);
}

Shape sizes_of(const Json& value, std::string_view what) {
  if (!value.is_array() || value.size() > kMostAxes) {
    refuse(fmt::format("a list of up to {} sizes for {}", kMostAxes, what), value);
  }
  Shape sizes;
  for (const Json& size : value) sizes.push_back(size_of(size, what));
  return sizes;
}

const Json::array_t& list_of(const Json& value, std::string_view what) {
  static const Json::array_t kNothing;
  if (value.is_null()) return kNothing;
  if (!value.is_array()) refuse(fmt::format("a list for {}", what), value);
  return value.get_ref<const Json::array_t&>();
}

Extension::Extension(const Json& value, std::string_view what)
    : name(text_of(value.is_object() ? optional_member(value, "name") : value, what)),
      configuration(optional_member(value, "configuration")) {}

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
  if (!all(&Json::is_string)) return strings_of({value.dump()}, {});
  std::vector<std::string> texts;
  texts.reserve(items.size());
  for (const Json* item : items) texts.push_back(item->get<std::string>());
  return strings_of(texts, shape);
}

}  // namespace batchmill::zarr
