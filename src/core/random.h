#pragma once

#include <span>
#include <string_view>
#include <utility>

#include "core/base.h"

// Saved states depend on every bit that this file computes, on every platform. That is why it uses
// none of the standard library's distributions.
namespace batchmill {

inline constexpr uint64_t kGoldenGamma = 0x9e3779b97f4a7c15;

/// The SplitMix64 finaliser.
constexpr uint64_t mix(uint64_t x) {
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

/// A key that is unrelated to the key of any other list of integers.
template <class... Integers>
constexpr uint64_t key_of(Integers... parts) {
  uint64_t key = 0;
  ((key = mix(key + kGoldenGamma + mix(static_cast<uint64_t>(parts)))), ...);
  return key;
}

/// Folds bytes into a key.
inline uint64_t key_of_text(std::string_view text, uint64_t key = 0) {
  for (const char byte : text) key = (key ^ static_cast<unsigned char>(byte)) * 0x100000001b3 + 1;
  return key_of(key, text.size());
}

class Random {
 public:
  explicit Random(uint64_t key) : state_(key) {}

  uint64_t next() { return mix(state_ += kGoldenGamma); }

  /// In [0, bound). The bias is at most bound / 2^64.
  int64_t below(int64_t bound) {
    return static_cast<int64_t>(static_cast<__uint128_t>(next()) * bound >> 64);
  }

  /// In [0, 1).
  double unit() { return static_cast<double>(next() >> 11) * 0x1p-53; }

  template <class Items>
  void shuffle(Items&& items) {
    for (int64_t i = std::ssize(items); i > 1; --i) std::swap(items[i - 1], items[below(i)]);
  }

 private:
  uint64_t state_;
};

}  // namespace batchmill
