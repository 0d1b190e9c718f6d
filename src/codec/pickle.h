#pragma once

#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "core/base.h"

/// Reads Python pickles of plain data without running anything in them.
namespace batchmill::pickle {

/// The deepest nesting. It also ends a pickle that contains itself.
inline constexpr int kMostDepth = 64;

/// The most values in a pickle. One that is referred to many times counts each time.
inline constexpr int64_t kMostValues = int64_t{1} << 21;

/// By how much all strings and arrays together may be larger than the pickle.
inline constexpr int64_t kMostExtraBytes = 64 * kMiB;

struct Value;

struct None {};

/// A `str`, as UTF-8.
struct Text {
  std::string text;
};

/// `bytes`, or a Python 2 `str`.
struct Bytes {
  std::string bytes;
};

/// A list or a tuple.
struct List {
  std::vector<Value> items;
  bool tuple = false;
};

/// Keys and values in turn, in the order of the pickle.
struct Dict {
  std::vector<Value> entries;
};

/// A NumPy array or scalar, in C order and native byte order however it was stored.
struct NumPy {
  Array array;
  /// Whether the items are fixed-length strings. `array` then has one more axis, along each string:
  /// of uint8 for NumPy's "S", and of uint32 for "U".
  bool strings = false;
  bool scalar = false;
};

struct Value {
  std::variant<None, bool, int64_t, double, Text, Bytes, List, Dict, NumPy> data;

  /// Null unless the value is a `T`.
  template <class T>
  const T* as() const {
    return std::get_if<T>(&data);
  }

  /// The characters of Text or Bytes, else null.
  const std::string* string() const;

  /// The entry of a Dict under a key that is Text or Bytes, else null.
  const Value* find(std::string_view key) const;
};

/// Reads protocols 2 to 5. Throws Damage for a pickle that is corrupt, passes a limit or refers to
/// any global but those that NumPy and `bytes` are pickled with.
Value parse(std::span<const std::byte> bytes);

}  // namespace batchmill::pickle
