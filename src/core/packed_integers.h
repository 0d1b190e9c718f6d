#pragma once

#include <vector>

#include "core/base.h"

namespace batchmill {

/// Integers that can be read at random, each in as few bits as its neighbourhood needs. Zeros cost
/// the others nothing, and nor do low bits that all share, so it suits the bits of floats too.
class PackedIntegers {
 public:
  void push_back(uint64_t value) {
    open_.push_back(value);
    if (open_.size() == kGroup) close_group();
  }

  int64_t size() const { return std::ssize(groups_) * kGroup + std::ssize(open_); }

  uint64_t operator[](int64_t index) const {
    const auto place = static_cast<uint64_t>(index) % kGroup;
    if (index / kGroup == std::ssize(groups_)) return open_[place];
    const Group& group = groups_[index / kGroup];
    const uint64_t bit = place * group.width;
    const __uint128_t two = __uint128_t{group.words[bit / 64 + 1]} << 64 | group.words[bit / 64];
    const auto code = static_cast<uint64_t>(two >> bit % 64) & group.mask;
    return code == 0 ? 0 : group.least + ((code - 1) << group.shift);
  }

 private:
  static constexpr int64_t kGroup = 4096;

  // A code is 0 for zero, and else 1 more than the shifted distance from `least`.
  struct Group {
    uint64_t least = UINT64_MAX;
    uint64_t mask = 0;
    int shift = 0;
    int width = 0;
    std::vector<uint64_t> words;
  };

  void close_group();

  std::vector<Group> groups_;
  std::vector<uint64_t> open_;
};

}  // namespace batchmill
