#include "codec/images/image.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "core/memory.h"
#include "core/text.h"

namespace batchmill::codec {
namespace {

using namespace std::string_view_literals;

std::string_view text_of(Input bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

auto opener_of(std::string_view bytes) -> decltype(&open_jpeg) {
  if (bytes.starts_with("\xff\xd8\xff")) return open_jpeg;
  if (bytes.starts_with("\x89PNG")) return open_png;
  if (bytes.starts_with("RIFF") && bytes.find("WEBP", 8) == 8) return open_webp;
  return nullptr;
}

[[noreturn]] void refuse(std::string_view bytes) {
  // What is most often found under the name of an image.
  constexpr std::array<std::array<std::string_view, 2>, 7> kOthers{{{"GIF8", "a GIF"},
                                                                    {"BM", "a BMP"},
                                                                    {"II*\0"sv, "a TIFF"},
                                                                    {"MM\0*"sv, "a TIFF"},
                                                                    {"<", "HTML or XML"},
                                                                    {"/9j/", "a JPEG in base64"},
                                                                    {"iVBOR", "a PNG in base64"}}};
  std::string found = fmt::format("bytes that start with '{}'", printable(bytes.substr(0, 12)));
  if (bytes.find_first_not_of('\0') == std::string_view::npos) {
    found = bytes.empty() ? "no bytes" : "only zeros";
  }
  for (const auto& [start, name] : kOthers) {
    if (bytes.starts_with(start)) found = name;
  }
  fail<Damage>("expected a JPEG, PNG or WebP image, found {}", found);
}

Colors colors_of(ImageMode mode, Colors stored) {
  if (mode == ImageMode::Unchanged) return stored;
  return mode == ImageMode::Rgb    ? Colors::Rgb
         : mode == ImageMode::Rgba ? Colors::Rgba
                                   : Colors::Grey;
}

}  // namespace

bool looks_like_image(Input bytes) { return opener_of(text_of(bytes)) != nullptr; }

EncodedImage::EncodedImage(Input bytes, const DecodeOptions& options) {
  const auto open = opener_of(text_of(bytes));
  if (!open) refuse(text_of(bytes));
  reader_ = open(bytes);
  if (reader_->height * reader_->width > options.max_pixels) {
    fail<Damage>("its header claims {} by {} pixels, which is more than max_pixels={}",
                 reader_->height, reader_->width, options.max_pixels);
  }
  colors_ = colors_of(options.mode, reader_->stored);
  if (options.exif) orientation_ = exif_orientation(reader_->exif());
}

Shape EncodedImage::shape() const {
  Shape shape{reader_->height, reader_->width, channels_in(colors_)};
  if (transposes(orientation_)) std::swap(shape[0], shape[1]);
  return shape;
}

void EncodedImage::decode(std::byte* out, std::optional<Rect> part) {
  const Rect whole{0, 0, reader_->height, reader_->width};
  if (orientation_ == 1) return decode_as_stored(out, part.value_or(whole));
  const int64_t pixel = pixel_bytes(colors_);
  const Buffer stored = heap().allocate(whole.height * whole.width * pixel);
  decode_as_stored(stored.get(), whole);
  set_upright(stored.get(), whole.height, whole.width, pixel, orientation_, out);
}

void EncodedImage::decode_as_stored(std::byte* out, const Rect& part) {
  const Colors given = reader_->nearest(colors_);
  if (given == colors_) return reader_->read(given, part, out);
  const Buffer pixels = heap().allocate(reader_->height * reader_->width * pixel_bytes(given));
  reader_->read(given, part, pixels.get());
  for (int64_t y = part.top; y < part.bottom(); ++y) {
    const int64_t at = y * reader_->width + part.left;
    convert_colors(pixels.get() + at * pixel_bytes(given), given, out + at * pixel_bytes(colors_),
                   colors_, part.width);
  }
}

}  // namespace batchmill::codec
