#include <algorithm>
#include <array>
#include <bit>

#include "core/random.h"
#include "plan/plan.h"

namespace batchmill {
namespace {

using RoundKeys = std::array<uint64_t, 8>;

constexpr size_t kAtOnce = 128;

// Permutes the values at `places`. They go through each round together, since one alone would wait
// for its own last round.
void permute(std::span<int64_t> values, std::span<const size_t> places, int bits,
             const RoundKeys& keys) {
  const int low_bits = bits / 2;
  const uint64_t low_mask = (uint64_t{1} << low_bits) - 1;
  const uint64_t high_mask = (uint64_t{1} << (bits - low_bits)) - 1;
  for (size_t round = 0; round < keys.size(); round += 2) {
    const uint64_t first_key = keys[round];
    const uint64_t second_key = keys[round + 1];
    for (const size_t at : places) {
      const auto value = static_cast<uint64_t>(values[at]);
      uint64_t low = value & low_mask;
      const uint64_t high = ((value >> low_bits) + mix(low + first_key)) & high_mask;
      low = (low + mix(high + second_key)) & low_mask;
      values[at] = static_cast<int64_t>(high << low_bits | low);
    }
  }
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
    std::array<size_t, kAtOnce> pending{};
    while (begin < end) {
      size_t count = std::min<size_t>(pending.size(), end - begin);
      for (size_t i = 0; i < count; ++i) {
        pending[i] = out.size();
        out.push_back(begin++);
      }
      while (count > 0) {
        const std::span<const size_t> places(pending.data(), std::exchange(count, 0));
        permute(out, places, bits, keys);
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
