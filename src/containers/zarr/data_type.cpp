#include "chunked/numpy_type.h"
#include "containers/zarr/parsing.h"

namespace batchmill::zarr {
namespace {

using Class = Type::Class;

Type supported(Type type) {
  if (type.kind == Class::Unsupported) throw Unsupported("data type", type.text);
  return type;
}

// A member is [name, type] or [name, type, shape], or in version 3 also an object.
Type record_of(const Json& members, Type (*type_of)(const Json&)) {
  std::vector<Type> types;
  for (const Json& one : list_of(members, "the members of a type")) {
    const bool is_list = one.is_array() && (one.size() == 2 || one.size() == 3);
    if (!is_list && !one.is_object()) refuse("a name and a type for a member", one);
    Type type = type_of(is_list ? one[1] : member(one, "data_type"));
    if (type.is_variable()) throw Unsupported("data type", "compound of " + type.text);
    if (is_list && one.size() == 3) type = array_type(type, sizes_of(one[2], "a member's shape"));
    type.name = text_of(is_list ? one[0] : member(one, "name"), "a member's name");
    types.push_back(std::move(type));
  }
  return record_type(std::move(types));
}

}  // namespace

Type variable_text() {
  return {.kind = Class::VariableString, .text = "string", .size = 4, .utf8 = true};
}

Type variable_sequence(Type item) {
  Type sequence{.kind = Class::Sequence, .text = "sequence of " + item.text, .size = 4};
  if (item.kind != Class::Number) throw Unsupported("data type", sequence.text);
  sequence.parts.push_back(std::move(item));
  return sequence;
}

Type type_of_version_2(const Json& dtype) {
  if (dtype.is_array()) return record_of(dtype, type_of_version_2);
  return supported(numpy_type(text_of(dtype, "the data type")));
}

Type type_of_version_3(const Json& data_type) {
  const Extension type(data_type, "the data type");
  const std::string& name = type.name;
  const auto setting = [&](const char* key) {
    return size_of(member(type.configuration, key), key);
  };
  const auto of_bytes = [&](char letter, int64_t unit) {
    const int64_t bytes = setting("length_bytes");
    if (bytes % unit != 0) refuse("whole characters in the data type", data_type);
    return numpy_type(fmt::format("{}{}", letter, bytes / unit));
  };
  if (name == "string") return variable_text();
  if (name == "bytes" || name == "variable_length_bytes")
    return variable_sequence(numpy_type("u1"));
  if (name == "fixed_length_utf32") return of_bytes('U', 4);
  if (name == "null_terminated_bytes") return of_bytes('S', 1);
  if (name == "raw_bytes") return of_bytes('V', 1);
  if (name == "struct" || name == "structured") {
    return record_of(member(type.configuration, "fields"), type_of_version_3);
  }
  if (name == "numpy.datetime64" || name == "numpy.timedelta64") {
    const int64_t scale = setting("scale_factor");
    return numpy_type(fmt::format("{}8[{}{}]", name == "numpy.datetime64" ? 'M' : 'm',
                                  scale == 1 ? "" : std::to_string(scale),
                                  text_of(member(type.configuration, "unit"), "the unit")));
  }
  // "r24" is three bytes with no meaning.
  if (name.size() > 1 && name.size() < 10 && name[0] == 'r' &&
      name.find_first_not_of("0123456789", 1) == std::string::npos) {
    if (const int bits = std::stoi(name.substr(1)); bits % 8 == 0) {
      return numpy_type(fmt::format("V{}", bits / 8));
    }
  }
  return supported(numpy_type(name));
}

void set_byte_order(Type& type, bool swapped) {
  type.swapped = swapped && (type.utf32 || (type.kind == Class::Number && type.size > 1));
  for (Type& part : type.parts) set_byte_order(part, swapped);
}

}  // namespace batchmill::zarr
