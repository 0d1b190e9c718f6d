#include "containers/hdf5/whole_value.h"

#include <algorithm>

#include "containers/hdf5/dataset.h"
#include "containers/hdf5/datatypes.h"
#include "containers/hdf5/misses.h"
#include "core/dtype.h"

namespace batchmill::hdf5 {
namespace {

using Class = Type::Class;
using Members = std::vector<std::string>;

// H5Aread or H5Dread, given a memory type and a buffer.
using Read = std::function<herr_t(hid_t, void*)>;

constexpr std::string_view kReading = "read it";

Shape followed_by(Shape shape, const Shape& more) {
  shape.insert(shape.end(), more.begin(), more.end());
  return shape;
}

StoredValue assemble_at(const Type& type, const Shape& shape, Members& path,
                        const LeafReader& read_leaf) {
  const Leaf leaf = leaf_of(type, path);
  if (leaf.type.kind != Class::Compound) return read_leaf(path, leaf);
  Records records{followed_by(shape, leaf.dims)};
  for (const Type& part : leaf.type.parts) {
    path.push_back(part.name);
    records.names.push_back(part.name);
    records.members.push_back(assemble_at(type, shape, path, read_leaf));
    path.pop_back();
  }
  return records;
}

Text text_from_buffer(const Type& type, const Shape& shape, const std::byte* buffer) {
  const bool fixed = type.kind == Class::FixedString;
  Text text{shape, {}, fixed ? type.size : 0, type.utf8};
  for (int64_t i = 0, count = product(shape); i < count; ++i) {
    if (fixed) {
      text.items.emplace_back(type.unpadded(buffer + i * type.size));
    } else {
      const char* item = reinterpret_cast<const char* const*>(buffer)[i];
      text.items.emplace_back(item ? item : "");
    }
  }
  return text;
}

Ragged ragged_from_buffer(const Type& item, std::span<const hvl_t> rows) {
  std::vector<int64_t> offsets{0};
  for (const hvl_t& row : rows) offsets.push_back(offsets.back() + static_cast<int64_t>(row.len));
  const Array values = Array::empty(item.dtype, {offsets.back()});
  std::byte* out = values.data.get();
  for (const hvl_t& row : rows) {
    out = std::copy_n(static_cast<const std::byte*>(row.p), row.len * item_size(item.dtype), out);
  }
  if (item.swapped) swap_bytes(values.data.get(), item.dtype, values.size());
  return {values, Array::copy_of(offsets)};
}

StoredValue read_leaf(hid_t memory_type, const Leaf& leaf, const Shape& outer, const Read& read) {
  const Type& type = leaf.type;
  const Shape shape = followed_by(outer, leaf.dims);
  const bool is_ragged =
      type.kind == Class::Sequence && type.parts[0].kind == Class::Number && shape.size() == 1;
  if (type.kind == Class::Unsupported || (type.kind == Class::Sequence && !is_ragged)) {
    fail<Damage>("its type ({}) has no array form", type.text);
  }
  const int64_t count = product(outer);
  const Array bytes =
      Array::empty(DType::UInt8, {count, static_cast<int64_t>(H5Tget_size(memory_type))});
  std::byte* buffer = bytes.data.get();
  std::fill_n(buffer, bytes.size(), std::byte{0});
  if (count > 0) check(read(memory_type, buffer), kReading);

  if (type.kind == Class::Opaque) return Opaque{bytes.reshaped(followed_by(shape, {type.size}))};
  if (type.kind == Class::Number) {
    if (type.swapped) swap_bytes(buffer, type.dtype, product(shape));
    return Array{type.dtype, shape, bytes.data};
  }
  StoredValue value;
  if (is_ragged) {
    value = ragged_from_buffer(
        type.parts[0], {reinterpret_cast<const hvl_t*>(buffer), static_cast<size_t>(shape[0])});
  } else {
    value = text_from_buffer(type, shape, buffer);
  }
  if (count > 0 && type.is_variable()) reclaim(memory_type, make_space({count}), buffer);
  return value;
}

StoredValue read_value(hid_t stored_type, hid_t space, hid_t file, const Read& read) {
  const Type type = describe_type(stored_type, file);
  const Shape shape = H5Sget_simple_extent_type(space) == H5S_NULL ? Shape{0} : extent_of(space);
  return assemble(type, shape, [&](const Members& members, const Leaf& leaf) {
    return read_leaf(leaf_memory_type(stored_type, type, members), leaf, shape, read);
  });
}

Handle open(const Node& node) {
  return Object::of(node).file().object(Object::of(node).hard_path());
}

}  // namespace

StoredValue assemble(const Type& type, const Shape& shape, const LeafReader& read_leaf) {
  Members path;
  return assemble_at(type, shape, path, read_leaf);
}

std::optional<StoredValue> read_attribute_of(hid_t object, const std::string& name, hid_t file) {
  if (check(H5Aexists(object, name.c_str()), kReading) == 0) return std::nullopt;
  const Handle attribute(H5Aopen(object, name.c_str(), H5P_DEFAULT), kReading);
  return read_value(Handle(H5Aget_type(attribute), kReading),
                    Handle(H5Aget_space(attribute), kReading), file,
                    [&](hid_t type, void* out) { return H5Aread(attribute, type, out); });
}

std::optional<StoredValue> read_attribute(const Node& node, const std::string& name) {
  if (name.empty() || name.find('\0') != std::string::npos) return std::nullopt;
  const auto read = [&] {
    return read_attribute_of(open(node), name, Object::of(node).file().id());
  };
  return locked_naming([&] { return fmt::format("{}: the attribute '{}'", node.origin(), name); },
                       read);
}

std::optional<Value> Object::attribute(const std::string& name) const {
  return locked([&]() -> std::optional<Value> {
    const Handle object = file_->object(hard_path_);
    if (check(H5Aexists(object, name.c_str()), kReading) == 0) return std::nullopt;
    const Handle attribute(H5Aopen(object, name.c_str(), H5P_DEFAULT), kReading);
    const Type type = describe_type(Handle(H5Aget_type(attribute), kReading), file_->id());
    const Class leaf = leaf_of(type, {}).type.kind;
    if (leaf != Class::Number && leaf != Class::FixedString && leaf != Class::VariableString) {
      fail<Damage>("expected numbers or strings, found a {}", type.text);
    }
    const StoredValue value = read_attribute_of(object, name, file_->id()).value();
    const auto* text = std::get_if<Text>(&value);
    if (!text) return std::get<Array>(value);
    Strings strings = Strings::copy_of(text->items);
    strings.shape = text->shape;
    return strings;
  });
}

StoredValue read_whole(const Node& node) {
  node.array()->require_readable();
  const auto read = [&] {
    const Handle dataset = open(node);
    return read_value(Handle(H5Dget_type(dataset), kReading),
                      Handle(H5Dget_space(dataset), kReading), Object::of(node).file().id(),
                      [&](hid_t type, void* out) {
                        return H5Dread(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, out);
                      });
  };
  return locked_naming([&] { return node.origin(); }, read);
}

}  // namespace batchmill::hdf5
