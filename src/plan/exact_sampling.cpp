#include <algorithm>
#include <array>
#include <bit>

#include "core/random.h"
#include "plan/plan.h"

namespace batchmill {
namespace {

using RoundKeys = std::array<uint64_t, 8>;

uint64_t permute(uint64_t value, int bits, const RoundKeys& keys) {
  const int low_bits = bits / 2;
  const uint64_t low_mask = (uint64_t{1} << low_bits) - 1;
  const uint64_t high_mask = (uint64_t{1} << (bits - low_bits)) - 1;
  uint64_t low = value & low_mask;
  uint64_t high = value >> low_bits;
  for (size_t round = 0; round < keys.size(); round += 2) {
    high = (high + mix(low + keys[round])) & high_mask;
    low = (low + mix(high + keys[round + 1])) & low_mask;
  }
  return high << low_bits | low;
}

}  // namespace

// A Feistel network permutes the next power of two, and is applied again until it lands on a row.
SequencePtr exact_order(int64_t rows, uint64_t key) {
  // Over fewer bits, the network reaches some permutations more often than others.
  const int bits =
      std::max<int>(8, std::bit_width(static_cast<uint64_t>(std::max<int64_t>(rows, 1) - 1)));
  RoundKeys keys{};
  for (size_t round = 0; round < keys.size(); ++round) keys[round] = key_of(key, round);
  return sequence_of(rows, [rows, bits, keys](int64_t begin, int64_t end, auto& out) {
    // Many positions go through it together, since each alone would wait for its own last round.
    std::array<size_t, 256> pending{};
    while (begin < end) {
      size_t count = std::min<size_t>(pending.size(), end - begin);
      for (size_t i = 0; i < count; ++i) {
        pending[i] = out.size();
        out.push_back(begin++);
      }
      while (count > 0) {
        const std::span<const size_t> places(pending.data(), std::exchange(count, 0));
        for (const size_t at : places) out[at] = static_cast<int64_t>(permute(out[at], bits, keys));
        for (const size_t at : places) {
          pending[count] = at;
          count += out[at] >= rows ? 1 : 0;
        }
      }
    }
  });
}

Sampling exact_sampling(const Population& population) {
  return {[rows = population.rows](const EpochSeed& seed) { return exact_order(rows, seed.key()); },
          "exact shuffle"};
}

}  // namespace batchmill
