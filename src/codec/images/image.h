// Encoded images. A reader (reader.h) drives one library for one format. This class tells the
// format, and brings what the reader gives into the mode and the orientation that were asked for.
//
// The pixels are Pillow's. So is what counts as sound, except that a file which would decode to
// made-up pixels is refused. Opening reads only the header, so that a size is checked before use.

#pragma once

#include <memory>
#include <optional>

#include "batchmill/images.h"
#include "codec/images/reader.h"

namespace batchmill::codec {

/// Whether bytes start as a JPEG, PNG or WebP file does.
bool looks_like_image(Input bytes);

/// One image, of which only the header has been read. It throws Damage for bad bytes.
class EncodedImage {
 public:
  /// The bytes must outlive it. Whatever follows the image in them is ignored.
  EncodedImage(Input bytes, const DecodeOptions& options);

  DType dtype() const { return colors_ == Colors::Grey16 ? DType::UInt16 : DType::UInt8; }
  bool has_alpha() const { return colors_ == Colors::Rgba || colors_ == Colors::GreyAlpha; }
  /// (height, width, channels).
  Shape shape() const;

  /// Writes the pixels to `out`, once. With `part`, those outside it may be left out.
  void decode(std::byte* out, std::optional<Rect> part = std::nullopt);

 private:
  void decode_as_stored(std::byte* out, const Rect& part);

  std::unique_ptr<ImageReader> reader_;
  Colors colors_;
  int orientation_ = 1;
};

}  // namespace batchmill::codec
