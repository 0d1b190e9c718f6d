#include "codec/pickle.h"

#include "bindings.h"

namespace batchmill::python {
namespace {

nb::object object_of(const pickle::Value& value);

nb::object object_of(pickle::None /*none*/) { return nb::none(); }
nb::object object_of(bool value) { return nb::bool_(value); }
nb::object object_of(int64_t value) { return nb::int_(value); }
nb::object object_of(double value) { return nb::float_(value); }

nb::object object_of(const pickle::Bytes& value) {
  return nb::bytes(value.bytes.data(), value.bytes.size());
}

nb::object object_of(const pickle::Text& value) {
  PyObject* text = PyUnicode_DecodeUTF8(value.text.data(), std::ssize(value.text), "surrogatepass");
  if (!text) throw nb::python_error();
  return nb::steal(text);
}

nb::object object_of(const pickle::List& value) {
  nb::list list;
  for (const pickle::Value& item : value.items) list.append(object_of(item));
  if (value.tuple) return nb::tuple(list);
  return list;
}

nb::object object_of(const pickle::Dict& value) {
  nb::object dict = nb::dict();
  for (size_t i = 0; i < value.entries.size(); i += 2) {
    dict.attr("__setitem__")(object_of(value.entries[i]), object_of(value.entries[i + 1]));
  }
  return dict;
}

nb::object object_of(const pickle::NumPy& value) {
  Shape shape = value.array.shape;
  std::string dtype(dtype_name(value.array.dtype));
  if (value.strings) {
    dtype = fmt::format("{}{}", value.array.dtype == DType::UInt8 ? 'S' : 'U', shape.back());
    shape.pop_back();
  }
  nb::object array =
      nb::module_::import_("numpy").attr("ndarray")(shape, dtype, to_python(value.array));
  if (value.scalar) return array[nb::tuple()];
  return array;
}

nb::object object_of(const pickle::Value& value) {
  return std::visit([](const auto& form) { return object_of(form); }, value.data);
}

nb::object unpickle(const nb::bytes& data, const std::string& name) {
  const std::span bytes(static_cast<const std::byte*>(data.data()), data.size());
  return naming([&] { return name; },
                [&] {
                  const pickle::Value value = without_gil([&] { return pickle::parse(bytes); });
                  try {
                    return object_of(value);
                  } catch (const nb::python_error& error) {
                    // A list as a key, say, or text that is not UTF-8.
                    if (!error.matches(PyExc_TypeError) && !error.matches(PyExc_ValueError)) throw;
                    fail<Damage>("the pickle is corrupt: {}", nb::str(error.value()).c_str());
                  }
                });
}

const Area pickle_area([](nb::module_& module) { module.def("unpickle", unpickle); });

}  // namespace
}  // namespace batchmill::python
