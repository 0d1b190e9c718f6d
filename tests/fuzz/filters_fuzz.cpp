#include "codec/filters.h"
#include "fuzz.h"

namespace batchmill::fuzz {

// The input is the plain size, the skip mask, the number of filters, each one's id and parameter,
// and then the chunk.
bool try_input(Input input) try {
  const int64_t plain_bytes = take(input, 2);
  const auto skipped = static_cast<unsigned>(take(input, 1));
  std::vector<codec::Filter> filters(take(input, 1) % 5);
  for (codec::Filter& filter : filters) {
    filter.id = static_cast<int>(take(input, 2));
    filter.parameters = {static_cast<unsigned>(take(input, 4))};
    if (!filter.is_native()) return false;
  }
  Scratch scratch;
  const Input plain = codec::decode_chunk(filters, skipped, input, plain_bytes, scratch);
  require(std::ssize(plain) == plain_bytes);
  touch(plain);
  return true;
} catch (const Damage&) {
  return false;
}

}  // namespace batchmill::fuzz
