#include "zarr_store.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "containers/zarr/store.h"
#include "core/dtype.h"
#include "test_support.h"

namespace batchmill {
namespace {

using Json = nlohmann::json;
using Files = std::map<std::string, std::string>;

template <class T>
std::string raw(T number) {
  return {reinterpret_cast<const char*>(&number), sizeof number};
}

std::string framed(std::string_view value) {
  return raw<std::uint32_t>(value.size()).append(value);
}

Node root_of(const Files& files) {
  std::multimap<std::string, SourcePtr> sources;
  for (const auto& [key, bytes] : files) sources.emplace(key, text_source(bytes, key));
  return zarr::open_root(folder_of("memory", std::move(sources))).value();
}

Json named(const char* name, Json configuration) {
  return {{"name", name}, {"configuration", std::move(configuration)}};
}

Json array_document(const Shape& shape, const Shape& file, std::string_view type, Json fill,
                    Json codec) {
  return {{"zarr_format", 3},
          {"node_type", "array"},
          {"shape", shape},
          {"data_type", type},
          {"fill_value", std::move(fill)},
          {"chunk_key_encoding", "default"},
          {"chunk_grid", named("regular", {{"chunk_shape", file}})},
          {"codecs", Json::array({std::move(codec)})}};
}

void add_array(Files& files, const std::string& path, const Value& value) {
  const auto* strings = std::get_if<Strings>(&value);
  const auto* numbers = std::get_if<Array>(&value);
  const Shape shape = strings ? strings->shape : numbers->shape;
  Shape chunk = shape;
  chunk[0] = 2;
  files[path + "/zarr.json"] =
      (strings ? array_document(shape, chunk, "string", "", "vlen-utf8")
               : array_document(shape, chunk, dtype_name(numbers->dtype), 0, "bytes"))
          .dump();
  const int64_t items = product(chunk);
  for (int64_t first = 0; first < product(shape); first += items) {
    std::string& bytes =
        files[fmt::format("{}/c/{}{}", path, first / items, shape.size() > 1 ? "/0" : "")];
    if (strings) bytes = raw<std::uint32_t>(items);
    for (int64_t i = first; i < first + items; ++i) {
      const int64_t item = std::min(i, product(shape) - 1);
      if (strings) {
        bytes += framed((*strings)[item]);
      } else {
        const int64_t size = item_size(numbers->dtype);
        bytes.append(reinterpret_cast<const char*>(numbers->data.get()) + item * size, size);
      }
    }
  }
}

Json json_of(const Value& value) {
  Json list = Json::array();
  if (const auto* strings = std::get_if<Strings>(&value)) {
    for (int64_t i = 0; i < strings->size(); ++i) list.push_back((*strings)[i]);
    return strings->shape.empty() ? list[0] : list;
  }
  const auto& array = std::get<Array>(value);
  Shape numbers(array.size());
  if (numbers.empty()) return list;
  convert(array.data.get(), array.dtype, reinterpret_cast<std::byte*>(numbers.data()), DType::Int64,
          array.size());
  return numbers;
}

}  // namespace

Node zarr_root(const Contents& contents) {
  Files files;
  for (const auto& [path, value] : contents.arrays) {
    add_array(files, path, value);
    for (size_t end = 0; end != std::string::npos; end = path.find('/', end + 1)) {
      Json group{{"zarr_format", 3}, {"node_type", "group"}};
      const auto found = contents.attributes.find(path.substr(0, end));
      if (found != contents.attributes.end()) {
        for (const auto& [name, own] : found->second) group["attributes"][name] = json_of(own);
      }
      files[path.substr(0, end) + (end > 0 ? "/" : "") + "zarr.json"] = group.dump();
    }
  }
  return root_of(files);
}

ArrayPtr counting_zarr(const Shape& shape, const Shape& chunk, const Shape& shard,
                       int64_t written_rows) {
  const auto chunk_at = [&](int64_t row, int64_t column) {
    std::string bytes;
    for (int64_t i = 0; i < product(chunk); ++i) {
      bytes += raw<std::int32_t>((row + i / chunk[1]) * shape[1] + column + i % chunk[1]);
    }
    return bytes;
  };
  const Shape file = shard.empty() ? chunk : shard;
  const auto shard_at = [&](int64_t row, int64_t column) {
    std::string bytes;
    std::string index;
    const int64_t across = file[1] / chunk[1];
    for (int64_t i = product(file) / product(chunk); i-- > 0;) {
      const int64_t first = row + i / across * chunk[0];
      const std::string own = chunk_at(first, column + i % across * chunk[1]);
      index.insert(0, first < written_rows ? raw<uint64_t>(bytes.size()) + raw<uint64_t>(own.size())
                                           : std::string(16, '\xff'));
      bytes += own;
    }
    return bytes + index;
  };
  const Json plain = Json::array({"bytes"});
  const Json sharding = named("sharding_indexed",
                              {{"chunk_shape", chunk}, {"codecs", plain}, {"index_codecs", plain}});
  Files files{
      {"zarr.json",
       array_document(shape, file, "int32", -1, shard.empty() ? plain[0] : sharding).dump()}};
  for (int64_t row = 0; row < written_rows; row += file[0]) {
    for (int64_t column = 0; column < shape[1]; column += file[1]) {
      files[fmt::format("c/{}/{}", row / file[0], column / file[1])] =
          shard.empty() ? chunk_at(row, column) : shard_at(row, column);
    }
  }
  return root_of(files)["memory"].array();
}

ArrayPtr ragged_zarr(const Ragged& rows) {
  constexpr int64_t kChunk = 7;
  const auto offsets = rows.offsets.values<int64_t>();
  const int64_t count = std::ssize(offsets) - 1;
  const Json filter{{"id", "vlen-array"}, {"dtype", dtype_name(rows.values.dtype)}};
  const Json document{{"zarr_format", 2},
                      {"shape", Shape{count}},
                      {"chunks", Shape{kChunk}},
                      {"dtype", "|O"},
                      {"filters", Json::array({filter})}};
  Files files{{".zarray", document.dump()}};
  const int64_t size = item_size(rows.values.dtype);
  const auto* values = reinterpret_cast<const char*>(rows.values.data.get());
  for (int64_t row = 0; row < ceil_div(count, kChunk) * kChunk; ++row) {
    std::string& bytes = files[std::to_string(row / kChunk)];
    if (bytes.empty()) bytes = raw<std::uint32_t>(kChunk);
    bytes += framed(row < count ? std::string_view(values + offsets[row] * size,
                                                   (offsets[row + 1] - offsets[row]) * size)
                                : "");
  }
  return root_of(files)["memory"].array();
}

}  // namespace batchmill
