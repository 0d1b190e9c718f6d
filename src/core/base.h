#pragma once

#include <fmt/core.h>

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "batchmill/array.h"
#include "batchmill/error.h"

namespace batchmill {

using std::int64_t;
using std::size_t;
using std::uint64_t;

inline constexpr int64_t kKiB = 1024;
inline constexpr int64_t kMiB = 1024 * kKiB;
inline constexpr int64_t kGiB = 1024 * kMiB;

/// Throws an `E` with a formatted message.
template <class E, class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> message, Args&&... args) {
  throw E(fmt::format(message, std::forward<Args>(args)...));
}

/// A fault found by code that does not know whose bytes it has. `naming` adds that.
class Damage : public FormatError {
 public:
  using FormatError::FormatError;
};

/// What `naming` makes of Damage.
class DamageAt : public FormatError {
 public:
  DamageAt(const std::string& where, const Damage& damage)
      : FormatError(where + ": " + damage.what()), length_(where.size()) {}

  /// The file or the array: "atlas.h5ad: var/_index".
  std::string_view where() const { return std::string_view(what()).substr(0, length_); }

 private:
  size_t length_;
};

/// Runs `work`, and puts `where()` in front of any Damage.
template <class Where, class Work>
decltype(auto) naming(const Where& where, const Work& work) {
  try {
    return work();
  } catch (const Damage& damage) {
    throw DamageAt(std::string(where()), damage);
  }
}

/// For `a >= 0` and `b > 0`.
constexpr int64_t ceil_div(int64_t a, int64_t b) { return a / b + (a % b != 0 ? 1 : 0); }
constexpr int64_t round_up(int64_t a, int64_t b) { return ceil_div(a, b) * b; }

/// `total * part / parts` without overflow: where part `part` of `parts` equal ones begins.
constexpr int64_t share(int64_t total, int64_t part, int64_t parts) {
  return static_cast<int64_t>(static_cast<__int128_t>(total) * part / parts);
}

/// The product of sizes that may come from a file. Throws Damage if one is negative or it
/// overflows.
int64_t product(std::span<const int64_t> sizes);

/// The sum of two such sizes. Throws Damage if it overflows.
inline int64_t sum(int64_t a, int64_t b) {
  int64_t total = 0;
  if (__builtin_add_overflow(a, b, &total))
    fail<Damage>("the sizes {} and {} are too large to add", a, b);
  return total;
}

}  // namespace batchmill
