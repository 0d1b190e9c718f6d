#include "memory_container.h"

#include <algorithm>
#include <cstring>
#include <set>

#include "batchmill/store.h"
#include "containers/hdf5/object.h"

namespace batchmill {
namespace {

using Bytes = std::vector<std::byte>;

SourcePtr source_of(const Bytes& bytes) {
  const Array copy = Array::empty(DType::UInt8, {std::ssize(bytes)});
  std::ranges::copy(bytes, copy.data.get());
  return memory_source(copy.data, copy.size(), "memory");
}

// The multiples of `step` below `end`, in C order.
std::vector<Shape> grid_points(const Shape& end, const Shape& step) {
  std::vector<Shape> points{{}};
  for (size_t axis = 0; axis < end.size(); ++axis) {
    std::vector<Shape> longer;
    for (const Shape& point : points) {
      for (int64_t at = 0; at < end[axis]; at += step[axis]) {
        longer.emplace_back(point).push_back(at);
      }
    }
    points = std::move(longer);
  }
  return points;
}

Bytes chunk_at(const StoredArray& array, const std::byte* values, const Shape& origin) {
  const int64_t size = array.type.size;
  Bytes bytes;
  for (const Shape& point : grid_points(array.chunk, Shape(origin.size(), 1))) {
    int64_t item = 0;
    bool inside = true;
    for (size_t axis = 0; axis < origin.size(); ++axis) {
      inside &= origin[axis] + point[axis] < array.shape[axis];
      item = item * array.shape[axis] + origin[axis] + point[axis];
    }
    for (int64_t i = 0; i < size; ++i) {
      bytes.push_back(inside ? values[item * size + i] : std::byte{0xAB});
    }
  }
  return bytes;
}

Bytes shuffled(const Bytes& plain, size_t width) {
  Bytes bytes(plain.size());
  for (size_t i = 0; i < plain.size(); ++i) {
    bytes[i % width * (plain.size() / width) + i / width] = plain[i];
  }
  return bytes;
}

struct ListedChunks final : ChunkIndex {
  std::vector<ChunkPlace> locate(std::span<const Shape> origins) const override {
    std::vector<ChunkPlace> found;
    for (const Shape& origin : origins) found.push_back(places.at(origin));
    return found;
  }

  std::map<Shape, ChunkPlace> places;
};

std::shared_ptr<StoredArray> store(const std::byte* values, const Shape& shape, const Type& type,
                                   const Chunking& chunking) {
  // Of 2 for single bytes too, so that the filter changes them.
  constexpr unsigned kShuffleWidth = 2;
  auto array = std::make_shared<StoredArray>();
  array->origin = "memory";
  array->source = source_of({});
  array->file_bytes = product(shape) * type.size;
  array->shape = shape;
  array->type = type;
  array->chunk = chunking.chunk;
  array->fill_value.assign(type.size, std::byte{0xFF});
  if (chunking.filtered) array->filters = {{.id = 2, .parameters = {kShuffleWidth}}};

  std::vector<Shape> origins = grid_points(shape, chunking.chunk);
  if (chunking.backwards) std::ranges::reverse(origins);
  auto index = std::make_unique<ListedChunks>();
  for (size_t first = 0; first < origins.size(); first += chunking.per_source) {
    Bytes shard;
    std::vector<ChunkPlace*> held;
    for (size_t i = first; i < std::min(origins.size(), first + chunking.per_source); ++i) {
      ChunkPlace& place = index->places[origins[i]];
      if (chunking.is_missing && chunking.is_missing(origins[i])) continue;
      Bytes bytes = chunk_at(*array, values, origins[i]);
      if (chunking.filtered && i % 3 == 1) place.skipped_filters = 1;
      if (chunking.filtered && i % 3 != 1) bytes = shuffled(bytes, kShuffleWidth);
      place.range = {std::ssize(shard), std::ssize(bytes)};
      shard.insert(shard.end(), bytes.begin(), bytes.end());
      held.push_back(&place);
    }
    const SourcePtr source = chunking.wrap ? chunking.wrap(source_of(shard)) : source_of(shard);
    for (ChunkPlace* place : held) place->source = source;
  }
  array->index = std::move(index);
  return array;
}

Type number_type(DType dtype) {
  return {.kind = Type::Class::Number, .size = item_size(dtype), .dtype = dtype};
}

class MemoryObject final : public Node::Object {
 public:
  MemoryObject(std::shared_ptr<const Contents> contents, std::string path)
      : contents_(std::move(contents)), path_(std::move(path)) {}

