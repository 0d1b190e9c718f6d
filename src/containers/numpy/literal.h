#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace batchmill::numpy {

/// A value in Python's syntax, of the kinds that a .npy header holds.
struct Literal {
  enum class Kind : std::uint8_t { Text, Integer, Bool, Tuple, List, Dict };

  Kind kind = Kind::Text;
  /// UTF-8.
  std::string text;
  std::int64_t number = 0;
  /// Of a dict: keys and values in turn.
  std::vector<Literal> items;
};

enum class Encoding : std::uint8_t { Latin1, Utf8 };

/// Throws Damage.
Literal parse_literal(std::string_view source, Encoding encoding);

}  // namespace batchmill::numpy
