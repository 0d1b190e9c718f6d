#include "batchmill/catalog.h"

#include <nanobind/stl/map.h>

#include "bindings.h"
#include "io/url.h"

namespace batchmill::python {
namespace {

using namespace catalog;
using Texts = std::vector<std::string>;
using Count = std::optional<std::int64_t>;

const Area catalog_area([](nb::module_& module) {
  nb::class_<Resource>(module, "CatalogResource")
      .def(nb::init<std::string, Texts, std::string, Count>(), nb::arg("name"), nb::arg("urls"),
           nb::arg("sha256"), nb::arg("size").none())
      .def_ro("name", &Resource::name)
      .def_ro("urls", &Resource::urls)
      .def_ro("sha256", &Resource::sha256)
      .def_ro("size", &Resource::size);
  nb::class_<Split>(module, "CatalogSplit")
      .def(nb::init<std::string, Texts, Count>(), nb::arg("name"), nb::arg("files"),
           nb::arg("rows").none())
      .def_ro("name", &Split::name)
      .def_ro("files", &Split::files)
      .def_ro("rows", &Split::rows);
  nb::class_<Info>(module, "CatalogInfo")
      .def(nb::init())
      .def_rw("name", &Info::name)
      .def_rw("description", &Info::description)
      .def_rw("homepage", &Info::homepage)
      .def_rw("citation", &Info::citation)
      .def_rw("categories", &Info::categories)
      .def_rw("splits", &Info::splits)
      .def_rw("resources", &Info::resources);
  nb::class_<Options>(module, "CatalogOptions")
      .def(nb::init<std::optional<std::string>, Texts, bool, bool>(), nb::arg("root").none(),
           nb::arg("mirrors"), nb::arg("skip_integrity_check"), nb::arg("progress"));

  module.def("public_name", public_name);
  module.def("catalog_list", list_datasets);
  module.def("catalog_info", info);
  module.def("catalog_fetch", fetch, nb::arg("name"), nb::arg("split").none(), nb::arg("options"),
             WithoutGil());
  module.def("catalog_load", load, WithoutGil());
  module.def("catalog_register",
             [](const Info& dataset, bool replace) { register_dataset(dataset, {}, replace); });
});

}  // namespace
}  // namespace batchmill::python
