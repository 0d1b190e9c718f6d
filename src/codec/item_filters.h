#pragma once

#include <optional>

#include "codec/filters.h"

/// Filters that store a chunk's items in another order or as other numbers.
namespace batchmill::codec {

/// For a chunk of the shape `chunk` that is stored with its axes in the order `axes`.
Filter transpose_filter(const Shape& chunk, const std::vector<size_t>& axes, int64_t item_bytes);

/// For such a chunk: how many stored items apart the neighbours along each of its axes are.
Shape strides_of(const Shape& chunk, const std::vector<size_t>& axes);

/// Writes in C order the items of a box that lie `strides` items apart. It has at least one axis.
void copy_strided(const std::byte* in, const Shape& shape, const Shape& strides, int64_t item_bytes,
                  std::byte* out);

/// How stored numbers become plain ones. They are cast, with at most one more step.
struct Recast {
  struct Number {
    DType dtype;
    bool swapped;
  };
  struct Scaling {
    double scale;
    double offset;
  };

  Number stored;
  Number plain;
  /// Each is stored as its difference from the one before.
  bool differences = false;
  /// A plain number is `stored / scale + offset`.
  std::optional<Scaling> scaling;
};

/// For integers and floats.
Filter recast_filter(std::string name, const Recast& recast);

}  // namespace batchmill::codec
