// The attribute calls of Node.

#include <algorithm>

#include "containers/hdf5/datatypes.h"
#include "containers/hdf5/file.h"
#include "containers/hdf5/locked_naming.h"
#include "containers/hdf5/node.h"
#include "core/dtype.h"

namespace batchmill::hdf5 {
namespace {

constexpr std::string_view kAction = "read it";

Array read_numbers(hid_t attribute, hid_t memory_type, const Type& type, const Shape& shape) {
  Array array = Array::empty(type.dtype, shape);
  if (array.size() > 0) check(H5Aread(attribute, memory_type, array.data.get()), kAction);
  if (type.swapped) swap_bytes(array.data.get(), array.dtype, array.size());
  return array;
}

Strings read_texts(hid_t attribute, hid_t memory_type, const Type& type, const Shape& shape) {
  std::vector<std::string> texts;
  const int64_t count = product(shape);
  if (count > 0 && type.kind == Type::Class::VariableString) {
    std::vector<char*> pointers(count);
    check(H5Aread(attribute, memory_type, static_cast<void*>(pointers.data())), kAction);
    for (const char* text : pointers) texts.emplace_back(text ? text : "");
    reclaim(memory_type, make_space({count}), static_cast<void*>(pointers.data()));
  } else if (count > 0) {
    const Array bytes = Array::empty(DType::UInt8, {count, type.size});
    check(H5Aread(attribute, memory_type, bytes.data.get()), kAction);
    for (int64_t i = 0; i < count; ++i) {
      texts.emplace_back(type.unpadded(bytes.data.get() + i * type.size));
    }
  }
  Strings strings = Strings::copy_of(texts);
  strings.shape = shape;
  return strings;
}

Value read_attribute(hid_t attribute, hid_t file) {
  const Handle stored_type(H5Aget_type(attribute), kAction);
  const Handle space(H5Aget_space(attribute), kAction);
  const Type type = describe_type(stored_type, file);
  const Leaf leaf = leaf_of(type, {});
  Shape shape = H5Sget_simple_extent_type(space) == H5S_NULL ? Shape{0} : extent_of(space);
  shape.insert(shape.end(), leaf.dims.begin(), leaf.dims.end());
  const Type::Class kind = leaf.type.kind;
  const bool is_text = kind == Type::Class::FixedString || kind == Type::Class::VariableString;
  if (!is_text && kind != Type::Class::Number) {
    fail<Damage>("expected numbers or strings, found a {}", type.text);
  }
  const Handle memory_type = leaf_memory_type(stored_type, type, {});
  if (is_text) return read_texts(attribute, memory_type, leaf.type, shape);
  return read_numbers(attribute, memory_type, leaf.type, shape);
}

herr_t collect_name(hid_t /*object*/, const char* name, const H5A_info_t* /*info*/, void* out) {
  static_cast<std::vector<std::string>*>(out)->emplace_back(name);
  return 0;
}

bool is_empty(const Value& value) {
  const auto* array = std::get_if<Array>(&value);
  return (array ? array->size() : std::get<Strings>(value).size()) == 0;
}

}  // namespace

std::vector<std::string> Node::attribute_names() const {
  std::vector<std::string> names;
  locked_naming([&] { return origin(); },
                [&] {
                  names.clear();
                  check(H5Aiterate2(file_->object(hard_path_), H5_INDEX_NAME, H5_ITER_NATIVE,
                                    nullptr, collect_name, &names),
                        "list its attributes");
                });
  // Sorted here, for the reason given in `Node::names`.
  std::ranges::sort(names);
  return names;
}

std::optional<Value> Node::attribute(const std::string& name) const {
  return locked_naming([&] { return fmt::format("{}: the attribute '{}'", origin(), name); },
                       [&]() -> std::optional<Value> {
                         const Handle object = file_->object(hard_path_);
                         if (check(H5Aexists(object, name.c_str()), kAction) == 0)
                           return std::nullopt;
                         const Handle attribute(H5Aopen(object, name.c_str(), H5P_DEFAULT),
                                                kAction);
                         return read_attribute(attribute, file_->id());
                       });
}

std::optional<std::vector<std::string>> Node::texts_attribute(const std::string& name) const {
  const std::optional<Value> value = attribute(name);
  if (!value) return std::nullopt;
  std::vector<std::string> texts;
  if (is_empty(*value)) return texts;
  const auto* strings = std::get_if<Strings>(&*value);
  if (!strings) fail<FormatError>("{}: the attribute '{}' is not text", origin(), name);
  for (int64_t i = 0; i < strings->size(); ++i) texts.emplace_back((*strings)[i]);
  return texts;
}

std::optional<std::string> Node::text_attribute(const std::string& name) const {
  const auto texts = texts_attribute(name);
  if (!texts) return std::nullopt;
  if (texts->size() > 1) {
    fail<FormatError>("{}: expected one string in the attribute '{}', found {}", origin(), name,
                      texts->size());
  }
  return texts->empty() ? std::string() : texts->front();
}

std::optional<Shape> Node::integers_attribute(const std::string& name) const {
  const std::optional<Value> value = attribute(name);
  if (!value) return std::nullopt;
  if (is_empty(*value)) return Shape{};
  const auto* array = std::get_if<Array>(&*value);
  if (!array) fail<FormatError>("{}: the attribute '{}' is not numeric", origin(), name);
  Shape integers(array->size());
  convert(array->data.get(), array->dtype, reinterpret_cast<std::byte*>(integers.data()),
          DType::Int64, array->size());
  return integers;
}

}  // namespace batchmill::hdf5
