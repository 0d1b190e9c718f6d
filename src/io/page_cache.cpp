#include "io/page_cache.h"

#include <sys/uio.h>

#include <random>

#include "core/random.h"

namespace batchmill {

bool is_in_memory([[maybe_unused]] int descriptor, [[maybe_unused]] int64_t offset) {
#ifdef RWF_NOWAIT
  char byte = 0;
  const iovec one{&byte, 1};
  return preadv2(descriptor, &one, 1, offset, RWF_NOWAIT) == 1;
#else
  return false;
#endif
}

bool seems_in_memory(int descriptor, ByteRange range, int64_t samples) {
  if (range.size <= 0) return false;
  // Asking for a byte fetches it, so the next sample has to lie elsewhere.
  Random random(std::random_device{}());
  for (int64_t i = 0; i < samples; ++i) {
    if (!is_in_memory(descriptor, range.address + random.below(range.size))) return false;
  }
  return true;
}

}  // namespace batchmill
