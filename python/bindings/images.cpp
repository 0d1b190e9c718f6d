#include "batchmill/images.h"

#include <nanobind/stl/array.h>

#include "bindings.h"

namespace batchmill::python {
namespace {

using Pair = std::array<std::int64_t, 2>;

void bind_images(nb::module_& module) {
  nb::enum_<Channels>(module, "Channels")
      .value("AUTO", Channels::Auto)
      .value("FIRST", Channels::First)
      .value("LAST", Channels::Last);
  nb::enum_<PaddingMode>(module, "PaddingMode")
      .value("CONSTANT", PaddingMode::Constant)
      .value("EDGE", PaddingMode::Edge)
      .value("REFLECT", PaddingMode::Reflect);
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

const Area area(bind_images);

}  // namespace
}  // namespace batchmill::python
