// The `__next__` of a loader's iterator, which is native so that no signal can lose a batch.

#include <chrono>
#include <mutex>
#include <thread>

#include "batchmill/error.h"
#include "batchmill/loader.h"
#include "bindings.h"

namespace batchmill::python {
namespace {

// The time that a loop has spent in `next`. The library's own count would leave out Python's part.
struct Waited {
  double seconds = 0;
};

class Waiting {
 public:
  explicit Waiting(Waited& total) : total_(total) {}
  Waiting(const Waiting&) = delete;
  Waiting& operator=(const Waiting&) = delete;
  ~Waiting() { total_.seconds += std::chrono::duration<double>(Clock::now() - began_).count(); }

 private:
  using Clock = std::chrono::steady_clock;
  Waited& total_;
  Clock::time_point began_ = Clock::now();
};

// The base of Python's iterator, and the lock by which threads take turns at it.
class Iteration {
 public:
  explicit Iteration(std::shared_ptr<Waited> waited) : waited_(std::move(waited)) {}

  Waited& waited() { return *waited_; }

  void lock() {
    if (owner_ == std::this_thread::get_id()) throw ValueError("next() was called inside next()");
    if (!mutex_.try_lock()) without_gil([&] { mutex_.lock(); });
    owner_ = std::this_thread::get_id();
  }
  void unlock() {
    owner_ = {};
    mutex_.unlock();
  }

 private:
  std::shared_ptr<Waited> waited_;
  std::mutex mutex_;
  std::thread::id owner_;
};

// A signal handler can run between any two bytecodes, so none may follow the move of the position.
nb::object hand_over(nb::pointer_and_handle<Iteration> self) {
  const std::lock_guard turn(*self.p);
  const Waiting waiting(self.p->waited());
  const auto [epoch, batch] = nb::cast<std::pair<nb::object, nb::object>>(self.h.attr("_offer")());
  auto& native = nb::cast<Epoch&>(epoch);
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
  native.accept();
  return batch;
}

const Area iteration_area([](nb::module_& module) {
  nb::class_<Waited>(module, "Waited").def(nb::init()).def_ro("seconds", &Waited::seconds);
  nb::class_<Iteration>(module, "Iteration")
      .def(nb::init<std::shared_ptr<Waited>>())
      .def("__next__", hand_over, nb::sig("def __next__(self) -> typing.Any"));
});

}  // namespace
}  // namespace batchmill::python
