#include "batchmill/store.h"

#include <nanobind/stl/tuple.h>

#include "batchmill/matrix.h"
#include "bindings.h"
#include "keras_store/split_lists.h"

namespace batchmill::python {
namespace {

// A NumPy array, ("text", shape, list of bytes, width, utf8), ("ragged", values, offsets),
// ("opaque", bytes) or ("records", shape, names, members).
nb::object stored_to_python(const StoredValue& value) {
  if (const auto* array = std::get_if<Array>(&value)) return to_python(*array);
  if (const auto* ragged = std::get_if<Ragged>(&value)) return to_python(Value(*ragged));
  if (const auto* opaque = std::get_if<Opaque>(&value)) {
    return nb::make_tuple("opaque", to_python(opaque->bytes));
  }
  nb::list items;
  if (const auto* text = std::get_if<Text>(&value)) {
    for (const std::string& item : text->items) items.append(nb::bytes(item.data(), item.size()));
    return nb::make_tuple("text", text->shape, items, text->width, text->utf8);
  }
  const auto& records = std::get<Records>(value);
  for (const StoredValue& member : records.members) items.append(stored_to_python(member));
  return nb::make_tuple("records", records.shape, records.names, items);
}

nb::object optional_to_python(const std::optional<StoredValue>& value) {
  return value ? stored_to_python(*value) : nb::none();
}

StoredValue stored_from(nb::handle value) {
  if (!nb::isinstance<nb::tuple>(value)) return array_from(value);
  const auto form = nb::cast<std::string>(value[0]);
  if (form == "ragged") return std::get<Ragged>(value_from(value));
  if (form == "opaque") return Opaque{array_from(value[1])};
  const auto shape = nb::cast<Shape>(value[1]);
  if (form == "text") {
    Text text{shape, {}, nb::cast<int64_t>(value[3]), nb::cast<bool>(value[4])};
    for (const nb::handle item : value[2]) {
      const auto bytes = nb::cast<nb::bytes>(item);
      text.items.emplace_back(bytes.c_str(), bytes.size());
    }
    return text;
  }
  Records records{shape, nb::cast<std::vector<std::string>>(value[2])};
  for (const nb::handle member : value[3]) records.members.push_back(stored_from(member));
  return records;
}

std::optional<StoredValue> optional_from(nb::handle value) {
  return value.is_none() ? std::nullopt : std::optional(stored_from(value));
}

FindAttribute finder(const nb::callable& find) {
  return [find](const std::string& name) { return optional_from(find(name)); };
}

void bind_matrix(nb::module_& module) {
  using Ranges = std::vector<std::tuple<int64_t, int64_t, int64_t>>;
  nb::class_<Matrix>(module, "Matrix")
      .def(nb::init<std::string, std::string, int64_t, std::optional<int64_t>>(), nb::arg("path"),
           nb::arg("dataset"), nb::arg("start"), nb::arg("end").none(), WithoutGil())
      .def("shape", &Matrix::shape)
      .def("is_numeric", &Matrix::is_numeric)
      .def("dataset", &Matrix::dataset, WithoutGil())
      .def("read", [](const Matrix& self, nb::handle array, const Ranges& ranges) {
        const std::vector<int64_t> rows = integers_from(array);
        std::vector<Matrix::Range> inner;
        for (const auto& [start, count, step] : ranges) inner.push_back({start, count, step});
        return stored_to_python(without_gil([&] { return self.read(rows, inner); }));
      });
}

void bind_store(nb::module_& module) {
  nb::class_<Store> store(module, "Store");
  nb::enum_<Store::Mode>(store, "Mode")
      .value("Read", Store::Mode::Read)
      .value("Write", Store::Mode::Write)
      .value("Append", Store::Mode::Append);
  nb::enum_<Store::Entry>(store, "Entry")
      .value("Missing", Store::Entry::Missing)
      .value("Array", Store::Entry::Array)
      .value("Group", Store::Entry::Group);
  const auto writer = [](void (Store::*write)(const std::string&, const StoredValue&)) {
    return [write](Store& self, const std::string& name, nb::handle given) {
      const StoredValue value = stored_from(given);
      without_gil([&] { (self.*write)(name, value); });
    };
  };
  const auto reader = [](auto read) {
    return [read](const Store& self, const std::string& name) {
      return optional_to_python(without_gil([&] { return (self.*read)(name); }));
    };
  };
  store.def_static("open", &Store::open, WithoutGil())
      .def_static("in_memory", &Store::in_memory, WithoutGil())
      .def_static("from_bytes",
                  [](const nb::bytes& image, Store::Mode mode) {
                    const auto bytes = std::as_bytes(std::span(image.c_str(), image.size()));
                    return without_gil([&] { return Store::from_bytes(bytes, mode); });
                  })
      .def("path", &Store::path)
      .def("read_only", &Store::read_only)
      .def("names", &Store::names, WithoutGil())
      .def("entry", &Store::entry, WithoutGil())
      .def("array", reader(&Store::array))
      .def("group", &Store::group, WithoutGil())
      .def("write_array", writer(&Store::write_array))
      .def("create_group", &Store::create_group, WithoutGil())
      .def("attribute_names", &Store::attribute_names, WithoutGil())
      .def("attribute", reader(&Store::attribute))
      .def("write_attribute", writer(&Store::write_attribute))
      .def(
          "replace_attribute",
          [](Store& self, const std::string& name, nb::handle given) {
            const std::optional<StoredValue> value = optional_from(given);
            without_gil([&] { self.replace_attribute(name, value); });
          },
          nb::arg("name"), nb::arg("value").none())
      .def("to_bytes",
           [](const Store& self) {
             const std::vector<std::byte> image = without_gil([&] { return self.to_bytes(); });
             return nb::bytes(image.data(), image.size());
           })
      .def("flush", &Store::flush, WithoutGil())
      .def("close", &Store::close, WithoutGil())
      .def("discard", &Store::discard, WithoutGil());
}

void bind_split_lists(nb::module_& module) {
  module.def("join_list", [](const std::string& name, const nb::callable& find) {
    return optional_to_python(join_list(name, finder(find)));
  });
  module.def("split_parts", [](const std::string& name, const nb::callable& find) {
    return split_parts(name, finder(find));
  });
  module.def(
      "plan_attribute",
      [](const std::string& name, nb::handle value, const nb::callable& find) {
        const AttributePlan plan = plan_attribute(name, optional_from(value), finder(find));
        const nb::dict write;
        for (const auto& [key, part] : plan.write) write[nb::cast(key)] = stored_to_python(part);
        return std::pair(plan.remove, write);
      },
      nb::arg("name"), nb::arg("value").none(), nb::arg("find"));
}

const Area store_area([](nb::module_& module) {
  bind_matrix(module);
  bind_store(module);
  bind_split_lists(module);
});

}  // namespace
}  // namespace batchmill::python
