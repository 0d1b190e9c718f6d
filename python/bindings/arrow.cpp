// Arrow's PyCapsule interface.

#include <nanobind/stl/map.h>

#include "arrow/exporter.h"
#include "arrow/importer.h"
#include "bindings.h"

namespace batchmill::python {
namespace {

using arrow::Exporter;
using arrow::ImportOptions;
using arrow::Owned;
using arrow::Tree;

constexpr const char* kStreamName = "arrow_array_stream";

template <class Struct, class Fill>
nb::capsule capsule_of(const char* name, const Fill& fill) {
  auto owned = std::make_unique<Owned<Struct>>();
  fill(owned.get());
  return {static_cast<Struct*>(owned.release()), name, [](void* pointer) noexcept {
            delete static_cast<Owned<Struct>*>(static_cast<Struct*>(pointer));
          }};
}

nb::tuple capsules_of(const Tree& tree, nb::handle /*requested_schema*/) {
  return nb::make_tuple(
      capsule_of<ArrowSchema>("arrow_schema", [&](auto* out) { export_type(tree, out); }),
      capsule_of<ArrowArray>("arrow_array", [&](auto* out) { export_data(tree, out); }));
}

const Area arrow_area([](nb::module_& module) {
  nb::class_<Tree>(module, "RecordBatch")
      .def("__arrow_c_array__", capsules_of, nb::arg("requested_schema") = nb::none());
  nb::class_<Exporter>(module, "ArrowExporter")
      .def(
          "__init__",
          [](Exporter* self, const Dataset& dataset, std::optional<int64_t> batch_size,
             bool binary) { new (self) Exporter(dataset, {batch_size, binary}); },
          nb::arg("dataset"), nb::arg("batch_size").none(), nb::arg("binary"), WithoutGil())
      .def("empty_batch", [](const Exporter& self) { return self.type(); })
      .def("next", &Exporter::next, WithoutGil());
  module.def("arrow_stream", [](const Dataset& dataset) {
    return capsule_of<ArrowArrayStream>(
        kStreamName, [&](auto* out) { without_gil([&] { to_arrow(dataset, out); }); });
  });
  nb::class_<ImportOptions>(module, "ArrowImport")
      .def(nb::init<>())
      .def_rw("fields", &ImportOptions::fields)
      .def_rw("class_names", &ImportOptions::class_names)
      .def_rw("binary", &ImportOptions::binary)
      .def("set_rows",
           [](ImportOptions& self, nb::handle rows) { self.rows = integers_from(rows); });
  module.def("from_arrow", [](const nb::capsule& capsule, const ImportOptions& options) {
    auto* stream = static_cast<ArrowArrayStream*>(capsule.data(kStreamName));
    return without_gil([&] { return import_stream(stream, options); });
  });
  module.def("irregular_batches", [](const nb::capsule& capsule, const ImportOptions& options) {
    auto* stream = static_cast<ArrowArrayStream*>(capsule.data(kStreamName));
    return without_gil([&] { return irregular_batches(stream, options); });
  });
});

}  // namespace
}  // namespace batchmill::python
