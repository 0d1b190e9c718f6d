#include <nanobind/stl/variant.h>

#include "batchmill/split.h"
#include "bindings.h"
#include "core/text.h"
#include "dataset/claims.h"

namespace batchmill::python {
namespace {

using std::int64_t;

template <class T>
std::optional<T> copy_of(const std::shared_ptr<const T>& shared) {
  return shared ? std::optional(*shared) : std::nullopt;
}

void bind_field(nb::module_& module) {
  nb::class_<Field>(module, "Field")
      .def_ro("name", &Field::name)
      .def_ro("shape", &Field::shape)
      .def_ro("binary", &Field::binary)
      .def_ro("ordered", &Field::ordered)
      .def_ro("enum_values", &Field::enum_values)
      .def_prop_ro("kind", [](const Field& self) { return std::string(kind_name(self.kind)); })
      .def_prop_ro("dtype", [](const Field& self) { return std::string(dtype_name(self.dtype)); })
      .def_prop_ro("categories", [](const Field& self) { return copy_of(self.categories); })
      .def_prop_ro("columns", [](const Field& self) { return copy_of(self.columns); })
      .def_prop_ro("text", type_text);
}

template <class Part>
Array parts_of_rows(const std::vector<std::vector<int64_t>>& parts, int64_t rows) {
  const Array array = Array::empty(dtype_of<Part>(), {rows});
  const std::span<Part> part_of = array.values<Part>();
  for (size_t part = 0; part < parts.size(); ++part) {
    for (const int64_t row : parts[part]) part_of[row] = static_cast<Part>(part);
  }
  return array;
}

// The views, and each row's part, which is all that a pickle needs.
std::pair<std::vector<Dataset>, nb::object> split(const Dataset& dataset,
                                                  const std::vector<double>& fractions,
                                                  std::uint64_t seed,
                                                  const std::vector<std::string>& by,
                                                  const std::vector<std::string>& stratify) {
  SplitOptions options{seed};
  if (!by.empty()) {
    options.by = by[0];
    options.also_by.assign(by.begin() + 1, by.end());
  }
  if (!stratify.empty()) {
    options.stratify = stratify[0];
    options.also_stratify.assign(stratify.begin() + 1, stratify.end());
  }
  std::vector<Dataset> views;
  const Array part_of = without_gil([&] {
    auto parts = split_rows(dataset, fractions, options);
    Array array = parts.size() <= 256 ? parts_of_rows<std::uint8_t>(parts, dataset.size())
                                      : parts_of_rows<std::uint32_t>(parts, dataset.size());
    for (std::vector<int64_t>& rows : parts) views.push_back(dataset.take(std::move(rows)));
    return array;
  });
  return {std::move(views), to_python(part_of)};
}

void bind_dataset(nb::module_& module) {
  nb::class_<Dataset>(module, "Dataset")
      .def("size", &Dataset::size)
      .def("fields", [](const Dataset& self) { return self.schema().fields(); })
      .def("read",
           [](const Dataset& self, nb::handle array) {
             const std::vector<int64_t> rows = integers_from(array);
             return to_python(without_gil([&] { return self.read(rows); }));
           })
      .def(
          "require_plausible",
          [](const Dataset& self, int64_t rows) { require_plausible_at_once(self.table(), rows); },
          WithoutGil())
      .def("select", &Dataset::select)
      .def("slice", &Dataset::slice)
      .def("rename", &Dataset::rename)
      .def("windows", &Dataset::windows)
      .def("take", [](const Dataset& self, nb::handle array) {
        std::vector<int64_t> rows = integers_from(array);
        return without_gil([&] { return self.take(std::move(rows)); });
      });

  module.def("unknown_name", [](const std::string& what, const std::string& name,
                                const std::vector<std::string>& choices) {
    return abridged(unknown_name(what, name, choices));
  });
  module.def("read_csr", [](const Dataset& dataset, nb::handle array, const std::string& field) {
    const std::vector<int64_t> rows = integers_from(array);
    return to_python(without_gil([&] { return dataset.read(rows, SparseOutput::Csr); })[field]);
  });
  module.def("split", split);
  module.def("concat", concat, WithoutGil());
  module.def("zip", zip);
  module.def("from_arrays", [](const nb::dict& arrays) {
    std::vector<std::pair<std::string, Value>> fields;
    for (const auto [name, value] : arrays) {
      fields.emplace_back(nb::cast<std::string>(name), value_from(value));
    }
    return from_arrays(fields);
  });
}

const Area dataset_area(
    [](nb::module_& module) {
      bind_field(module);
      bind_dataset(module);
    },
    true);

}  // namespace
}  // namespace batchmill::python
