#include "bindings.h"

namespace batchmill::python {
namespace {

const Area options_area(
    [](nb::module_& module) {
      nb::class_<OpenOptions>(module, "OpenOptions")
          .def(nb::init())
          .def_rw("fields", &OpenOptions::fields)
          .def_rw("split", &OpenOptions::split)
          .def_rw("allow_outside_links", &OpenOptions::allow_outside_links);
    },
    true);

const Area area([](nb::module_& module) {
  module.def("open", [](const nb::list& given, const OpenOptions& options) {
    const std::vector<Source> sources = sources_from(given);
    return without_gil([&] { return open(sources, options); });
  });
});

}  // namespace
}  // namespace batchmill::python
