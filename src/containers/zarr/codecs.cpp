// Turns an array's list of codecs into shardings and filters.

#include <algorithm>
#include <numeric>

#include "chunked/numpy_type.h"
#include "codec/item_filters.h"
#include "containers/zarr/parsing.h"
#include "core/dtype.h"
#include "core/text.h"

namespace batchmill::zarr {
namespace {

using codec::Filter;

constexpr size_t kMostCodecs = 16;
constexpr size_t kMostShardings = 4;
constexpr int64_t kMostShardEntries = int64_t{1} << 24;

const Json::array_t& codecs_in(const Json& list) {
  const Json::array_t& codecs = list_of(list, "the codecs");
  if (codecs.size() > kMostCodecs) refuse(fmt::format("at most {} codecs", kMostCodecs), list);
  return codecs;
}

// Version 3 has the codecs of version 2 under a prefix.
std::string short_name(const std::string& name) {
  constexpr std::string_view kPrefix = "numcodecs.";
  return name.substr(name.starts_with(kPrefix) ? kPrefix.size() : 0);
}

bool is_serializer(std::string_view name) {
  return name == "bytes" || name == "endian" || name == "sharding_indexed" || name == "vlen-utf8" ||
         name == "vlen-bytes";
}

bool is_recast(std::string_view name) {
  return name == "delta" || name == "astype" || name == "quantize" || name == "fixedscaleoffset";
}

bool is_swapped(const Json& configuration) {
  const Json& order = optional_member(configuration, "endian");
  if (!order.is_null() && order != "little" && order != "big") refuse("a byte order", order);
  return (order == "big") != kIsBigEndian;
}

// A codec from bytes to bytes.
Filter byte_filter(const std::string& given, const Json& settings) {
  const std::string name = short_name(given);
  if (name == "zstd") return {.stored_name = name, .decode = codec::decode_zstd};
  if (name == "blosc") return {.stored_name = name, .decode = codec::decode_blosc};
  if (name == "gzip") return {.stored_name = name, .decode = codec::decode_gzip};
  if (name == "zlib") return {.stored_name = name, .decode = codec::inflate};
  if (name == "lz4") return {.stored_name = name, .decode = codec::decode_lz4_block};
  if (name == "fletcher32") return {.id = codec::kFletcher32};
  if (name == "crc32c") {
    if (optional_member(settings, "location") != "start") return {.id = codec::kCrc32c};
    throw Unsupported("codec", "crc32c at the start");
  }
  if (name != "shuffle") throw Unsupported("codec", given);
  const Json& width = optional_member(settings, "elementsize");
  const int64_t bytes = width.is_null() ? 4 : size_of(width, "the shuffle's element size");
  const auto parameter = static_cast<unsigned>(std::clamp<int64_t>(bytes, 1, UINT32_MAX));
  return {.id = codec::kShuffle, .parameters = {parameter}};
}

codec::Recast recast_of(const std::string& name, const Json& settings, const Type& usual) {
  const auto number_at = [&](const char* key, const codec::Recast::Number& otherwise) {
    const Json& value = optional_member(settings, key);
    const Type type = value.is_null() ? Type() : type_of_version_2(value);
    const auto number =
        value.is_null() ? otherwise : codec::Recast::Number{type.dtype, type.swapped};
    if ((value.is_null() ? usual : type).kind != Type::Class::Number ||
        !(is_integer(number.dtype) || is_float(number.dtype))) {
      throw Unsupported("codec",
                        fmt::format("{} of {}", name, (value.is_null() ? usual : type).text));
    }
    return number;
  };
  codec::Recast recast{.differences = name == "delta"};
  recast.plain =
      number_at(name == "astype" ? "decode_dtype" : "dtype", {usual.dtype, usual.swapped});
  recast.stored = number_at(name == "astype" ? "encode_dtype" : "astype", recast.plain);
  if (name != "fixedscaleoffset") return recast;
  const Json& scale = member(settings, "scale");
  const Json& offset = member(settings, "offset");
  if (!scale.is_number() || !offset.is_number()) refuse("a scale and an offset", settings);
  // NumPy would round each step to the narrow float.
  if (is_float(recast.stored.dtype) && recast.stored.dtype != DType::Float64) {
    throw Unsupported("codec", fmt::format("{} to {}", name, dtype_name(recast.stored.dtype)));
  }
  recast.scaling = {scale.get<double>(), offset.get<double>()};
  return recast;
}

// Follows a chunk through the codecs, in the order of writing.
class Chain {
 public:
  explicit Chain(Metadata& out) : out_(out), axes_(out.shape.size()), item_(out.type) {
    out.chunk = out.file;
    std::iota(axes_.begin(), axes_.end(), 0);
    settled_ = axes_;
  }

