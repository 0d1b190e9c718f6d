#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/base.h"

namespace batchmill {

/// The type of an array's elements, as they lie in the file.
struct Type {
  enum class Class : std::uint8_t {
    /// Integers, floats, bools, enums, bit fields and complex pairs.
    Number,
    FixedString,
    VariableString,
    /// A variable-length sequence of `parts[0]`.
    Sequence,
    /// `parts` are the members.
    Compound,
    /// `dims` of `parts[0]`.
    Array,
    Opaque,
    /// No column can hold it.
    Unsupported,
  };
  enum class Padding : std::uint8_t { Nulls, Terminator, Spaces };

  Class kind = Class::Unsupported;
  /// For people: "float32", "reference".
  std::string text;
  int64_t size = 0;
  /// False if `size` and the offsets of members are not known for certain.
  bool has_known_size = true;

  /// As a member of a compound.
  std::string name;
  int64_t offset = 0;

  DType dtype = DType::UInt8;
  /// Whether the bytes are in the other order than this machine's.
  bool swapped = false;
  /// False for a number with unusual bits, which the container has to convert to `dtype`.
  bool standard = true;
  std::vector<std::pair<std::string, int64_t>> enum_values;

  Padding padding = Padding::Nulls;
  /// Whether the file calls a string UTF-8.
  bool utf8 = false;
  /// Whether a fixed-length string takes four bytes a character, which may be `swapped`.
  bool utf32 = false;
  Shape dims;
  std::vector<Type> parts;

  /// Whether it or any part of it has a variable length.
  bool is_variable() const;

  /// A fixed-length string without its padding.
  std::string_view unpadded(const std::byte* stored) const;
};

/// What a path of compound members leads to, past any array types on the way.
struct Leaf {
  Type type;
  /// Its first byte within an element.
  int64_t offset = 0;
  /// The axes of the array types, and the bytes between their items.
  Shape dims;
  Shape steps;
  /// A path stops at a sequence, and this is the rest of it.
  std::vector<std::string> inner_members;

  /// For a sequence: what the rest of the path leads to within each of its elements.
  Leaf item() const;
};

/// Throws KeyError for an unknown member.
Leaf leaf_of(const Type& type, const std::vector<std::string>& members);

/// The path to each leaf of a type, through arrays and sequences too. A type with no members has
/// one path, which is empty.
std::vector<std::vector<std::string>> member_paths(const Type& type);

/// "events/px", from "events" and the path through its members.
std::string member_name(std::string name, const std::vector<std::string>& members);

}  // namespace batchmill
