#include <algorithm>
#include <cmath>
#include <cstring>

#include "collate/images/frames.h"
#include "collate/images/varying.h"
#include "core/dtype.h"

namespace batchmill {
namespace images {
namespace {

class CropStep final : public Step {
 public:
  /// `blank` is a line of the crop that is all padding. Without a `corner`, each row draws one.
  CropStep(const Frames& frames, Pair size, const CropOptions& options, Array blank,
           std::optional<Pair> corner = std::nullopt)
      : frames_(frames),
        size_(size),
        corner_(corner),
        padding_(options.padding),
        mode_(options.padding_mode),
        blank_(std::move(blank)) {}

  bool apply(const Row& row, std::byte* out) const override {
    const auto [height, width] = size_;
    const auto [top, left] = corner_of(row);
    const std::byte* in = row.values;
    // The crop's columns from `begin` up to `end` lie inside the image.
    const int64_t begin = std::clamp<int64_t>(-left, 0, width);
    const int64_t end = std::clamp<int64_t>(frames_.width - left, 0, width);
    const int64_t pixel = frames_.pixel_bytes;
    const int64_t in_line = frames_.width * pixel;
    const int64_t out_line = width * pixel;
    for (int64_t plane = row.length * frames_.planes; plane > 0;
         --plane, in += frames_.height * in_line) {
      for (int64_t y = top; y < top + height; ++y, out += out_line) {
        if (mode_ == PaddingMode::Constant && (y < 0 || y >= frames_.height)) {
          std::memcpy(out, blank_.data.get(), out_line);
          continue;
        }
        const std::byte* line = in + source_of(y, frames_.height) * in_line;
        if (begin > 0) pad(line, left, begin, out);
        if (begin < end)
          std::memcpy(out + begin * pixel, line + (left + begin) * pixel, (end - begin) * pixel);
        if (end < width) pad(line, left + end, width - end, out + end * pixel);
      }
    }
    return true;
  }

  std::optional<Rect> reads(const Row& row) const override {
    const auto [top, left] = corner_of(row);
    const Rect part{top, left, size_[0], size_[1]};
    const bool inside =
        top >= 0 && left >= 0 && part.bottom() <= frames_.height && part.right() <= frames_.width;
    return inside ? std::optional(part) : std::nullopt;
  }

 private:
  Pair corner_of(const Row& row) const {
    if (corner_) return *corner_;
    Random random = row.random();
    const int64_t top = random.below(frames_.height + 2 * padding_[0] - size_[0] + 1);
    const int64_t left = random.below(frames_.width + 2 * padding_[1] - size_[1] + 1);
    return {top - padding_[0], left - padding_[1]};
  }

  // The place in the image that a place in or around it takes its value from.
  int64_t source_of(int64_t at, int64_t size) const {
    if (at >= 0 && at < size) return at;
    if (mode_ == PaddingMode::Edge || size == 1) return at < 0 ? 0 : size - 1;
    const int64_t period = 2 * (size - 1);
    const int64_t phase = std::abs(at) % period;
    return std::min(phase, period - phase);
  }

  void pad(const std::byte* line, int64_t first, int64_t pixels, std::byte* out) const {
    const int64_t pixel = frames_.pixel_bytes;
    if (mode_ == PaddingMode::Constant) {
      std::memcpy(out, blank_.data.get(), pixels * pixel);
      return;
    }
    for (int64_t i = 0; i < pixels; ++i) {
      std::memcpy(out + i * pixel, line + source_of(first + i, frames_.width) * pixel, pixel);
    }
  }

  Frames frames_;
  Pair size_;
  std::optional<Pair> corner_;
  Pair padding_;
  PaddingMode mode_;
  Array blank_;
};

class RandomCrop final : public OwnTransform {
 public:
  RandomCrop(std::string field, Pair size, const CropOptions& options)
      : OwnTransform(std::move(field)), size_(size), options_(options) {
    if (std::ranges::min(size) < 1 || std::ranges::min(options.padding) < 0 ||
        std::max(std::ranges::max(size), std::ranges::max(options.padding)) > kMostSide) {
      fail<ValueError>("{}: expected a size from 1 and a padding from 0, both up to {}", describe(),
                       kMostSide);
    }
  }

