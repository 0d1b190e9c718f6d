#include <algorithm>
#include <array>

#include "codec/images/reader.h"

namespace batchmill::codec {
namespace {

using Pixel = std::array<std::uint8_t, 4>;

Pixel rgba_of(const std::uint8_t* in, Colors from) {
  Pixel pixel{in[0], in[1], in[2], from == Colors::Rgba ? in[3] : std::uint8_t{255}};
  if (from != Colors::Cmyk) return pixel;
  // Each ink takes away its share of the light that the black has left.
  const int light = 255 - in[3];
  for (int i = 0; i < 3; ++i) pixel[i] = light - (in[i] * light + 127) / 255;
  return pixel;
}

// The weights of ITU-R 601, in 16 bits.
std::uint8_t grey_of(const Pixel& pixel) {
  return (19595 * pixel[0] + 38470 * pixel[1] + 7471 * pixel[2] + 32768) >> 16;
}

}  // namespace

void convert_colors(const std::byte* in, Colors from, std::byte* out, Colors to, int64_t count) {
  const auto* source = reinterpret_cast<const std::uint8_t*>(in);
  auto* target = reinterpret_cast<std::uint8_t*>(out);
  const int64_t channels = channels_in(to);
  for (; count > 0; --count, source += channels_in(from)) {
    Pixel pixel = rgba_of(source, from);
    if (channels < 3) pixel = {grey_of(pixel), pixel[3]};
    for (int64_t i = 0; i < channels; ++i) *target++ = pixel[i];
  }
}

}  // namespace batchmill::codec
