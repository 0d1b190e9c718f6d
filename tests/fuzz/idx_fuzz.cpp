#include "formats/archives/idx.h"
#include "fuzz.h"

namespace batchmill::fuzz {

bool try_input(Input input) try {
  const Array array = parse_idx(input);
  require(4 + 4 * std::ssize(array.shape) + array.size() * item_size(array.dtype) ==
          std::ssize(input));
  touch(array);
  return true;
} catch (const Damage&) {
  return false;
}

}  // namespace batchmill::fuzz
