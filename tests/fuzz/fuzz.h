#pragma once

#include <cstdlib>
#include <span>

#include "core/base.h"

/// A target defines `try_input`, and lets out any exception that its parser does not promise.
namespace batchmill::fuzz {

using Input = std::span<const std::byte>;

/// Returns whether the parser accepted the input.
bool try_input(Input input);

inline void require(bool holds) {
  if (!holds) std::abort();
}

/// Removes a little-endian number of up to `bytes` bytes from the front.
inline int64_t take(Input& input, int bytes) {
  int64_t value = 0;
  for (int i = 0; i < bytes && !input.empty(); ++i, input = input.subspan(1)) {
    value |= std::to_integer<int64_t>(input.front()) << 8 * i;
  }
  return value;
}

/// Reads every byte, so that the sanitizers see a result that lies outside its memory.
inline void touch(Input bytes) {
  [[maybe_unused]] volatile std::byte last{};
  for (const std::byte byte : bytes) last = byte;
}

inline void touch(const Array& array) {
  touch({array.data.get(), static_cast<size_t>(array.size() * item_size(array.dtype))});
}

}  // namespace batchmill::fuzz

// NOLINTNEXTLINE(misc-definitions-in-headers): each target is one file.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  // A seed that is refused would leave the code past that check untried.
  static const bool seeds_only = std::getenv("BATCHMILL_FUZZ_MUST_ACCEPT") != nullptr;
  const bool accepted = batchmill::fuzz::try_input(std::as_bytes(std::span(data, size)));
  batchmill::fuzz::require(accepted || !seeds_only);
  return 0;
}
