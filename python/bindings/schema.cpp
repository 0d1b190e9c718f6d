#include <nanobind/stl/variant.h>

#include "batchmill/schema_json.h"
#include "bindings.h"
#include "core/base.h"

namespace batchmill::python {
namespace {

template <class T>
std::shared_ptr<const T> shared_from(nb::handle value) {
  return value.is_none() ? nullptr : std::make_shared<const T>(nb::cast<T>(value));
}

// The inverse of what Python makes of a Field.
Field field_from(nb::handle value) {
  Field field{.name = nb::cast<std::string>(value.attr("name")),
              .categories = shared_from<std::vector<Label>>(value.attr("categories")),
              .ordered = nb::cast<bool>(value.attr("ordered")),
              .columns = shared_from<std::vector<std::string>>(value.attr("columns"))};
  for (const Kind kind : {Kind::Sparse, Kind::Ragged, Kind::String}) {
    if (kind_name(kind) == nb::cast<std::string>(value.attr("kind"))) field.kind = kind;
  }
  if (field.kind != Kind::String) {
    field.dtype = parse_dtype(nb::cast<std::string>(value.attr("dtype").attr("name")));
  }
  for (const nb::handle size : value.attr("shape")) {
    field.shape.push_back(size.is_none() ? kRaggedAxis : nb::cast<int64_t>(size));
  }
  if (const nb::object members = value.attr("enum"); !members.is_none()) {
    for (const auto [name, number] : nb::cast<nb::dict>(members)) {
      field.enum_values.emplace_back(nb::cast<std::string>(name), nb::cast<int64_t>(number));
    }
  }
  return field;
}

Schema schema_of(const nb::list& fields) {
  std::vector<Field> all;
  for (const nb::handle field : fields) all.push_back(field_from(field));
  return Schema(std::move(all));
}

const Area schema_area(
    [](nb::module_& module) {
      nb::class_<Schema>(module, "Schema")
          .def_static("of", schema_of)
          .def_static("from_json", [](const std::string& text) { return schema_from_json(text); })
          .def("to_json", schema_to_json)
          .def("fields", [](const Schema& self) { return self.fields(); });
    },
    true);

}  // namespace
}  // namespace batchmill::python
