#include "batchmill/sequences.h"

#include <nanobind/stl/variant.h>

#include "batchmill/loader.h"
#include "bindings.h"
#include "plan/token_cuts.h"

namespace batchmill::python {
namespace {

template <class Rule>
nb::class_<Rule> bind_rule(nb::module_& module, const char* name) {
  return nb::class_<Rule>(module, name)
      .def(nb::init())
      .def_rw("tokens", &Rule::tokens)
      .def_rw("field", &Rule::field)
      .def_rw("max_rows", &Rule::max_rows)
      .def_rw("max_length", &Rule::max_length)
      .def_rw("overlong", &Rule::overlong)
      .def_rw("labels", &Rule::labels)
      .def_rw("section_rows", &Rule::section_rows)
      .def_rw("jitter", &Rule::jitter)
      .def("check", [](const Rule& self) { static_cast<void>(TokenRule(self)); })
      .def("configure", [](const Rule& self, LoaderOptions& options) { options.batching = self; });
}

// The indices in each batch, for rows that are not in a dataset.
std::vector<std::vector<int64_t>> cut(const TokenBudget& budget,
                                      const std::vector<int64_t>& lengths,
                                      std::optional<uint64_t> key) {
  const TokenRule rule(budget);
  for (const int64_t length : lengths) {
    if (length < 0 || length > rule.longest()) {
      fail<ValueError>("expected lengths from 0 to {}, found {}", rule.longest(), length);
    }
  }
  const TokenCuts cuts = cut_tokens(lengths, rule, key);
  std::vector<std::vector<int64_t>> batches;
  batches.reserve(cuts.batches.size());
  for (int64_t i = 0; i < std::ssize(cuts.batches); ++i) {
    batches.emplace_back(cuts.batch(i).begin(), cuts.batch(i).end());
  }
  return batches;
}

void bind_sequences(nb::module_& module) {
  nb::enum_<Overlong>(module, "Overlong")
      .value("ERROR", Overlong::Error)
      .value("DROP", Overlong::Drop)
      .value("TRUNCATE", Overlong::Truncate)
      .value("SPLIT", Overlong::Split);
  nb::enum_<Side>(module, "Side").value("RIGHT", Side::Right).value("LEFT", Side::Left);
  module.attr("DEFAULT_SECTION_ROWS") = kDefaultSectionRows;
  bind_rule<Pack>(module, "Pack")
      .def_rw("position_start", &Pack::position_start)
      .def_rw("fixed", &Pack::fixed)
      .def_rw("seq_idx", &Pack::seq_idx);
  bind_rule<TokenBudget>(module, "TokenBudget")
      .def_rw("sort", &TokenBudget::sort)
      .def_rw("length_multiple", &TokenBudget::length_multiple)
      .def_rw("row_multiple", &TokenBudget::row_multiple)
      .def("cut", cut, nb::arg("lengths"), nb::arg("key").none(), WithoutGil());
  nb::class_<Padding>(module, "Padding")
      .def(nb::init())
      .def_rw("value", &Padding::value, nb::arg().none())
      .def_rw("side", &Padding::side)
      .def_rw("multiple", &Padding::multiple)
      .def_rw("mask", &Padding::mask)
      .def_rw("labels", &Padding::labels);
  module.def("pad", pad);
}

const Area sequences_area(bind_sequences);

}  // namespace
}  // namespace batchmill::python
