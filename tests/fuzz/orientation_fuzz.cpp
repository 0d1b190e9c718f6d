#include <algorithm>
#include <array>

#include "codec/images/reader.h"
#include "fuzz.h"

namespace batchmill::fuzz {

bool try_input(Input input) {
  const int orientation = codec::exif_orientation(input);
  require(orientation >= 1 && orientation <= 8);
  const auto stored = std::as_bytes(std::span("12345"));
  std::array<std::byte, 6> upright{};
  codec::set_upright(stored.data(), 2, 3, 1, orientation, upright.data());
  require(std::ranges::is_permutation(stored, upright));
  return orientation != 1;
}

}  // namespace batchmill::fuzz
