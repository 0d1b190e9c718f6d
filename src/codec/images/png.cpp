#include <spng.h>

#include <vector>

#include "codec/images/reader.h"

namespace batchmill::codec {
namespace {

// For text and colour profiles, which may be compressed.
constexpr size_t kMostMetadataBytes = 64 * kMiB;

void require_png(int status) {
  if (status == SPNG_IO_EOF) fail<Damage>("the PNG is truncated");
  if (status == SPNG_EOVERFLOW) fail<Damage>("the PNG claims more pixels than memory could hold");
  if (status != SPNG_OK) fail<Damage>("the PNG does not decode: {}", spng_strerror(status));
}

Colors colors_of(const spng_ihdr& header) {
  switch (header.color_type) {
    case SPNG_COLOR_TYPE_GRAYSCALE:
      return header.bit_depth == 16 ? Colors::Grey16 : Colors::Grey;
    case SPNG_COLOR_TYPE_INDEXED:
      return Colors::Palette;
    case SPNG_COLOR_TYPE_GRAYSCALE_ALPHA:
      return Colors::GreyAlpha;
    case SPNG_COLOR_TYPE_TRUECOLOR:
      return Colors::Rgb;
    default:
      return Colors::Rgba;
  }
}

class PngReader final : public ImageReader {
 public:
  explicit PngReader(Input bytes) {
    if (!context_) throw std::bad_alloc();
    require_png(spng_set_png_buffer(context_.get(), bytes.data(), bytes.size()));
    require_png(spng_set_chunk_limits(context_.get(), kMostMetadataBytes, kMostMetadataBytes));
    spng_ihdr header{};
    require_png(spng_get_ihdr(context_.get(), &header));
    height = header.height;
    width = header.width;
    stored = colors_of(header);
    bits_ = header.bit_depth;
  }

  Colors nearest(Colors wanted) const override {
    if (wanted == Colors::GreyAlpha) return Colors::Rgba;
    return wanted == Colors::Grey && stored != Colors::Grey ? Colors::Rgb : wanted;
  }

  void read(Colors colors, const Rect& /*part*/, std::byte* out) override {
    const int format = colors == Colors::Grey   ? SPNG_FMT_G8
                       : colors == Colors::Rgb  ? SPNG_FMT_RGB8
                       : colors == Colors::Rgba ? SPNG_FMT_RGBA8
                                                : SPNG_FMT_PNG;
    require_png(spng_decode_image(context_.get(), out, height * width * pixel_bytes(colors), format,
                                  colors == Colors::Rgba ? SPNG_DECODE_TRNS : 0));
    if (colors == Colors::Palette && bits_ < 8) spread(out);
  }

  Input exif() override {
    spng_exif exif{};
    if (spng_get_exif(context_.get(), &exif) != SPNG_OK) return {};
    return std::as_bytes(std::span(exif.data, exif.length));
  }

 private:
  // Gives each index a byte of its own. It starts at the end, so that nothing is overwritten.
  void spread(std::byte* indices) const {
    const int64_t line = ceil_div(width * bits_, 8);
    const auto mask = static_cast<std::byte>((1 << bits_) - 1);
    for (int64_t y = height - 1; y >= 0; --y) {
      for (int64_t x = width - 1; x >= 0; --x) {
        const int64_t bit = x * bits_;
        indices[y * width + x] = indices[y * line + bit / 8] >> (8 - bits_ - bit % 8) & mask;
      }
    }
  }

  std::unique_ptr<spng_ctx, decltype(&spng_ctx_free)> context_{spng_ctx_new(0), spng_ctx_free};
  int bits_ = 8;
};

}  // namespace

std::unique_ptr<ImageReader> open_png(Input bytes) { return std::make_unique<PngReader>(bytes); }

}  // namespace batchmill::codec