  void add_version_2(const Json& document, std::span<const Json> codecs) {
    const Json& order = optional_member(document, "order");
    if (!order.is_null() && order != "C" && order != "F") refuse("the order C or F", order);
    if (order == "F") std::ranges::reverse(axes_);
    settle_order();
    for (const Json& settings : codecs) {
      const std::string& name = text_of(member(settings, "id"), "a codec's id");
      // Rounding leaves nothing to undo.
      if (name == "bitround") continue;
      if (!is_recast(name) || out_.type.is_variable()) {
        add_byte_filter(name, settings);
      } else {
        out_.filters.push_back(codec::recast_filter(name, recast_of(name, settings, out_.type)));
      }
    }
  }

  void add_version_3(const Json& list) {
    std::vector<Extension> codecs;
    for (const Json& one : codecs_in(list)) codecs.emplace_back(one, "a codec's name");
    const auto serializer = std::ranges::find_if(
        codecs, [](const Extension& one) { return is_serializer(short_name(one.name)); });
    const bool is_sharded = serializer != codecs.end() && serializer->name == "sharding_indexed";
    const bool swapped = serializer != codecs.end() && is_swapped(serializer->configuration);
    for (const Extension& one : std::span(codecs.begin(), serializer)) {
      add_array_codec(one, is_sharded, swapped);
    }
    if (serializer == codecs.end()) refuse("a codec that turns an array into bytes", list);
    const std::span rest(serializer + 1, codecs.end());
    if (is_sharded) return add_sharding(serializer->configuration, rest);
    if (short_name(serializer->name).starts_with("vlen-") != out_.type.is_variable()) {
      fail<Damage>("its codec '{}' does not suit its type ({})", serializer->name, out_.type.text);
    }
    set_byte_order(out_.type, swapped);
    settle_order();
    for (const Extension& one : rest) add_byte_filter(one.name, one.configuration);
  }

 private:
  void add_byte_filter(const std::string& name, const Json& settings) {
    out_.is_plain_zstd = out_.filters.empty() && short_name(name) == "zstd" &&
                         optional_member(settings, "checksum") != true;
    out_.filters.push_back(byte_filter(name, settings));
  }

  void add_array_codec(const Extension& one, bool is_sharded, bool swapped) {
    const std::string name = short_name(one.name);
    if (name == "bitround") return;
    if (name == "transpose") return transpose(member(one.configuration, "order"));
    if (!is_recast(name) || item_.kind != Type::Class::Number) throw Unsupported("codec", one.name);
    if (is_sharded) throw Unsupported("codec", one.name + " around shards");
    settle_order();
    codec::Recast recast = recast_of(name, one.configuration, item_);
    if (item_size(recast.plain.dtype) != item_.size) {
      throw Unsupported("codec", fmt::format("{} of another type than {}", one.name, item_.text));
    }
    recast.plain.swapped = recast.stored.swapped = swapped;
    out_.filters.push_back(codec::recast_filter(name, recast));
    item_ = numpy_type(dtype_name(recast.stored.dtype));
  }

  void transpose(const Json& order) {
    // Drafts of the specification had the letters of version 2.
    if (order == "F") std::ranges::reverse(axes_);
    if (order == "F" || order == "C") return;
    const Shape picks = sizes_of(order, "the transposition");
    Shape all(axes_.size());
    std::iota(all.begin(), all.end(), 0);
    if (!std::ranges::is_permutation(picks, all))
      refuse("each axis once in a transposition", order);
    const std::vector<size_t> before = axes_;
    for (size_t i = 0; i < axes_.size(); ++i) axes_[i] = before[picks[i]];
  }

