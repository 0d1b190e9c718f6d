#include "batchmill/gene_tokens.h"

#include <nanobind/stl/map.h>

#include "bindings.h"

namespace batchmill::python {
namespace {

using Token = std::optional<std::int64_t>;

const Area gene_tokens_area([](nb::module_& module) {
  module.def(
      "rank_genes",
      [](std::string field, GeneIds ids, std::optional<std::map<std::string, double>> medians,
         std::int64_t max_length, Token first, Token last) {
        return rank_genes(std::move(field), std::move(ids),
                          {std::move(medians), max_length, first, last});
      },
      nb::arg("field"), nb::arg("ids"), nb::arg("medians").none(), nb::arg("max_length"),
      nb::arg("first").none(), nb::arg("last").none());
  module.def(
      "bin_genes",
      [](std::string field, GeneIds ids, std::int64_t bins, std::int64_t max_length, Token first) {
        return bin_genes(std::move(field), std::move(ids), {bins, max_length, first});
      },
      nb::arg("field"), nb::arg("ids"), nb::arg("bins"), nb::arg("max_length"),
      nb::arg("first").none());
});

}  // namespace
}  // namespace batchmill::python
