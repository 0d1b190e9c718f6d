#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "chunked/type.h"
#include "codec/filters.h"

namespace batchmill::zarr {

/// A box of an array that is stored as smaller boxes, with an index of where each one lies.
struct Sharding {
  /// The shape of those, how many the index lists, and how far apart neighbours are listed.
  Shape inner;
  int64_t entries = 0;
  Shape strides;
  bool index_at_start = false;
  bool index_swapped = false;
  /// Checksums.
  std::vector<codec::Filter> index_filters;
  /// Over the whole shard, index included.
  std::vector<codec::Filter> filters;

  int64_t index_bytes() const { return codec::size_bound(index_filters, 16 * entries); }
};

/// What an array's `.zarray` or `zarr.json` says. All shapes are along the array's own axes.
struct Metadata {
  Shape shape;
  Type type{.text = "unknown", .size = 1};
  /// An element as it would be stored, or the bytes of a value of variable length.
  std::vector<std::byte> fill_value;

  /// The box that one file holds. Its key is the prefix and its coordinates, with separators.
  Shape file;
  std::string key_prefix;
  char separator = '.';
  bool separator_is_assumed = false;
  /// Whether it is a scalar that was given an axis, which its key lacks.
  bool was_scalar = false;
  /// Outermost first.
  std::vector<Sharding> shardings;

  /// The box that is decoded as one, and its filters in the order of writing.
  Shape chunk;
  std::vector<codec::Filter> filters;
  /// For values of variable length, which no filter can reorder: how far apart neighbours lie.
  Shape strides;
  /// Whether its only filter is zstd with no checksum.
  bool is_plain_zstd = false;

  /// If it needs something that we lack, this names it, and only the shape is certain.
  std::string problem;

  /// The key of the file that holds an element, below the array's folder.
  std::string key_of(const Shape& element) const;

  /// "shards (64, 3), chunks (8, 3), zstd".
  std::string storage_text() const;
};

/// Of either version. Throws Damage if it is malformed.
Metadata parse_metadata(const nlohmann::json& document);

}  // namespace batchmill::zarr
