#include "batchmill/shares.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/variant.h>

#include "batchmill/loader.h"
#include "bindings.h"
#include "plan/mixture.h"

namespace batchmill::python {
namespace {

void bind_shares(nb::module_& module) {
  nb::enum_<ShareUnit>(module, "ShareUnit")
      .value("ROWS", ShareUnit::Rows)
      .value("TOKENS", ShareUnit::Tokens);
  nb::class_<Shares>(module, "Shares")
      .def(nb::init())
      .def_rw("field", &Shares::field)
      .def_rw("shares", &Shares::shares)
      .def_rw("unit", &Shares::unit)
      .def("check", check_shares)
      .def("configure", [](const Shares& self, LoaderOptions& options) { options.shares = self; });
}

const Area shares_area(bind_shares);

}  // namespace
}  // namespace batchmill::python
