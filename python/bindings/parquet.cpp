// Gives the library pyarrow's Parquet reader, through batchmill/_files/parquet.py.

#include "arrow/parquet.h"

#include <algorithm>

#include "bindings.h"
#include "core/sync.h"

namespace batchmill::python {
namespace {

// What pyarrow reads from.
struct Bytes {
  SourcePtr source;
};

// A read's error has to pass through pyarrow, which would lose its type.
thread_local std::exception_ptr read_failure;

nb::bytes read_at(const Bytes& bytes, int64_t offset, int64_t count) {
  const int64_t size = bytes.source->size();
  if (offset < 0 || count < 0) throw nb::value_error("the footer points outside the file");
  count = std::min(count, std::max<int64_t>(0, size - offset));
  auto out = nb::steal<nb::bytes>(PyBytes_FromStringAndSize(nullptr, count));
  if (!out.is_valid()) throw nb::python_error();
  const std::span room(reinterpret_cast<std::byte*>(PyBytes_AsString(out.ptr())), out.size());
  try {
    if (count > 0) without_gil([&] { bytes.source->read(offset, room); });
  } catch (const Error&) {
    read_failure = std::current_exception();
    throw;
  }
  return out;
}

// Runs `work` with the GIL, which pyarrow releases while it decodes.
template <class Work>
auto in_pyarrow(const Work& work) {
  // Nobody else wants this Mutex. It keeps a fork from copying pyarrow's own locks while held.
  Mutex no_fork;
  const std::lock_guard lock(no_fork);
  const Locked locked;
  read_failure = nullptr;
  try {
    return work();
  } catch (const nb::python_error& error) {
    if (read_failure) std::rethrow_exception(std::exchange(read_failure, nullptr));
    if (!error.matches(PyExc_Exception) || error.matches(PyExc_ImportError)) throw;
    fail<Damage>("pyarrow cannot read it: {}", nb::cast<std::string>(nb::str(error.value())));
  }
}

template <class Struct>
void take(nb::handle capsule, const char* name, Struct* out) {
  std::swap(*out, *static_cast<Struct*>(nb::borrow<nb::capsule>(capsule).data(name)));
}

class PyarrowFile final : public arrow::ParquetFile {
 public:
  explicit PyarrowFile(const SourcePtr& source)
      : file_(in_pyarrow([&] {
          return share(nb::module_::import_("batchmill._files.parquet")
                           .attr("File")(Bytes{source}, source->size(), source->remote()));
        })) {}

  void schema(ArrowSchema* out) const override {
    in_pyarrow(
        [&] { take(file().attr("schema").attr("__arrow_c_schema__")(), "arrow_schema", out); });
  }

  std::vector<int64_t> group_rows() const override {
    return in_pyarrow([&] { return nb::cast<std::vector<int64_t>>(file().attr("group_rows")()); });
  }

  Leaf leaf(size_t number) const override {
    return in_pyarrow([&] {
      const nb::object parts = file().attr("leaf")(number);
      return Leaf{nb::cast<std::vector<int64_t>>(parts[0]),
                  nb::cast<std::vector<int64_t>>(parts[1]), nb::cast<std::string>(parts[2])};
    });
  }

  Parts read(size_t leaf, int64_t group, int64_t rows) const override {
    const auto parts = in_pyarrow([&] { return share(file().attr("read")(leaf, group, rows)); });
    return [parts](ArrowSchema* schema, ArrowArray* array) {
      return in_pyarrow([&] {
        const nb::object capsules = nb::steal(PyIter_Next(parts.get()));
        if (PyErr_Occurred()) throw nb::python_error();
        if (!capsules.is_valid()) return false;
        take(capsules[0], "arrow_schema", schema);
        take(capsules[1], "arrow_array", array);
        return true;
      });
    };
  }

 private:
  nb::handle file() const { return file_.get(); }

  std::shared_ptr<PyObject> file_;
};

const Area parquet_area([](nb::module_& module) {
  nb::class_<Bytes>(module, "ParquetBytes").def("read", read_at);
  add_format(arrow::parquet_format(
      [](const SourcePtr& source) { return std::make_shared<PyarrowFile>(source); }));
});

}  // namespace
}  // namespace batchmill::python
