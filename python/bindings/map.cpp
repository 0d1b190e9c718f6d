// A Python function as a map of the engine.

#include "map.h"

#include "engine/maps.h"

namespace batchmill::python {
namespace {

// A result may hold any Python objects, so it travels whole, as the owner of an empty batch's rows.
struct Carrier {
  void operator()(std::byte* /*nothing*/) { result.reset(); }
  std::shared_ptr<PyObject> result;
};

// Python would else take each call for a new thread's, and drop its `threading.local` values.
class KeptThreadState {
 public:
  KeptThreadState() : state_(PyGILState_Ensure()) {}
  KeptThreadState(const KeptThreadState&) = delete;
  KeptThreadState& operator=(const KeptThreadState&) = delete;

  ~KeptThreadState() {
    try {
      const Locked locked;
      PyGILState_Release(state_);
    } catch (const Error&) {
      return;  // Python is exiting, and frees the state itself.
    }
  }

 private:
  PyGILState_STATE state_;
};

TransformPtr python_map(const nb::callable& function) {
  const auto call = [function = share(function)](const Batch& batch, std::uint64_t seed) {
    const Locked locked;
    thread_local const KeptThreadState kept;
    const nb::object result =
        call_unbounded(function.get(), nb::make_tuple(to_python(batch), seed));
    return Batch{.rows = {DType::Int64, {0}, Buffer(nullptr, Carrier{share(result)})}};
  };
  return std::make_shared<BatchMap>(call, BatchMap::Traits{true, kPatience});
}

const Area map_area([](nb::module_& module) { module.def("python_map", python_map); });

}  // namespace

nb::handle mapped_result(const Batch& batch) {
  const auto* carrier = std::get_deleter<Carrier>(batch.rows.data);
  return carrier ? carrier->result.get() : nullptr;
}

}  // namespace batchmill::python
