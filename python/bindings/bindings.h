#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/vector.h>

#include <string>

#include "batchmill/open.h"

// In place of nanobind/stl/string.h, which must not be included. Names in files and paths need not
// be UTF-8, so other bytes cross as surrogates, as they do in os.fsdecode.
template <>
struct nanobind::detail::type_caster<std::string> {
  NB_TYPE_CASTER(std::string, const_name("str"))

  template <class Flags>
  bool from_python(handle source, Flags /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    if (!PyUnicode_Check(source.ptr())) return false;
    const object raw = steal(PyUnicode_AsEncodedString(source.ptr(), "utf-8", "surrogateescape"));
    if (!raw.is_valid()) {
      PyErr_Clear();
      return false;
    }
    value.assign(PyBytes_AsString(raw.ptr()), PyBytes_Size(raw.ptr()));
    return true;
  }

  static handle from_cpp(const std::string& text, rv_policy /*policy*/,
                         cleanup_list* /*cleanup*/) noexcept {
    return PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "surrogateescape");
  }
};

namespace batchmill::python {

namespace nb = nanobind;

/// A file adds its part of the module by defining one of these. Parts that define the classes which
/// others take or return come `first`.
struct Area {
  explicit Area(void (*bind)(nb::module_&), bool first = false);
};

/// Releases the GIL for its lifetime. Use it around every call that may read or wait.
class Unlocked {
 public:
  Unlocked() : state_(PyEval_SaveThread()) {}
  Unlocked(const Unlocked&) = delete;
  Unlocked& operator=(const Unlocked&) = delete;
  ~Unlocked();

 private:
  PyThreadState* state_;
};

/// For `def`: the call runs without the GIL.
using WithoutGil = nb::call_guard<Unlocked>;

template <class Work>
decltype(auto) without_gil(const Work& work) {
  const Unlocked unlocked;
  return work();
}

/// Holds the GIL, on any thread. Throws Error once the interpreter is exiting.
class Locked {
 public:
  Locked();
  Locked(const Locked&) = delete;
  Locked& operator=(const Locked&) = delete;
  ~Locked();

 private:
  PyGILState_STATE state_;
};

/// A reference that any thread may copy or drop without the GIL.
std::shared_ptr<PyObject> share(nb::handle object);

/// A NumPy array over the same memory.
nb::object to_python(const Array& array);

/// Strings are (nested) lists of `str`, with `bytes` where they are not UTF-8 and None where they
/// are missing. Csr is ("csr", data, indices, indptr, columns), and Ragged ("ragged", values,
/// offsets).
nb::object to_python(const Value& value);

/// (rows, fields, lengths).
nb::tuple to_python(const Batch& batch);

/// The memory of a C-contiguous, native NumPy array.
Array array_from(nb::handle array);

std::vector<std::int64_t> integers_from(nb::handle array);

/// The inverse of `to_python`, except that strings are ("strings", flat list, shape), and rows with
/// two ragged axes ("matrices", values, offsets, shapes).
Value value_from(nb::handle value);

/// Each item is a `str`, a NumPy array of bytes, (file object, name), or [file, group] for one
/// group of a file.
std::vector<Source> sources_from(const nb::list& sources);

}  // namespace batchmill::python
