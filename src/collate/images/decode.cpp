#include <algorithm>

#include "codec/images/image.h"
#include "collate/images/encoded_rows.h"
#include "collate/images/frames.h"
#include "collate/images/varying.h"
#include "core/text.h"

namespace batchmill {
namespace images {
namespace {

class EncodedPicture final : public Picture {
 public:
  EncodedPicture(const Field& field, const Rows& rows, int64_t slot, const DecodeOptions& options)
      : row_(field, rows, slot) {
    for (const codec::Input bytes : row_.frames()) {
      in_frame(frames_.size(), [&] { frames_.emplace_back(bytes, options); });
    }
    if (frames_.empty()) fail<Damage>("expected images, found none");
    dtype = frames_[0].dtype();
    has_alpha = frames_[0].has_alpha();
    const Shape own = frames_[0].shape();
    for (const codec::EncodedImage& frame : frames_) {
      if (frame.shape() == own && frame.dtype() == dtype) continue;
      fail<Damage>("its frames are of unequal size or depth: {} {} and {} {}", dtype_name(dtype),
                   shape_text(own), dtype_name(frame.dtype()), shape_text(frame.shape()));
    }
    shape = *frame_axes(field);
    shape.insert(shape.end(), own.begin(), own.end());
  }

  const std::byte* pixels(std::optional<Rect> part, std::byte* room) override {
    const int64_t frame_bytes = product(frames_[0].shape()) * item_size(dtype);
    for (size_t i = 0; i < frames_.size(); ++i) {
      in_frame(i, [&] { frames_[i].decode(room + i * frame_bytes, part); });
    }
    return room;
  }

 private:
  template <class Work>
  void in_frame(size_t frame, const Work& work) const try {
    work();
  } catch (const Damage& damage) {
    if (row_.frames().size() == 1) throw;
    fail<Damage>("frame {} of its {}: {}", frame, row_.frames().size(), damage.what());
  }

  EncodedRow row_;
  std::vector<codec::EncodedImage> frames_;
};

class DecodeImage final : public OwnTransform {
 public:
  DecodeImage(std::string field, const DecodeOptions& options)
      : OwnTransform(std::move(field)), options_(options) {
    if (options.max_pixels < 1) fail<ValueError>("{}: expected max_pixels above 0", describe());
  }

  // The limit changes no batch, so a run that it has stopped may resume under a higher one.
  Call call() const override {
    constexpr std::array kModes{"RGB", "L", "RGBA", "unchanged"};
    Call call{"DecodeImage", {}};
    if (options_.mode != ImageMode::Rgb) call.add("mode", kModes[static_cast<int>(options_.mode)]);
    if (options_.exif) call.add("exif", true);
    return call;
  }

  void attach(FieldPipeline& pipeline) const override {
    const Field stored = pipeline.field;
    const std::optional<Shape> frames = frame_axes(stored);
    if (!frames) {
      fail<TypeError>("{}: expected the bytes of encoded images, found {}", describe(),
                      type_text(stored));
    }
    if (!pipeline.passes.empty()) {
      fail<ValueError>("{}: it must be its field's first transform", describe());
    }
    Shape blank = *frames;
    const int64_t channels = options_.mode == ImageMode::Grey   ? 1
                             : options_.mode == ImageMode::Rgba ? 4
                                                                : 3;
    blank.insert(blank.end(), {kBlankSide, kBlankSide, channels});
    const auto open = [stored, options = options_](const Rows& rows, int64_t slot) {
      return std::make_unique<EncodedPicture>(stored, rows, slot, options);
    };
    start_varying(pipeline, open, {.dtype = DType::UInt8, .shape = std::move(blank)});
  }

 private:
  DecodeOptions options_;
};

}  // namespace
}  // namespace images

TransformPtr decode_image(std::string field, const DecodeOptions& options) {
  return std::make_shared<images::DecodeImage>(std::move(field), options);
}

}  // namespace batchmill
