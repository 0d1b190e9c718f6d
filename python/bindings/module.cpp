#include <deque>

#include "batchmill/hooks.h"
#include "bindings.h"
#include "core/text.h"

namespace batchmill::python {
namespace {

std::deque<void (*)(nb::module_&)>& areas() {
  static std::deque<void (*)(nb::module_&)> all;
  return all;
}

PyObject* error_type = nullptr;
PyObject* format_error_type = nullptr;

PyObject* python_type_of(const Error* error) {
  if (dynamic_cast<const FormatError*>(error)) return format_error_type;
  if (dynamic_cast<const FileNotFoundError*>(error)) return PyExc_FileNotFoundError;
  if (dynamic_cast<const KeyError*>(error)) return PyExc_KeyError;
  if (dynamic_cast<const IndexError*>(error)) return PyExc_IndexError;
  if (dynamic_cast<const ValueError*>(error)) return PyExc_ValueError;
  if (dynamic_cast<const TypeError*>(error)) return PyExc_TypeError;
  return error_type;
}

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const WriteError& error) {
    // OSError chooses its subclass, such as PermissionError, by the code.
    PyErr_SetObject(PyExc_OSError,
                    nb::make_tuple(error.code(), abridged(printable(error.what()))).ptr());
  } catch (const Error& error) {
    PyErr_SetString(python_type_of(&error), message_text(error.what()).c_str());
  }
}

void bind_errors(nb::module_& module) {
  const auto prefix = nb::cast<std::string>(module.attr("__name__"));
  error_type = PyErr_NewExceptionWithDoc((prefix + ".Error").c_str(),
                                         "The base of batchmill's own errors.", nullptr, nullptr);
  format_error_type = PyErr_NewExceptionWithDoc(
      (prefix + ".FormatError").c_str(), "A damaged or unsupported file.", error_type, nullptr);
  module.attr("Error") = nb::handle(error_type);
  module.attr("FormatError") = nb::handle(format_error_type);
  nb::register_exception_translator(translate);
}

}  // namespace

Area::Area(void (*bind)(nb::module_&), bool first) {
  first ? areas().push_front(bind) : areas().push_back(bind);
}

}  // namespace batchmill::python

NB_MODULE(_core, module) {
  // Daemon threads and tracebacks may rightly hold our objects when the interpreter ends.
  nanobind::set_leak_warnings(false);
  module.def("version", batchmill::version);
  module.def("abridged",
             [](const std::string& text, size_t most) { return batchmill::abridged(text, most); });
  batchmill::python::bind_errors(module);
  for (const auto bind : batchmill::python::areas()) bind(module);
}