  Call call() const override {
    Call call{"RandomCrop", {{"", figures_of(size_)}, {"padding", figures_of(options_.padding)}}};
    if (options_.padding_mode != PaddingMode::Constant) {
      call.add("padding_mode", options_.padding_mode == PaddingMode::Edge ? "edge" : "reflect");
    }
    if (options_.fill != 0) call.add("fill", options_.fill);
    add_channels(call, options_.channels);
    if (options_.stream != 0) call.add("stream", options_.stream);
    return call;
  }

  void attach(FieldPipeline& pipeline) const override {
    admit_ragged_images(pipeline);
    const Frames frames = Frames::of(pipeline, options_.channels, *this);
    const Pair padded{frames.height + 2 * options_.padding[0],
                      frames.width + 2 * options_.padding[1]};
    if (size_[0] > padded[0] || size_[1] > padded[1]) {
      fail<ValueError>("{}: the images are only {} by {} with their padding", describe(), padded[0],
                       padded[1]);
    }
    Field result = frames.sized(pipeline.field, size_);
    Array blank = blank_line(result.dtype, size_[1] * frames.pixel_bytes / item_size(result.dtype));
    add_sizing(pipeline, {std::make_shared<CropStep>(frames, size_, options_, std::move(blank)),
                          std::move(result), frames.channels, Draw::Crop, options_.stream});
  }

 private:
  Array blank_line(DType dtype, int64_t items) const {
    const Array wide = Array::copy_of(std::vector<double>(items, options_.fill));
    Array line = Array::empty(dtype, {items});
    convert(wide.data.get(), DType::Float64, line.data.get(), dtype, items);
    convert(line.data.get(), dtype, wide.data.get(), DType::Float64, 1);
    if (!is_float(dtype) && !is_complex(dtype) && wide.values<double>()[0] != options_.fill) {
      fail<ValueError>("{}: the field's dtype, {}, cannot hold the fill", describe(),
                       dtype_name(dtype));
    }
    return line;
  }

  Pair size_;
  CropOptions options_;
};

class CenterCrop final : public OwnTransform {
 public:
  CenterCrop(std::string field, Pair size, Channels channels)
      : OwnTransform(std::move(field)), size_(size), channels_(channels) {
    require_size(size, *this);
  }

  Call call() const override {
    Call call{"CenterCrop", {{"", figures_of(size_)}}};
    add_channels(call, channels_);
    return call;
  }

  void attach(FieldPipeline& pipeline) const override {
    admit_ragged_images(pipeline);
    const Frames frames = Frames::of(pipeline, channels_, *this);
    Array zeros = Array::copy_of(std::vector<std::uint8_t>(size_[1] * frames.pixel_bytes));
    const Pair corner{start(frames.height - size_[0]), start(frames.width - size_[1])};
    add_sizing(pipeline,
               {std::make_shared<CropStep>(frames, size_, CropOptions{}, std::move(zeros), corner),
                frames.sized(pipeline.field, size_), frames.channels});
  }

 private:
  // As in torchvision, half a pixel rounds to even, and odd padding has its larger half last.
  static int64_t start(int64_t spare) {
    return spare < 0 ? spare / 2 : std::llrint(static_cast<double>(spare) / 2);
  }

  Pair size_;
  Channels channels_;
};

}  // namespace
}  // namespace images

TransformPtr center_crop(std::string field, std::array<int64_t, 2> size, Channels channels) {
  return std::make_shared<images::CenterCrop>(std::move(field), size, channels);
}

TransformPtr random_crop(std::string field, std::array<int64_t, 2> size,
                         const CropOptions& options) {
  return std::make_shared<images::RandomCrop>(std::move(field), size, options);
}

}  // namespace batchmill
