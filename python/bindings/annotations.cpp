#include "batchmill/annotations.h"

#include <nanobind/stl/map.h>

#include "bindings.h"
#include "dataset/genes.h"

namespace batchmill::python {
namespace {

std::optional<std::vector<std::string>> gene_names(const Dataset& dataset) {
  const NamedColumn* matrix = main_matrix(dataset.table());
  const Names names = matrix ? matrix->column->field().columns : nullptr;
  return names ? std::optional(*names) : std::nullopt;
}

std::map<std::string, std::string> nullable_types(const Frame& frame) {
  std::map<std::string, std::string> types;
  for (const auto& [name, dtype] : frame.nullable) types[name] = dtype_name(dtype);
  return types;
}

const Area annotations_area([](nb::module_& module) {
  nb::class_<Frame>(module, "Frame")
      .def_ro("index", &Frame::index)
      .def_ro("index_name", &Frame::index_name)
      .def_ro("columns", &Frame::columns)
      .def_prop_ro("nullable", nullable_types);
  module.def("obs_frame", obs_frame, WithoutGil());
  module.def("var_frame", var_frame, WithoutGil());
  module.def("source_rows", [](const Dataset& dataset) {
    return to_python(without_gil([&] { return Array::copy_of(source_rows(dataset)); }));
  });
  module.def("join_fields", join_fields, WithoutGil());
  module.def("gene_names", gene_names);
  module.def("select_genes", select_genes, WithoutGil());
  module.def("mask_genes", mask_genes, WithoutGil());
});

}  // namespace
}  // namespace batchmill::python
