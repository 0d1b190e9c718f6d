#include <cmath>
#include <cstring>

#include "collate/images/frames.h"
#include "core/cloned.h"

namespace batchmill {
namespace images {
namespace {

template <class Size>
BATCHMILL_INLINED void reverse_units(const std::byte* __restrict in, std::byte* __restrict out,
                                     int64_t lines, int64_t length, Size unit) {
  for (int64_t line = 0; line < lines; ++line, in += length * unit, out += length * unit) {
    for (int64_t i = 0; i < length; ++i)
      std::memcpy(out + i * unit, in + (length - 1 - i) * unit, unit);
  }
}

// Reverses each of `lines` lines of `length` units.
BATCHMILL_CLONED void reverse(const std::byte* in, std::byte* out, int64_t lines, int64_t length,
                              int64_t unit) {
  switch (unit) {
    case 1:
      return reverse_units(in, out, lines, length, kFixed<1>);
    case 2:
      return reverse_units(in, out, lines, length, kFixed<2>);
    case 3:
      return reverse_units(in, out, lines, length, kFixed<3>);
    case 4:
      return reverse_units(in, out, lines, length, kFixed<4>);
    case 8:
      return reverse_units(in, out, lines, length, kFixed<8>);
    case 12:
      return reverse_units(in, out, lines, length, kFixed<12>);
    default:
      return reverse_units(in, out, lines, length, unit);
  }
}

class FlipStep final : public Step {
 public:
  FlipStep(const Frames& frames, const FlipOptions& options) : frames_(frames), options_(options) {}

  bool apply(const Row& row, std::byte* out) const override {
    if (row.random().unit() >= options_.p) return false;
    const int64_t planes = row.length * frames_.planes;
    if (options_.vertical) {
      reverse(row.values, out, planes, frames_.height, frames_.width * frames_.pixel_bytes);
    } else {
      reverse(row.values, out, planes * frames_.height, frames_.width, frames_.pixel_bytes);
    }
    return true;
  }

 private:
  Frames frames_;
  FlipOptions options_;
};

class RandomFlip final : public OwnTransform {
 public:
  RandomFlip(std::string field, const FlipOptions& options)
      : OwnTransform(std::move(field)), options_(options) {
    if (std::isnan(options.p) || options.p < 0 || options.p > 1) {
      fail<ValueError>("{}: expected a probability from 0 to 1", describe());
    }
  }

  Call call() const override {
    Call call{"RandomFlip", {{"p", options_.p}}};
    if (options_.vertical) call.add("vertical", true);
    add_channels(call, options_.channels);
    if (options_.stream != 0) call.add("stream", options_.stream);
    return call;
  }

  void attach(FieldPipeline& pipeline) const override {
    const Frames frames = Frames::of(pipeline, options_.channels, *this);
    pipeline.add({std::make_shared<FlipStep>(frames, options_), rearranged(pipeline.field),
                  frames.channels, options_.vertical ? Draw::VerticalFlip : Draw::HorizontalFlip,
                  options_.stream});
  }

 private:
  FlipOptions options_;
};

}  // namespace
}  // namespace images

TransformPtr random_flip(std::string field, const FlipOptions& options) {
  return std::make_shared<images::RandomFlip>(std::move(field), options);
}

}  // namespace batchmill
