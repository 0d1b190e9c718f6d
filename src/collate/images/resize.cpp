#include <algorithm>
#include <cmath>

#include "collate/images/frames.h"
#include "collate/images/resampler.h"
#include "collate/images/varying.h"
#include "core/dtype.h"

namespace batchmill {
namespace images {
namespace {

using Bounds = std::array<double, 2>;

// A random box that does not fit is drawn again this often, as in torchvision.
constexpr int kAttempts = 10;

class ResizeStep : public Step {
 public:
  ResizeStep(const Frames& frames, DType dtype, Pair size, Interpolation interpolation)
      : frames_(frames), dtype_(dtype), size_(size), interpolation_(interpolation) {}

 protected:
  const Frames& frames() const { return frames_; }

  std::unique_ptr<Resampler> resampler_for(const Rect& part) const {
    return Resampler::make({part.height, part.width}, size_, frames_, dtype_, interpolation_);
  }

  void resize(const Row& row, const Rect& part, const Resampler& resampler, std::byte* out) const {
    const int64_t line = frames_.width * frames_.pixel_bytes;
    const std::byte* const in = row.values + part.top * line + part.left * frames_.pixel_bytes;
    for (int64_t plane = 0; plane < row.length * frames_.planes; ++plane) {
      resampler.apply(in + plane * frames_.height * line, line,
                      out + plane * size_[0] * size_[1] * frames_.pixel_bytes);
    }
  }

 private:
  Frames frames_;
  DType dtype_;
  Pair size_;
  Interpolation interpolation_;
};

class WholeResizeStep final : public ResizeStep {
 public:
  using ResizeStep::ResizeStep;

  bool apply(const Row& row, std::byte* out) const override {
    resize(row, whole_, *resampler_, out);
    return true;
  }

 private:
  Rect whole_{0, 0, frames().height, frames().width};
  std::unique_ptr<Resampler> resampler_ = resampler_for(whole_);
};

class RandomResizeStep final : public ResizeStep {
 public:
  RandomResizeStep(const Frames& frames, DType dtype, Pair size, const ResizedCropOptions& options)
      : ResizeStep(frames, dtype, size, options.interpolation),
        scale_(options.scale),
        ratio_(options.ratio) {}

  bool apply(const Row& row, std::byte* out) const override {
    const Rect part = draw(row.random());
    resize(row, part, *resampler_for(part), out);
    return true;
  }

  std::optional<Rect> reads(const Row& row) const override { return draw(row.random()); }

 private:
  Rect draw(Random random) const {
    const int64_t height = frames().height;
    const int64_t width = frames().width;
    const auto rounded = [](double value) { return std::llrint(std::min(value, 1e15)); };
    for (int attempt = 0; attempt < kAttempts; ++attempt) {
      const double area =
          static_cast<double>(height * width) * std::lerp(scale_[0], scale_[1], random.unit());
      const double ratio = ratio_[0] * std::pow(ratio_[1] / ratio_[0], random.unit());
      Rect part{0, 0, rounded(std::sqrt(area / ratio)), rounded(std::sqrt(area * ratio))};
      if (part.height < 1 || part.height > height || part.width < 1 || part.width > width) continue;
      part.top = random.below(height - part.height + 1);
      part.left = random.below(width - part.width + 1);
      return part;
    }
    // The largest box in the middle whose ratio is allowed.
    const int64_t tall = std::clamp<int64_t>(rounded(width / ratio_[0]), 1, height);
    const int64_t wide = std::clamp<int64_t>(rounded(height * ratio_[1]), 1, width);
    return {(height - tall) / 2, (width - wide) / 2, tall, wide};
  }

