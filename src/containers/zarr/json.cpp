#include "containers/zarr/json.h"

#include <json/reader.h>

#include <algorithm>
#include <cmath>

#include "core/text.h"

namespace batchmill::zarr {
namespace {

constexpr int kMostNesting = 100;
// Each value takes about 100 bytes once it is parsed.
constexpr int64_t kMostCommas = int64_t{1} << 22;

// JsonCpp parses, since nlohmann's library cannot read the bare NaN that Python writes.
Json converted(const ::Json::Value& value) {
  if (value.isString()) return value.asString();
  if (value.isBool()) return value.asBool();
  if (value.type() == ::Json::realValue) return value.asDouble();
  if (value.isUInt64()) return value.asUInt64();
  if (value.isInt64()) return value.asInt64();
  if (value.isNull()) return nullptr;
  Json out = value.isArray() ? Json::array() : Json::object();
  for (auto at = value.begin(); at != value.end(); ++at) {
    (value.isArray() ? out.emplace_back() : out[at.name()]) = converted(*at);
  }
  return out;
}

}  // namespace

Json parse_document(std::string_view text) try {
  if (std::ranges::count(text, ',') > kMostCommas) {
    fail<Damage>("it is over the limit of {} commas", count_text(kMostCommas));
  }
  ::Json::CharReaderBuilder options;
  options["allowSpecialFloats"] = options["failIfExtra"] = true;
  options["allowComments"] = false;
  options["stackLimit"] = kMostNesting;
  ::Json::Value parsed;
  std::string cause;
  const std::unique_ptr<::Json::CharReader> reader(options.newCharReader());
  if (!reader->parse(text.data(), text.data() + text.size(), &parsed, &cause)) {
    // The first error is "* Line 1, Column 2", and its reason on the next line.
    cause.replace(cause.find('\n'), 2, ":");
    fail<Damage>("it is not valid JSON: {:.200}", printable(cause.substr(2, cause.find('\n') - 2)));
  }
  Json document = converted(parsed);
  if (!document.is_object()) refuse("a JSON object", document);
  return document;
} catch (const ::Json::Exception&) {
  fail<Damage>("it is nested over {} levels deep", kMostNesting);
}

std::string json_text(const Json& value) {
  return value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

bool is_int64(const Json* value) {
  return value->is_number_unsigned() ? value->get<uint64_t>() <= INT64_MAX
                                     : value->is_number_integer();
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
  const std::string text = found.dump(-1, ' ', true, Json::error_handler_t::replace);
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

}  // namespace batchmill::zarr
