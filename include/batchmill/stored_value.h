#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "batchmill/batch.h"

namespace batchmill {

/// An array of strings as HDF5 stores them. One string by itself has an empty shape.
struct Text {
  Shape shape;
  /// In C order.
  std::vector<std::string> items;
  /// The bytes that each string takes, or 0 for strings of variable length.
  std::int64_t width = 0;
  /// Whether the file calls them UTF-8. If not, they are plain bytes.
  bool utf8 = true;

  /// One UTF-8 string of variable length.
  static Text of(std::string text);

  /// A list of byte strings of fixed length, which is how Keras stores names.
  static Text list_of(std::vector<std::string> items);
};

/// Elements that HDF5 gives no meaning, which are NumPy's `void`.
struct Opaque {
  /// Of uint8, with one more axis along each element.
  Array bytes;
};

struct Records;

/// The whole content of an HDF5 dataset or attribute, or some rows of a dataset.
using StoredValue = std::variant<Array, Text, Ragged, Opaque, Records>;

/// An array of a compound type, member by member. Each member's shape starts with `shape`.
struct Records {
  Shape shape;
  std::vector<std::string> names;
  std::vector<StoredValue> members;
};

/// The shape of a value. That of ragged rows is their number.
Shape shape_of(const StoredValue& value);

}  // namespace batchmill
