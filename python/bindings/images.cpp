#include "batchmill/images.h"

#include <nanobind/stl/array.h>

#include "bindings.h"

namespace batchmill::python {
namespace {

using Pair = std::array<std::int64_t, 2>;
using Bounds = std::array<double, 2>;

void bind_images(nb::module_& module) {
  nb::enum_<Channels>(module, "Channels")
      .value("AUTO", Channels::Auto)
      .value("FIRST", Channels::First)
      .value("LAST", Channels::Last);
  nb::enum_<PaddingMode>(module, "PaddingMode")
      .value("CONSTANT", PaddingMode::Constant)
      .value("EDGE", PaddingMode::Edge)
      .value("REFLECT", PaddingMode::Reflect);
  nb::enum_<ImageMode>(module, "ImageMode")
      .value("RGB", ImageMode::Rgb)
      .value("GREY", ImageMode::Grey)
      .value("RGBA", ImageMode::Rgba)
      .value("UNCHANGED", ImageMode::Unchanged);
  nb::enum_<Interpolation>(module, "Interpolation")
      .value("BILINEAR", Interpolation::Bilinear)
      .value("BICUBIC", Interpolation::Bicubic)
      .value("NEAREST", Interpolation::Nearest);
  module.def("decode_image", [](std::string field, ImageMode mode, bool exif, std::int64_t most) {
    return decode_image(std::move(field), {mode, exif, most});
  });
  module.def("resize", [](std::string field, Pair size, Interpolation how, Channels channels) {
    return resize(std::move(field), size, {how, channels});
  });
  module.def("resize_shorter_side",
             [](std::string field, std::int64_t length, Interpolation how, Channels channels) {
               return resize_shorter_side(std::move(field), length, {how, channels});
             });
  module.def("center_crop", center_crop);
  module.def("random_resized_crop", [](std::string field, Pair size, Bounds scale, Bounds ratio,
                                       Interpolation how, Channels channels, std::uint64_t stream) {
    return random_resized_crop(std::move(field), size, {scale, ratio, how, channels, stream});
  });
  module.def("random_crop", [](std::string field, Pair size, Pair padding, PaddingMode mode,
                               double fill, Channels channels, std::uint64_t stream) {
    return random_crop(std::move(field), size, {padding, mode, fill, channels, stream});
  });
  module.def("random_flip", [](std::string field, double p, bool vertical, Channels channels,
                               std::uint64_t stream) {
    return random_flip(std::move(field), {p, vertical, channels, stream});
  });
  module.def(
      "normalize",
      [](std::string field, std::vector<double> mean, std::vector<double> deviation,
         std::optional<double> max_value, Channels channels, std::optional<double> clip) {
        return normalize(std::move(field), std::move(mean), std::move(deviation),
                         {max_value, channels, clip});
      },
      nb::arg("field"), nb::arg("mean"), nb::arg("deviation"), nb::arg("max_value").none(),
      nb::arg("channels"), nb::arg("clip").none());
  module.def("channels_first", channels_first);
  module.def("channels_last", channels_last);
}

const Area images_area(bind_images);

}  // namespace
}  // namespace batchmill::python