  Bounds scale_;
  Bounds ratio_;
};

void add_interpolation(Call& call, Interpolation interpolation) {
  if (interpolation == Interpolation::Bilinear) return;
  call.add("interpolation", interpolation == Interpolation::Nearest ? "nearest" : "bicubic");
}

Frames frames_to_resize(FieldPipeline& pipeline, Channels channels, Interpolation interpolation,
                        const Transform& transform) {
  admit_ragged_images(pipeline);
  const Frames frames = Frames::of(pipeline, channels, transform);
  const Field& field = pipeline.field;
  if (interpolation != Interpolation::Nearest &&
      (field.dtype == DType::Bool || is_complex(field.dtype) || field.categories)) {
    fail<TypeError>("{}: values of {} cannot be blended; pass interpolation='nearest'",
                    transform.describe(), type_text(field));
  }
  return frames;
}

class Resize final : public OwnTransform {
 public:
  /// With `keeps_aspect`, both numbers of `size` are the length of the shorter side.
  Resize(std::string field, Pair size, bool keeps_aspect, const ResizeOptions& options)
      : OwnTransform(std::move(field)),
        size_(size),
        keeps_aspect_(keeps_aspect),
        options_(options) {
    require_size(size, *this);
  }

  Call call() const override {
    Call call{"Resize", {{"", keeps_aspect_ ? Call::Value(size_[0]) : figures_of(size_)}}};
    add_interpolation(call, options_.interpolation);
    add_channels(call, options_.channels);
    return call;
  }

  void attach(FieldPipeline& pipeline) const override {
    const Frames frames =
        frames_to_resize(pipeline, options_.channels, options_.interpolation, *this);
    Pair size = size_;
    if (keeps_aspect_) {
      const int64_t shorter = std::min(frames.height, frames.width);
      size = {share(size_[0], frames.height, shorter), share(size_[0], frames.width, shorter)};
      require_size(size, *this);
    }
    Link link{
        .result = frames.sized(pipeline.field, size), .channels = frames.channels, .slow = true};
    if (size != Pair{frames.height, frames.width}) {
      link.step = std::make_shared<WholeResizeStep>(frames, link.result.dtype, size,
                                                    options_.interpolation);
    }
    add_sizing(pipeline, std::move(link));
  }

 private:
  Pair size_;
  bool keeps_aspect_;
  ResizeOptions options_;
};

class RandomResizedCrop final : public OwnTransform {
 public:
  RandomResizedCrop(std::string field, Pair size, const ResizedCropOptions& options)
      : OwnTransform(std::move(field)), size_(size), options_(options) {
    require_size(size, *this);
    for (const Bounds& bounds : {options.scale, options.ratio}) {
      if (bounds[0] >= 0 && bounds[0] <= bounds[1] && std::isfinite(bounds[1]) &&
          options.ratio[0] > 0 && options.scale[1] > 0) {
        continue;
      }
      fail<ValueError>("{}: expected scale and ratio as (least, most), above 0", describe());
    }
  }

  Call call() const override {
    Call call{"RandomResizedCrop",
              {{"", figures_of(size_)},
               {"scale", figures_of(options_.scale)},
               {"ratio", figures_of(options_.ratio)}}};
    add_interpolation(call, options_.interpolation);
    add_channels(call, options_.channels);
    if (options_.stream != 0) call.add("stream", options_.stream);
    return call;
  }

  void attach(FieldPipeline& pipeline) const override {
    const Frames frames =
        frames_to_resize(pipeline, options_.channels, options_.interpolation, *this);
    const Field& field = pipeline.field;
    add_sizing(pipeline,
               {.step = std::make_shared<RandomResizeStep>(frames, field.dtype, size_, options_),
                .result = frames.sized(field, size_),
                .channels = frames.channels,
                .draw = Draw::ResizedCrop,
                .stream = options_.stream,
                .slow = true});
  }

 private:
  Pair size_;
  ResizedCropOptions options_;
};

}  // namespace
}  // namespace images

TransformPtr resize(std::string field, std::array<int64_t, 2> size, const ResizeOptions& options) {
  return std::make_shared<images::Resize>(std::move(field), size, false, options);
}

TransformPtr resize_shorter_side(std::string field, int64_t length, const ResizeOptions& options) {
  return std::make_shared<images::Resize>(std::move(field), images::Pair{length, length}, true,
                                          options);
}

TransformPtr random_resized_crop(std::string field, std::array<int64_t, 2> size,
                                 const ResizedCropOptions& options) {
  return std::make_shared<images::RandomResizedCrop>(std::move(field), size, options);
}

}  // namespace batchmill
