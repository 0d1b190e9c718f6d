#include <cmath>

#include "collate/images/frames.h"
#include "collate/images/kernels.h"
#include "core/random.h"

namespace batchmill {
namespace images {
namespace {

class FlipOperation final : public Operation {
 public:
  FlipOperation(const Frames& frames, const FlipOptions& options)
      : frames_(frames), options_(options) {}

  bool apply(const std::byte* in, std::byte* out, int64_t count, uint64_t key) const override {
    if (Random(key).unit() >= options_.p) return false;
    const int64_t planes = count * frames_.planes;
    if (options_.vertical) {
      reverse(in, out, planes, frames_.height, frames_.width * frames_.pixel_bytes);
    } else {
      reverse(in, out, planes * frames_.height, frames_.width, frames_.pixel_bytes);
    }
    return true;
  }

 private:
  Frames frames_;
  FlipOptions options_;
};

class RandomFlip final : public Transform {
 public:
  RandomFlip(std::string field, const FlipOptions& options)
      : Transform(std::move(field)), options_(options) {
    if (std::isnan(options.p) || options.p < 0 || options.p > 1) {
      fail<ValueError>("{}: expected a probability from 0 to 1", describe());
    }
  }

  std::string describe() const override {
    return fmt::format("RandomFlip('{}', p={}{}{}{})", field(), options_.p,
                       options_.vertical ? ", vertical=True" : "",
                       channels_argument(options_.channels),
                       options_.stream != 0 ? fmt::format(", stream={}", options_.stream) : "");
  }

  void attach(FieldPipeline& pipeline) const override {
    const Frames frames = Frames::of(pipeline, options_.channels, *this);
    append(pipeline,
           {std::make_shared<FlipOperation>(frames, options_), rearranged(pipeline.field()),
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
