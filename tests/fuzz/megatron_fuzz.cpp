#include "formats/arrays/megatron_index.h"
#include "fuzz_source.h"

namespace batchmill::fuzz {

bool try_input(Input input) try {
  const InputSource file(input);
  const auto index = MegatronIndex::of(file);
  const std::vector<int64_t> offsets = index.offsets(file);
  require(std::ssize(offsets) == index.sequences + 1 && std::ranges::is_sorted(offsets));
  require(offsets.front() == 0 && offsets.back() == index.tokens);
  return true;
} catch (const Damage&) {
  return false;
}

}  // namespace batchmill::fuzz
