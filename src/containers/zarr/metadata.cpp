#include "containers/zarr/metadata.h"

#include <algorithm>

#include "containers/zarr/parsing.h"
#include "core/text.h"

namespace batchmill::zarr {
namespace {

constexpr std::string_view kMembers[] = {
    "zarr_format",        "node_type",           "shape",
    "data_type",          "chunk_grid",          "codecs",
    "fill_value",         "attributes",          "dimension_names",
    "chunk_key_encoding", "storage_transformers"};

char separator_of(const Json& value, char usual) {
  if (value.is_null()) return usual;
  if (value != "." && value != "/") refuse("\".\" or \"/\" between a key's numbers", value);
  return value == "." ? '.' : '/';
}

void parse_version_2(const Json& document, Metadata& out) {
  out.file = box_of(member(document, "chunks"), out.shape);
  const Json& separator = optional_member(document, "dimension_separator");
  out.separator = separator_of(separator, '.');
  out.separator_is_assumed = separator.is_null();
  parse_codecs_of_version_2(document, out);
}

void refuse_extensions(const Json& document) {
  for (const auto& [name, value] : document.get_ref<const Json::object_t&>()) {
    if (std::ranges::count(kMembers, name) > 0 || value.empty()) continue;
    if (optional_member(value, "must_understand") != false) throw Unsupported("extension", name);
  }
  const auto& transformers =
      list_of(optional_member(document, "storage_transformers"), "the storage transformers");
  if (transformers.empty()) return;
  throw Unsupported("storage transformer", Extension(transformers[0], "a transformer").name);
}

void parse_version_3(const Json& document, Metadata& out) {
  const Extension grid(member(document, "chunk_grid"), "the chunk grid");
  if (grid.name != "regular") throw Unsupported("chunk grid", grid.name);
  out.file = box_of(member(grid.configuration, "chunk_shape"), out.shape);
  const Extension keys(member(document, "chunk_key_encoding"), "the key encoding");
  if (keys.name != "default" && keys.name != "v2") throw Unsupported("key encoding", keys.name);
  out.key_prefix = keys.name == "v2" ? "" : "c";
  out.separator =
      separator_of(optional_member(keys.configuration, "separator"), keys.name == "v2" ? '.' : '/');
  parse_codecs_of_version_3(document, out);
  refuse_extensions(document);
}

}  // namespace

Unsupported::Unsupported(std::string_view what, std::string_view name)
    : Damage(fmt::format("its {} '{}' is not supported", what, printable(name.substr(0, 80)))) {}

Shape box_of(const Json& sizes, const Shape& shape) {
  Shape box = sizes_of(sizes, "the chunk shape");
  // An array with no elements may have chunks with none.
  if (product(shape) == 0) std::ranges::replace(box, 0, 1);
  if (box.size() != shape.size() || product(box) == 0) {
    fail<Damage>("its chunks {} do not suit its shape {}", shape_text(box), shape_text(shape));
  }
  // The last chunk may reach past the array's end, and `sum` throws if that overflows.
  for (size_t axis = 0; axis < box.size(); ++axis) sum(box[axis], shape[axis]);
  return box;
}

std::string Metadata::key_of(const Shape& element) const {
  std::string key = key_prefix;
  for (size_t axis = 0; axis < file.size() && !was_scalar; ++axis) {
    if (!key.empty()) key += separator;
    key += std::to_string(element[axis] / file[axis]);
  }
  return key.empty() ? "0" : key;
}

std::string Metadata::storage_text() const {
  if (!problem.empty()) return "unknown";
  std::string text = shardings.empty() ? "" : "shards " + shape_text(file) + ", ";
  text += "chunks " + shape_text(chunk);
  for (const codec::Filter& filter : filters) text += ", " + filter.name();
  return text;
}

Metadata parse_metadata(const Json& document) {
  Metadata out;
  const Json& version = member(document, "zarr_format");
  if (version != 2 && version != 3) refuse("version 2 or 3 of Zarr", version);
  out.shape = sizes_of(member(document, "shape"), "the shape");
  try {
    version == 2 ? parse_version_2(document, out) : parse_version_3(document, out);
    out.fill_value = fill_bytes(optional_member(document, "fill_value"), out.type);
  } catch (const Unsupported& unsupported) {
    out = {.shape = out.shape, .type = out.type, .problem = unsupported.what()};
    out.file = out.chunk = Shape(out.shape.size(), 1);
  }
  // These throw if a size overflows.
  product(Shape{product(out.shape), out.type.size});
  codec::size_bound(out.filters, product(Shape{product(out.chunk), out.type.size}));
  return out;
}

}  // namespace batchmill::zarr
