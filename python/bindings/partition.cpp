#include "batchmill/partition.h"

#include "bindings.h"

namespace batchmill::python {
namespace {

const Area partition_area([](nb::module_& module) {
  nb::class_<Partition>(module, "Partition")
      .def_ro("begin", &Partition::begin)
      .def_ro("end", &Partition::end)
      .def_ro("bytes", &Partition::bytes);
  module.def("partition", partition, WithoutGil());
});

}  // namespace
}  // namespace batchmill::python
