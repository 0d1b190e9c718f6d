#include "batchmill/patch.h"

#include "bindings.h"

namespace batchmill::python {
namespace {

void bind_patch(nb::module_& module) {
  module.def("patch", [](std::string field, const std::vector<std::int64_t>& sizes, bool random,
                         Channels channels, std::uint64_t stream) {
    std::vector<std::optional<std::int64_t>> shape(sizes.begin(), sizes.end());
    std::ranges::replace(shape, std::optional<std::int64_t>(-1), std::optional<std::int64_t>());
    return patch(std::move(field), std::move(shape), {random, channels, stream});
  });
}

const Area patch_area(bind_patch);

}  // namespace
}  // namespace batchmill::python