  // Makes one filter of the transpositions so far, unless they move only axes of size 1.
  void settle_order() {
    out_.strides = codec::strides_of(out_.chunk, axes_);
    if (out_.type.is_variable()) return;
    Shape box;
    std::erase_if(settled_, [&](size_t axis) { return out_.chunk[axis] == 1; });
    for (const size_t axis : settled_) box.push_back(out_.chunk[axis]);
    std::vector<size_t> moves;
    for (const size_t axis : axes_) {
      const auto at = std::ranges::find(settled_, axis);
      if (at != settled_.end()) moves.push_back(at - settled_.begin());
    }
    settled_ = axes_;
    if (std::ranges::is_sorted(moves)) return;
    out_.filters.push_back(codec::transpose_filter(box, moves, item_.size));
  }

  void add_sharding(const Json& settings, std::span<const Extension> outer_codecs) {
    if (out_.shardings.size() == kMostShardings) {
      fail<Damage>("its shards are nested over {} levels deep", kMostShardings);
    }
    const Shape given = box_of(member(settings, "chunk_shape"), out_.shape);
    Sharding sharding{.inner = given};
    Shape grid = given;
    for (size_t i = 0; i < given.size(); ++i) {
      if (out_.chunk[axes_[i]] % given[i] != 0) {
        fail<Damage>("its chunks {} do not divide its shards {}", shape_text(given),
                     shape_text(out_.chunk));
      }
      sharding.inner[axes_[i]] = given[i];
      grid[axes_[i]] = out_.chunk[axes_[i]] / given[i];
    }
    sharding.entries = product(grid);
    if (sharding.entries > kMostShardEntries) {
      fail<Damage>("its shards hold {} chunks, which is over the limit of {}",
                   count_text(sharding.entries), count_text(kMostShardEntries));
    }
    sharding.strides = codec::strides_of(grid, axes_);
    describe_index(settings, sharding);
    for (const Extension& one : outer_codecs) {
      sharding.filters.push_back(byte_filter(one.name, one.configuration));
    }
    out_.chunk = out_.shardings.emplace_back(std::move(sharding)).inner;
    add_version_3(member(settings, "codecs"));
  }

  static void describe_index(const Json& settings, Sharding& sharding) {
    const Json& place = optional_member(settings, "index_location");
    if (!place.is_null() && place != "start" && place != "end") {
      refuse("the shard index at the start or the end", place);
    }
    sharding.index_at_start = place == "start";
    for (const Json& listed : codecs_in(member(settings, "index_codecs"))) {
      const Extension one(listed, "a codec's name");
      if (one.name == "bytes" || one.name == "endian") {
        sharding.index_swapped = is_swapped(one.configuration);
      } else if (short_name(one.name) == "crc32c") {
        sharding.index_filters.push_back(byte_filter(one.name, one.configuration));
      } else {
        throw Unsupported("shard index codec", one.name);
      }
    }
  }

  Metadata& out_;
  // The array's axes in the order that they now have, and in that of the last filter.
  std::vector<size_t> axes_;
  std::vector<size_t> settled_;
  // What the elements now are.
  Type item_;
};

}  // namespace

void parse_codecs_of_version_2(const Json& document, Metadata& out) {
  Json::array_t codecs = codecs_in(optional_member(document, "filters"));
  const Json& compressor = optional_member(document, "compressor");
  if (!compressor.is_null()) codecs.push_back(compressor);
  const Json& dtype = member(document, "dtype");
  // zarr-python 3.0 gave strings a fixed type, and stored them with variable length all the same.
  const auto is_variable = [](const Json& id) { return id == "vlen-utf8" || id == "vlen-bytes"; };
  if (codecs.empty() || (dtype != "|O" && !is_variable(optional_member(codecs[0], "id")))) {
    out.type = type_of_version_2(dtype);
    return Chain(out).add_version_2(document, codecs);
  }
  out.type.text = "object";
  const std::string& name = text_of(member(codecs[0], "id"), "a codec's id");
  if (name == "vlen-utf8") {
    out.type = variable_text();
  } else if (name == "vlen-bytes") {
    out.type = variable_sequence(numpy_type("u1"));
  } else if (name == "vlen-array") {
    out.type = variable_sequence(type_of_version_2(member(codecs[0], "dtype")));
  } else {
    throw Unsupported("codec", name);
  }
  Chain(out).add_version_2(document, std::span(codecs).subspan(1));
}

void parse_codecs_of_version_3(const Json& document, Metadata& out) {
  out.type = type_of_version_3(member(document, "data_type"));
  Chain(out).add_version_3(member(document, "codecs"));
}

}  // namespace batchmill::zarr
