#include "batchmill/check.h"

#include "bindings.h"

namespace batchmill::python {
namespace {

nb::list rows_of(const std::vector<Finding>& findings) {
  nb::list rows;
  for (const auto& [file, field, row, last_row, message] : findings) {
    rows.append(nb::make_tuple(file, field, row, last_row, message));
  }
  return rows;
}

const Area check_area([](nb::module_& module) {
  // (files, problems, unlisted, notes, text).
  module.def(
      "check",
      [](const nb::list& given, const OpenOptions& open, std::optional<int> threads,
         std::int64_t limit, bool progress) -> nb::tuple {
        const std::vector<Source> sources = sources_from(given);
        const CheckReport report =
            without_gil([&] { return check(sources, {open, threads, limit, progress}); });
        nb::list files;
        for (const auto& [name, format, arrays, bytes] : report.files) {
          files.append(nb::make_tuple(name, format, arrays, bytes));
        }
        return nb::make_tuple(files, rows_of(report.problems), report.unlisted,
                              rows_of(report.notes), report_text(report));
      },
      nb::arg("sources"), nb::arg("open"), nb::arg("threads").none(), nb::arg("limit"),
      nb::arg("progress"));
});

}  // namespace
}  // namespace batchmill::python
