#pragma once

#include <bit>

#include "containers/zarr/json.h"
#include "containers/zarr/metadata.h"

/// The parts of `parse_metadata`.
namespace batchmill::zarr {

/// Valid Zarr that we do not read. It concerns one array only.
class Unsupported : public Damage {
 public:
  Unsupported(std::string_view what, std::string_view name);
};

inline constexpr bool kIsBigEndian = std::endian::native == std::endian::big;

/// From `dtype`, unless that is "|O", for which a codec tells the type.
Type type_of_version_2(const Json& dtype);

/// From `data_type`, which leaves the byte order to a codec.
Type type_of_version_3(const Json& data_type);

void set_byte_order(Type& type, bool swapped);

Type variable_text();
Type variable_sequence(Type item);

/// The bytes that a `fill_value` stands for.
std::vector<std::byte> fill_bytes(const Json& value, const Type& type);

/// These set the type, the shardings, the chunk and its filters, once `out.file` is known.
void parse_codecs_of_version_2(const Json& document, Metadata& out);
void parse_codecs_of_version_3(const Json& document, Metadata& out);

/// The sizes of a chunk or a shard of an array of this shape.
Shape box_of(const Json& sizes, const Shape& shape);

}  // namespace batchmill::zarr
