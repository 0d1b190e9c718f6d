// Arrays and batches between C++ and Python.

#include <nanobind/ndarray.h>

#include <array>

#include "bindings.h"
#include "core/dtype.h"

namespace batchmill::python {
namespace {

// What a NumPy array of ours has as its base. A batch has several small arrays, for which
// nanobind's own conversion costs more than making them did.
struct Memory {
  Buffer data;
  int64_t bytes;
};

int lend_memory(PyObject* self, Py_buffer* view, int flags) {
  const Memory& memory = *nb::inst_ptr<Memory>(self);
  return PyBuffer_FillInfo(view, self, memory.data.get(), memory.bytes, 0, flags);
}

// They are kept until the process ends.
nb::handle ndarray_type;
std::array<nb::handle, static_cast<size_t>(DType::Complex128) + 1> numpy_dtypes;

// Not when the module is imported, since the build does that where there may be no NumPy.
void look_up_numpy() {
  const nb::module_ numpy = nb::module_::import_("numpy");
  for (size_t i = 0; i < numpy_dtypes.size(); ++i) {
    numpy_dtypes[i] = numpy.attr("dtype")(std::string(dtype_name(static_cast<DType>(i)))).release();
  }
  ndarray_type = nb::object(numpy.attr("ndarray")).release();
}

void bind_memory(nb::module_& module) {
  static const std::array<PyType_Slot, 2> kSlots{
      {{Py_bf_getbuffer, reinterpret_cast<void*>(lend_memory)}, {}}};
  const nb::class_<Memory> memory(module, "Memory", nb::type_slots(kSlots.data()));
}

const Area values_area(bind_memory, true);

nb::object text_at(const Strings& strings, int64_t index) {
  if (strings.missing && strings.missing->values<bool>()[index]) return nb::none();
  const std::string_view text = strings[index];
  if (strings.binary) return nb::bytes(text.data(), text.size());
  if (PyObject* decoded = PyUnicode_DecodeUTF8(text.data(), std::ssize(text), nullptr)) {
    return nb::steal(decoded);
  }
  PyErr_Clear();
  return nb::bytes(text.data(), text.size());
}

nb::object nested(const Strings& strings, size_t axis, int64_t& next) {
  if (axis == strings.shape.size()) return text_at(strings, next++);
  nb::list items;
  for (int64_t i = 0; i < strings.shape[axis]; ++i) items.append(nested(strings, axis + 1, next));
  return items;
}

nb::list matrices(const Ragged& ragged, const Array& shapes) {
  const Array& values = ragged.values;
  Shape shape = values.shape;
  shape.insert(shape.begin(), 0);
  const int64_t stride = product(std::span(shape).subspan(2)) * item_size(values.dtype);
  nb::list rows;
  for (int64_t row = 0; row < shapes.shape[0]; ++row) {
    std::copy_n(&shapes.values<const int64_t>()[2 * row], 2, shape.begin());
    std::byte* first = values.data.get() + ragged.offsets.values<const int64_t>()[row] * stride;
    rows.append(to_python(Array{values.dtype, shape, Buffer(values.data, first)}));
  }
  return rows;
}

Strings strings_from(nb::handle items, Shape shape) {
  std::vector<std::string> texts;
  std::vector<bool> missing;
  for (const nb::handle item : items) {
    missing.push_back(item.is_none());
    if (nb::isinstance<nb::bytes>(item)) {
      const auto raw = nb::borrow<nb::bytes>(item);
      texts.emplace_back(raw.c_str(), raw.size());
    } else {
      texts.push_back(item.is_none() ? "" : nb::cast<std::string>(item));
    }
  }
  Strings strings = Strings::copy_of(texts);
  strings.shape = std::move(shape);
  if (std::ranges::count(missing, true) > 0) strings.missing = Array::copy_of(missing);
  return strings;
}

}  // namespace

nb::object to_python(const Array& array) {
  if (!ndarray_type.is_valid()) look_up_numpy();
  const nb::object shape = nb::steal(PyTuple_New(std::ssize(array.shape)));
  if (!shape.is_valid()) throw nb::python_error();
  for (Py_ssize_t axis = 0; axis < std::ssize(array.shape); ++axis) {
    PyTuple_SetItem(shape.ptr(), axis, nb::int_(array.shape[axis]).release().ptr());
  }
  return ndarray_type(shape, numpy_dtypes[static_cast<size_t>(array.dtype)],
                      Memory{array.data, array.size() * item_size(array.dtype)});
}

nb::object to_python(const Value& value) {
  if (const auto* array = std::get_if<Array>(&value)) return to_python(*array);
  if (const auto* csr = std::get_if<Csr>(&value)) {
    return nb::make_tuple("csr", to_python(csr->data), to_python(csr->indices),
                          to_python(csr->indptr), csr->columns);
  }
  if (const auto* ragged = std::get_if<Ragged>(&value)) {
    if (ragged->shapes) return matrices(*ragged, *ragged->shapes);
    return nb::make_tuple("ragged", to_python(ragged->values), to_python(ragged->offsets));
  }
  if (const auto* strings = std::get_if<Strings>(&value)) {
    int64_t next = 0;
    return nested(*strings, 0, next);
  }
  return nb::int_(std::get<int64_t>(value));
}

nb::tuple to_python(const Batch& batch) {
  const nb::dict fields;
  for (const auto& [name, value] : batch.fields) fields[nb::cast(name)] = to_python(value);
  const nb::dict lengths;
  for (const auto& [name, array] : batch.lengths) lengths[nb::cast(name)] = to_python(array);
  return nb::make_tuple(to_python(batch.rows), fields, lengths);
}

Array array_from(nb::handle array) {
  const auto view = nb::cast<nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>>(array, false);
  auto* data = static_cast<std::byte*>(const_cast<void*>(view.data()));
  return {parse_dtype(nb::cast<std::string>(array.attr("dtype").attr("name"))),
          Shape(view.shape_ptr(), view.shape_ptr() + view.ndim()), Buffer(share(array), data)};
}

std::vector<int64_t> integers_from(nb::handle array) {
  const auto view = nb::cast<nb::ndarray<const int64_t, nb::c_contig, nb::device::cpu>>(array);
  return {view.data(), view.data() + view.size()};
}

Value value_from(nb::handle value) {
  if (!nb::isinstance<nb::tuple>(value)) return array_from(value);
  const auto form = nb::cast<std::string>(value[0]);
  if (form == "strings") return strings_from(value[1], nb::cast<Shape>(value[2]));
  if (form == "ragged") return Ragged{array_from(value[1]), array_from(value[2])};
  if (form == "matrices") {
    return Ragged{array_from(value[1]), array_from(value[2]), array_from(value[3])};
  }
  return Csr{array_from(value[1]), array_from(value[2]), array_from(value[3]),
             nb::cast<int64_t>(value[4])};
}

}  // namespace batchmill::python
