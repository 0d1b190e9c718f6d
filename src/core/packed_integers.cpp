#include "core/packed_integers.h"

#include <algorithm>
#include <bit>

namespace batchmill {

void PackedIntegers::close_group() {
  Group group;
  for (const uint64_t value : open_) {
    if (value != 0) group.least = std::min(group.least, value);
  }
  uint64_t distances = 0;
  for (const uint64_t value : open_) {
    if (value != 0) distances |= value - group.least;
  }
  group.shift = distances == 0 ? 0 : std::countr_zero(distances);
  for (uint64_t& value : open_) {
    if (value != 0) value = ((value - group.least) >> group.shift) + 1;
    group.mask |= value;
  }
  group.width = 64 - std::countl_zero(group.mask);
  // A read takes two words.
  group.words.resize(kGroup * group.width / 64 + 2);
  uint64_t bit = 0;
  for (const uint64_t code : open_) {
    const __uint128_t two = __uint128_t{code} << bit % 64;
    group.words[bit / 64] |= static_cast<uint64_t>(two);
    group.words[bit / 64 + 1] |= static_cast<uint64_t>(two >> 64);
    bit += group.width;
  }
  groups_.push_back(std::move(group));
  open_.clear();
}

}  // namespace batchmill
