#include "containers/zarr/documents.h"
#include "containers/zarr/json.h"
#include "containers/zarr/metadata.h"
#include "fuzz.h"

namespace batchmill::fuzz {

namespace {

bool try_group(const zarr::Json& json) {
  const zarr::Document group{.json = std::make_shared<const zarr::Json>(json), .version = 3};
  const auto listed = zarr::consolidated_in(group, "top/");
  if (!listed) return false;
  for (const auto& [path, document] : *listed) {
    require(path.starts_with("top/") && path.find("/../") == std::string::npos);
  }
  return true;
}

}  // namespace

// The input is a group's document or an array's. After a null byte may come a chunk to decode.
bool try_input(Input input) try {
  const std::string_view all(reinterpret_cast<const char*>(input.data()), input.size());
  const std::string_view text = all.substr(0, all.find('\0'));
  const zarr::Json document = zarr::parse_document(text);
  if (zarr::optional_member(document, "node_type") == "group") return try_group(document);
  zarr::attribute_value(zarr::optional_member(document, "attributes").is_object()
                            ? zarr::optional_member(document["attributes"], "a")
                            : document);
  const zarr::Metadata metadata = zarr::parse_metadata(document);
  if (!metadata.problem.empty()) return false;

  // What the chunk index counts on: each box is cut evenly, and each part has an entry of its own.
  Shape box = metadata.file;
  for (const zarr::Sharding& sharding : metadata.shardings) {
    int64_t last = 0;
    for (size_t axis = 0; axis < box.size(); ++axis) {
      require(box[axis] % sharding.inner[axis] == 0);
      last += (box[axis] / sharding.inner[axis] - 1) * sharding.strides[axis];
    }
    require(last + 1 == sharding.entries);
    box = sharding.inner;
  }
  require(box == metadata.chunk && box.size() == metadata.shape.size() && product(box) > 0);
  require(metadata.key_of(metadata.shape).find("..") == std::string::npos);
  if (metadata.type.is_variable()) return true;
  require(std::ssize(metadata.fill_value) == metadata.type.size);

  const int64_t bytes = product(box) * metadata.type.size;
  if (text.size() == all.size() || codec::size_bound(metadata.filters, bytes) > kMiB) return true;
  Scratch scratch;
  touch(codec::decode_chunk(metadata.filters, 0, input.subspan(text.size() + 1), bytes, scratch));
  return true;
} catch (const Damage&) {
  return false;
}

}  // namespace batchmill::fuzz
