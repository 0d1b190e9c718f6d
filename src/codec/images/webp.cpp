#include <webp/decode.h>
#include <webp/demux.h>

#include <cstring>

#include "codec/images/reader.h"

namespace batchmill::codec {
namespace {

void require_webp(VP8StatusCode status) {
  if (status == VP8_STATUS_OUT_OF_MEMORY) throw std::bad_alloc();
  if (status == VP8_STATUS_NOT_ENOUGH_DATA) fail<Damage>("the WebP is truncated");
  if (status != VP8_STATUS_OK) fail<Damage>("the WebP does not decode: its data is damaged");
}

class WebpReader final : public ImageReader {
 public:
  explicit WebpReader(Input bytes)
      : data_{reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size()} {
    WebPInitDecoderConfig(&config_);
    require_webp(WebPGetFeatures(data_.bytes, data_.size, &config_.input));
    height = config_.input.height;
    width = config_.input.width;
    stored = config_.input.has_alpha ? Colors::Rgba : Colors::Rgb;
  }

  Colors nearest(Colors wanted) const override {
    return wanted == Colors::Rgb && !config_.input.has_animation ? Colors::Rgb : Colors::Rgba;
  }

  void read(Colors colors, const Rect& /*part*/, std::byte* out) override {
    if (config_.input.has_animation) return read_first_frame(out);
    const int64_t line = width * pixel_bytes(colors);
    config_.output.colorspace = colors == Colors::Rgb ? MODE_RGB : MODE_RGBA;
    config_.output.is_external_memory = 1;
    config_.output.u.RGBA = {reinterpret_cast<std::uint8_t*>(out), static_cast<int>(line),
                             static_cast<size_t>(height * line)};
    require_webp(WebPDecode(data_.bytes, data_.size, &config_));
  }

  Input exif() override {
    const std::unique_ptr<WebPDemuxer, decltype(&WebPDemuxDelete)> chunks(WebPDemux(&data_),
                                                                          WebPDemuxDelete);
    WebPChunkIterator found{};
    if (!chunks || !WebPDemuxGetChunk(chunks.get(), "EXIF", 1, &found)) return {};
    return std::as_bytes(std::span(found.chunk.bytes, found.chunk.size));
  }

 private:
  void read_first_frame(std::byte* out) const {
    const std::unique_ptr<WebPAnimDecoder, decltype(&WebPAnimDecoderDelete)> frames(
        WebPAnimDecoderNew(&data_, nullptr), WebPAnimDecoderDelete);
    std::uint8_t* canvas = nullptr;
    int time = 0;
    if (!frames || !WebPAnimDecoderGetNext(frames.get(), &canvas, &time)) {
      fail<Damage>("the animated WebP is damaged or truncated");
    }
    std::memcpy(out, canvas, height * width * pixel_bytes(Colors::Rgba));
  }

  WebPData data_;
  WebPDecoderConfig config_{};
};

}  // namespace

std::unique_ptr<ImageReader> open_webp(Input bytes) { return std::make_unique<WebpReader>(bytes); }

}  // namespace batchmill::codec
