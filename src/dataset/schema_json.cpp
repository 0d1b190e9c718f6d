// Version 1 is {"format": "batchmill.schema", "version": 1, "fields": [...]}. A field has "name",
// "kind", "dtype" and "shape", with null for a ragged axis, and where they apply "categories",
// "ordered", "columns" and "enum", a list of [name, value]. What JSON cannot hold is wrapped: text
// that is not UTF-8 as {"bytes": [...]}, and a number that is not finite as {"float": "inf"}.

#include "batchmill/schema_json.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <set>

#include "core/dtype.h"
#include "core/text.h"
#include "core/utf8.h"

namespace batchmill {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::string_view kFormat = "batchmill.schema";
constexpr int kVersion = 1;
constexpr int kMostNesting = 16;

Json written(const std::string& text) {
  if (is_utf8(text)) return text;
  return {{"bytes", std::vector<std::uint8_t>(text.begin(), text.end())}};
}

Json written(const Label& label) {
  if (const auto* text = std::get_if<std::string>(&label)) return written(*text);
  if (const auto* real = std::get_if<double>(&label); real && !std::isfinite(*real)) {
    return {{"float", std::isnan(*real) ? "nan" : *real > 0 ? "inf" : "-inf"}};
  }
  return std::visit([](const auto& number) { return Json(number); }, label);
}

template <class Item>
Json written(const std::vector<Item>& items) {
  Json list = Json::array();
  for (const Item& item : items) list.push_back(written(item));
  return list;
}

Json written(const Field& field) {
  Json out{{"name", written(field.name)},
           {"kind", kind_name(field.kind)},
           {"dtype", field.kind == Kind::String ? "string" : dtype_name(field.dtype)},
           {"shape", Json::array()}};
  for (const int64_t size : field.shape) {
    out["shape"].push_back(size == kRaggedAxis ? Json() : Json(size));
  }
  if (field.categories) {
    out["categories"] = written(*field.categories);
    out["ordered"] = field.ordered;
  }
  if (field.columns) out["columns"] = written(*field.columns);
  for (const auto& [name, value] : field.enum_values) {
    out["enum"].push_back(Json::array({written(name), value}));
  }
  return out;
}

[[noreturn]] void refuse(std::string_view wanted, const Json& found) {
  fail<Damage>("expected {}, found {}", wanted, abridged(found.dump(-1, ' ', true), 80));
}

const Json& member(const Json& object, const char* name) {
  if (!object.is_object() || !object.contains(name)) fail<Damage>("'{}' is missing", name);
  return object[name];
}

template <class Read>
auto list_from(const Json& object, const char* name, const Read& read) {
  const Json& list = member(object, name);
  if (!list.is_array()) refuse(fmt::format("a list for '{}'", name), list);
  std::vector<decltype(read(list))> items;
  for (const Json& item : list) items.push_back(read(item));
  return items;
}

int64_t integer_from(const Json& value) {
  if (!value.is_number_integer() ||
      (value.is_number_unsigned() && value.get<uint64_t>() > INT64_MAX))
    refuse("an integer", value);
  return value.get<int64_t>();
}

bool flag_from(const Json& value) {
  if (!value.is_boolean()) refuse("true or false", value);
  return value.get<bool>();
}

std::string text_from(const Json& value) {
  if (value.is_string()) return value.get<std::string>();
  if (!value.contains("bytes")) refuse("text", value);
  const std::vector<int64_t> bytes = list_from(value, "bytes", integer_from);
  if (std::ranges::any_of(bytes, [](int64_t byte) { return byte < 0 || byte > 255; }))
    refuse("bytes", value);
  return {bytes.begin(), bytes.end()};
}

Label label_from(const Json& value) {
  if (value.is_boolean()) return value.get<bool>();
  if (value.is_number_float()) return value.get<double>();
  if (value.is_number()) return integer_from(value);
  if (!value.contains("float")) return text_from(value);
  const std::string word = text_from(value["float"]);
  if (word != "inf" && word != "-inf" && word != "nan") refuse("inf, -inf or nan", value);
  return std::stod(word);
}

Kind kind_from(const Json& value) {
  for (const Kind kind : {Kind::Dense, Kind::Sparse, Kind::Ragged, Kind::String}) {
    if (text_from(value) == kind_name(kind)) return kind;
  }
  refuse("dense, sparse, ragged or string", value);
}

DType dtype_from(const Json& value) try {
  return parse_dtype(text_from(value));
} catch (const TypeError&) {
  refuse("the name of a dtype", value);
}

int64_t size_from(const Json& value) {
  if (value.is_null()) return kRaggedAxis;
  if (integer_from(value) < 0) refuse("a size or null", value);
  return integer_from(value);
}

void require_consistent(const Field& field) {
  const bool varies = !field.shape.empty() && field.shape[0] == kRaggedAxis;
  if (varies != (field.kind == Kind::Ragged) ||
      (field.kind == Kind::Sparse && field.shape.size() != 1)) {
    fail<Damage>("a {} field cannot have the shape {}", kind_name(field.kind),
                 shape_text(field.shape));
  }
  if (field.columns && (field.shape.empty() || field.shape.back() != std::ssize(*field.columns))) {
    fail<Damage>("it names {} columns, but has the shape {}", field.columns->size(),
                 shape_text(field.shape));
  }
  if (field.categories && !is_integer(field.dtype)) fail<Damage>("its codes are not integers");
}

Field field_from(const Json& value) {
  Field field{.name = text_from(member(value, "name"))};
  try {
    field.kind = kind_from(member(value, "kind"));
    if (field.kind != Kind::String) field.dtype = dtype_from(member(value, "dtype"));
    field.shape = list_from(value, "shape", size_from);
    if (value.contains("categories")) {
      field.categories =
          std::make_shared<const std::vector<Label>>(list_from(value, "categories", label_from));
      field.ordered = flag_from(member(value, "ordered"));
    }
    if (value.contains("columns")) {
      field.columns =
          std::make_shared<const std::vector<std::string>>(list_from(value, "columns", text_from));
    }
    if (value.contains("enum")) {
      field.enum_values = list_from(value, "enum", [](const Json& pair) {
        if (!pair.is_array() || pair.size() != 2) refuse("a name and a value", pair);
        return std::pair(text_from(pair[0]), integer_from(pair[1]));
      });
    }
    require_consistent(field);
  } catch (const Damage& damage) {
    fail<Damage>("the field '{}': {}", printable(field.name), damage.what());
  }
  return field;
}

Json parsed(std::string_view text) {
  // Copying and printing a value both recurse.
  const auto limit = [](int depth, Json::parse_event_t, Json&) {
    if (depth > kMostNesting) fail<Damage>("it nests too deeply");
    return true;
  };
  try {
    return Json::parse(text, limit);
  } catch (const Json::exception& error) {
    const std::string_view why = error.what();
    fail<Damage>("it is not JSON: {}", printable(abridged(why.substr(why.find(' ') + 1), 200)));
  }
}

}  // namespace

std::string schema_to_json(const Schema& schema) {
  Json fields = Json::array();
  for (const Field& field : schema) fields.push_back(written(field));
  return Json{{"format", kFormat}, {"version", kVersion}, {"fields", std::move(fields)}}.dump();
}

Schema schema_from_json(std::string_view text) try {
  const Json document = parsed(text);
  if (const Json& format = member(document, "format"); text_from(format) != kFormat) {
    refuse(fmt::format("the format \"{}\"", kFormat), format);
  }
  const int64_t version = integer_from(member(document, "version"));
  if (version > kVersion) {
    fail<ValueError>("the schema has version {}, but this batchmill reads up to {}; upgrade it",
                     version, kVersion);
  }
  if (version < 1) refuse("a version from 1 on", version);
  Schema schema(list_from(document, "fields", field_from));
  std::set<std::string_view> names;
  for (const Field& field : schema) {
    if (!names.insert(field.name).second) {
      fail<Damage>("two fields are named '{}'", printable(field.name));
    }
  }
  return schema;
} catch (const Damage& damage) {
  fail<ValueError>("not a saved schema: {}", damage.what());
}

}  // namespace batchmill
