#include "batchmill/statistics.h"

#include "bindings.h"

namespace batchmill::python {
namespace {

nb::dict of_columns(const Dataset& dataset, const std::string& field,
                    const std::optional<std::string>& by, Per per, Channels channels,
                    const PassOptions& pass) {
  const Statistics found =
      without_gil([&] { return statistics(dataset, field, {by, per, channels, pass}); });
  nb::dict figures;
  figures["count"] = to_python(found.count);
  figures["mean"] = to_python(found.mean);
  figures["var"] = to_python(found.var);
  figures["min"] = to_python(found.min);
  figures["max"] = to_python(found.max);
  figures["nonzero"] = to_python(found.nonzero);
  return figures;
}

nb::dict of_rows(const Dataset& dataset, const std::string& field, const PassOptions& pass) {
  const RowStatistics found = without_gil([&] { return row_statistics(dataset, field, pass); });
  nb::dict figures;
  figures["sum"] = to_python(found.sum);
  figures["nonzero"] = to_python(found.nonzero);
  return figures;
}

std::vector<std::string> variable_genes(const Dataset& dataset, std::int64_t count,
                                        GeneFlavor flavor, const std::string& field,
                                        const std::optional<std::string>& batch,
                                        nb::handle smoother, const PassOptions& pass) {
  const auto smooth = [smoother](const std::vector<double>& x, const std::vector<double>& y) {
    const Locked locked;
    return nb::cast<std::vector<double>>(smoother(x, y));
  };
  return without_gil(
      [&] { return highly_variable_genes(dataset, count, {flavor, field, batch, smooth, pass}); });
}

const Area statistics_area([](nb::module_& module) {
  nb::enum_<Per>(module, "Per").value("ELEMENT", Per::Element).value("CHANNEL", Per::Channel);
  nb::enum_<GeneFlavor>(module, "GeneFlavor")
      .value("SEURAT_V3", GeneFlavor::SeuratV3)
      .value("SEURAT", GeneFlavor::Seurat);
  nb::class_<PassOptions>(module, "PassOptions")
      .def(nb::init())
      .def_rw("transforms", &PassOptions::transforms)
      .def_rw("memory", &PassOptions::memory)
      .def_rw("threads", &PassOptions::threads)
      .def_rw("progress", &PassOptions::progress);
  module.def("statistics", of_columns, nb::arg(), nb::arg(), nb::arg("by").none(), nb::arg("per"),
             nb::arg("channels"), nb::arg("options"));
  module.def("row_statistics", of_rows);
  module.def("highly_variable_genes", variable_genes, nb::arg(), nb::arg(), nb::arg(), nb::arg(),
             nb::arg("batch").none(), nb::arg("smoother"), nb::arg("options"));
});

}  // namespace
}  // namespace batchmill::python
