#include "batchmill/annotations.h"

#include "bindings.h"
#include "dataset/genes.h"

namespace batchmill::python {
namespace {

std::optional<std::vector<std::string>> gene_names(const Dataset& dataset) {
  const NamedColumn* matrix = main_matrix(dataset.table());
  const Names names = matrix ? matrix->column->field().columns : nullptr;
  return names ? std::optional(*names) : std::nullopt;
}

const Area area([](nb::module_& module) {
  module.def("gene_names", gene_names);
  module.def("select_genes", select_genes, WithoutGil());
  module.def("mask_genes", mask_genes, WithoutGil());
});

}  // namespace
}  // namespace batchmill::python
