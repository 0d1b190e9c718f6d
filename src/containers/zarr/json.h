#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

#include "batchmill/batch.h"
#include "core/base.h"

/// Zarr's metadata documents. All of this throws Damage.
namespace batchmill::zarr {

using Json = nlohmann::json;

inline constexpr size_t kMostAxes = 32;

/// Also takes the bare NaN and Infinity that Python writes. Refuses deep nesting.
Json parse_document(std::string_view text);

std::string json_text(const Json& value);

bool is_int64(const Json* value);

/// A member that must be there.
const Json& member(const Json& object, const char* name);

/// A member that is null where it is not there.
const Json& optional_member(const Json& object, const std::string& name);

/// Throws "expected `wanted`, found ...".
[[noreturn]] void refuse(std::string_view wanted, const Json& found);

/// `what` names the value for an error.
const std::string& text_of(const Json& value, std::string_view what);
int64_t size_of(const Json& value, std::string_view what);
Shape sizes_of(const Json& value, std::string_view what);
/// Null is a list of nothing.
const Json::array_t& list_of(const Json& value, std::string_view what);

/// A codec, type, grid or key encoding of version 3: a name, alone or with a configuration.
struct Extension {
  Extension(const Json& value, std::string_view what);

  const std::string& name;
  const Json& configuration;
};

/// Numbers and strings, alone or in even lists, as they are. Anything else is its JSON text.
Value attribute_value(const Json& value);

}  // namespace batchmill::zarr
