#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "batchmill/transform.h"

/// Transforms of images. A row is (height, width), or ends in three axes with the channels first or
/// last; all frames along any earlier axes are treated alike.
///
/// A random draw is a function of the seed, the epoch, the row's position, the `stream`, and how
/// many transforms of its kind the field had before. The field's name is no part of it, so an image
/// and its mask that are given the same transforms get the same crop and flip.
namespace batchmill {

/// Where a field has its channels when it reaches a transform.
enum class Channels : std::uint8_t {
  /// As an earlier transform left them, or else at the end that has 1 to 4 of them. It is an error
  /// if the shape does not tell.
  Auto,
  First,
  Last,
};

/// The channels of a decoded image. `Unchanged` keeps those of the file, as Pillow opens it: a
/// palette's indices, CMYK, or 16-bit grey as uint16.
enum class ImageMode : std::uint8_t { Rgb, Grey, Rgba, Unchanged };

struct DecodeOptions {
  ImageMode mode = ImageMode::Rgb;
  /// Whether to turn an image as its EXIF orientation says.
  bool exif = false;
  /// An image whose header claims more is refused.
  std::int64_t max_pixels = 200'000'000;
};

/// Decodes JPEG, PNG or WebP bytes to uint8 (height, width, channels). Images may differ in size if
/// a later transform gives them one.
TransformPtr decode_image(std::string field, const DecodeOptions& options = {});

/// The filters are Pillow's, and antialias. `Nearest` makes no new values, as masks need.
enum class Interpolation : std::uint8_t { Bilinear, Bicubic, Nearest };

struct ResizeOptions {
  Interpolation interpolation = Interpolation::Bilinear;
  Channels channels = Channels::Auto;
};

/// To (height, width), or to a length of the shorter side with the aspect kept.
TransformPtr resize(std::string field, std::array<std::int64_t, 2> size,
                    const ResizeOptions& options = {});
TransformPtr resize_shorter_side(std::string field, std::int64_t length,
                                 const ResizeOptions& options = {});

/// Cuts (height, width) out of the middle. A smaller image is padded with zeros.
TransformPtr center_crop(std::string field, std::array<std::int64_t, 2> size,
                         Channels channels = Channels::Auto);

struct ResizedCropOptions {
  /// The least and the most that the box has of the image's area, and of width over height.
  std::array<double, 2> scale{0.08, 1};
  std::array<double, 2> ratio{3.0 / 4, 4.0 / 3};
  Interpolation interpolation = Interpolation::Bilinear;
  Channels channels = Channels::Auto;
  std::uint64_t stream = 0;
};

/// Cuts out a box of random area, aspect and place, and resizes it to (height, width).
TransformPtr random_resized_crop(std::string field, std::array<std::int64_t, 2> size,
                                 const ResizedCropOptions& options = {});

/// These fill as the modes of `numpy.pad` do.
enum class PaddingMode : std::uint8_t { Constant, Edge, Reflect };

struct CropOptions {
  /// Pixels added above and below, and to the left and right.
  std::array<std::int64_t, 2> padding{};
  PaddingMode padding_mode = PaddingMode::Constant;
  /// The value of constant padding.
  double fill = 0;
  Channels channels = Channels::Auto;
  std::uint64_t stream = 0;
};

/// Pads each image and cuts out (height, width) at a uniformly drawn place.
TransformPtr random_crop(std::string field, std::array<std::int64_t, 2> size,
                         const CropOptions& options = {});

struct FlipOptions {
  /// The probability of a flip.
  double p = 0.5;
  /// Whether to swap top and bottom, in place of left and right.
  bool vertical = false;
  Channels channels = Channels::Auto;
  std::uint64_t stream = 0;
};

TransformPtr random_flip(std::string field, const FlipOptions& options = {});

struct NormalizeOptions {
  /// If set, the mean and deviation are fractions of it: 255 for torchvision's figures and uint8.
  std::optional<double> max_value;
  Channels channels = Channels::Auto;
  /// If set, results are held between `-clip` and `clip`.
  std::optional<double> clip;
};

/// `(x - mean) / deviation` on the values as they are, with one figure for all channels or one for
/// each. Floats keep their dtype and the rest become float32. It serves any field of numbers. A
/// sparse one becomes dense, and its channels are its columns.
TransformPtr normalize(std::string field, std::vector<double> mean, std::vector<double> deviation,
                       const NormalizeOptions& options = {});

/// These move the channel axis unless it is in place, and give a grey image one.
TransformPtr channels_first(std::string field, Channels from = Channels::Auto);
TransformPtr channels_last(std::string field, Channels from = Channels::Auto);

}  // namespace batchmill