  Kind kind() const override {
    return contents_->arrays.contains(path_) ? Kind::Array : Kind::Group;
  }
  std::string identity() const override { return path_; }

  std::vector<std::string> names() const override {
    std::set<std::string> names;
    for (const auto& [path, value] : contents_->arrays) {
      if (path.starts_with(below(""))) names.insert(names_in_path(path.substr(path_.size()))[0]);
    }
    return {names.begin(), names.end()};
  }

  std::shared_ptr<const Object> child(const std::string& name) const override {
    if (std::ranges::count(names(), name) == 0) return nullptr;
    return std::make_shared<MemoryObject>(contents_, below(name));
  }

  std::vector<std::string> attribute_names() const override {
    std::vector<std::string> names;
    for (const auto& [name, value] : attributes()) names.push_back(name);
    return names;
  }

  std::optional<Value> attribute(const std::string& name) const override {
    const auto all = attributes();
    return all.contains(name) ? std::optional(all.at(name)) : std::nullopt;
  }

  ArrayPtr array(std::string origin) const override {
    const Value& value = contents_->arrays.at(path_);
    std::shared_ptr<StoredArray> array;
    if (const auto* numbers = std::get_if<Array>(&value)) {
      array = store(numbers->data.get(), numbers->shape, number_type(numbers->dtype),
                    {.chunk = Shape(numbers->shape.size(), 2), .filtered = true});
    } else {
      constexpr int64_t kWidth = 16;
      const auto& strings = std::get<Strings>(value);
      Bytes bytes(strings.size() * kWidth);
      for (int64_t i = 0; i < strings.size(); ++i) {
        std::ranges::copy(std::as_bytes(std::span(strings[i])), &bytes[i * kWidth]);
      }
      array = store(bytes.data(), strings.shape, {.kind = Type::Class::FixedString, .size = kWidth},
                    {.chunk = Shape(strings.shape.size(), 3), .per_source = 2});
    }
    array->origin = std::move(origin);
    return array;
  }

 private:
  std::string below(const std::string& name) const {
    return path_.empty() ? name : path_ + "/" + name;
  }

  std::map<std::string, Value> attributes() const {
    const auto& all = contents_->attributes;
    return all.contains(path_) ? all.at(path_) : std::map<std::string, Value>();
  }

  std::shared_ptr<const Contents> contents_;
  std::string path_;
};

StoredValue stored_form(const Value& value) {
  if (const auto* array = std::get_if<Array>(&value)) return *array;
  if (const auto* ragged = std::get_if<Ragged>(&value)) return *ragged;
  const auto& strings = std::get<Strings>(value);
  Text text{strings.shape};
  for (int64_t i = 0; i < strings.size(); ++i) text.items.emplace_back(strings[i]);
  return text;
}

}  // namespace

ArrayPtr chunked_array(const Array& values, const Chunking& chunking) {
  return store(values.data.get(), values.shape, number_type(values.dtype), chunking);
}

Array counting_array(const Shape& shape, DType dtype) {
  Array array = Array::empty(dtype, shape);
  for (int64_t i = 0; i < array.size(); ++i) {
    std::memcpy(array.data.get() + i * item_size(dtype), &i, item_size(dtype));
  }
  return array;
}

Node memory_root(Contents contents) {
  const auto shared = std::make_shared<const Contents>(std::move(contents));
  return {"memory", std::make_shared<MemoryObject>(shared, "")};
}

Node hdf5_root(const Contents& contents) {
  Store file = Store::in_memory();
  for (const auto& [path, value] : contents.arrays) file.write_array(path, stored_form(value));
  for (const auto& [path, attributes] : contents.attributes) {
    Store group = path.empty() ? file : file.group(path);
    for (const auto& [name, value] : attributes) group.replace_attribute(name, stored_form(value));
  }
  return hdf5::open_root(source_of(file.to_bytes()), false);
}

}  // namespace batchmill
