#include <algorithm>

#include "containers/zarr/framing.h"
#include "fuzz.h"

namespace batchmill::fuzz {

// The input is whether it is deflated, the bytes of an item, the count, and then the chunk.
bool try_input(Input input) try {
  std::vector<codec::Filter> filters(take(input, 1) % 2, {.decode = codec::decode_gzip});
  const int64_t item_bytes = 1 + take(input, 1) % 8;
  const int64_t count = take(input, 4);
  Scratch scratch;
  const Input chunk = codec::decode_unsized(filters, input, kMiB, scratch);
  // Written out again, the values give the bytes that they came from.
  std::vector<std::byte> again;
  const auto add_size = [&](size_t size) {
    for (int i = 0; i < 4; ++i) again.push_back(static_cast<std::byte>(size >> 8 * i));
  };
  add_size(count);
  for (const Input value : zarr::parse_variable_values(chunk, count, item_bytes)) {
    require(value.size() % item_bytes == 0);
    add_size(value.size());
    again.insert(again.end(), value.begin(), value.end());
  }
  require(again.size() <= chunk.size() && std::ranges::equal(again, chunk.first(again.size())));
  return true;
} catch (const Damage&) {
  return false;
}

}  // namespace batchmill::fuzz
