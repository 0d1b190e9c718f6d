#include "batchmill/groups.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/variant.h>

#include "batchmill/loader.h"
#include "bindings.h"
#include "plan/row_groups.h"

namespace batchmill::python {
namespace {

void bind_groups(nb::module_& module) {
  nb::enum_<ShortRun>(module, "ShortRun")
      .value("REPEAT", ShortRun::Repeat)
      .value("DROP", ShortRun::Drop)
      .value("KEEP", ShortRun::Keep);
  nb::class_<Groups>(module, "Groups")
      .def(nb::init())
      .def_rw("by", &Groups::by)
      .def_rw("size", &Groups::size)
      .def_rw("groups", &Groups::groups)
      .def_rw("short_run", &Groups::short_run)
      .def_rw("control", &Groups::control)
      .def_rw("match", &Groups::match)
      .def("check", check_groups)
      .def("configure", [](const Groups& self, LoaderOptions& options) { options.groups = self; });
}

const Area groups_area(bind_groups);

}  // namespace
}  // namespace batchmill::python
