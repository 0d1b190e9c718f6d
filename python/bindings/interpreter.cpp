// Living with the interpreter: its lock, signals, warnings, forks and exit.

#include <unistd.h>

#include <atomic>
#include <chrono>
#include <thread>

#include "batchmill/error.h"
#include "batchmill/hooks.h"
#include "bindings.h"
#include "core/interruption.h"
#include "core/sync.h"
#include "core/text.h"
#include "interruption.h"
#include "map.h"

namespace batchmill::python {
namespace {

using Clock = std::chrono::steady_clock;

std::atomic<unsigned long> main_thread = 0;
std::atomic<bool> exiting = false;
// Calls into Python that are under way on other threads than the main one.
std::atomic<int> calls_into_python = 0;
// Those of them that are in a user's function, which may never end, and when the latest went in.
// The GIL guards the changes of both.
std::atomic<int> user_calls = 0;
std::atomic<Clock::time_point> latest_user_call;

bool on_main_thread() { return PyThread_get_thread_ident() == main_thread; }

void check_signals() {
  if (!on_main_thread() || !Py_IsInitialized()) return;
  const Locked locked;
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

void report(Severity severity, const std::string& message) {
  const Locked locked;
  nb::module_::import_("batchmill._messages")
      .attr(severity == Severity::Warning ? "warn" : "notice")(message_text(message));
}

void wait_without_gil(const std::function<void()>& wait) {
  if (!Py_IsInitialized() || !PyGILState_Check()) return wait();
  without_gil(wait);
}

// A thread that asks for the GIL during finalisation is killed where it stands, so turn ours away
// before that begins.
void prepare_exit() {
  exiting = true;
  const Unlocked unlocked;
  const auto given_up = [] {
    return Clock::now() > latest_user_call.load() + kPatience ? user_calls.load() : 0;
  };
  for (int tries = 0; calls_into_python > given_up() && tries < 5000; ++tries) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

void resume_in_child() {
  main_thread = PyThread_get_thread_ident();
  calls_into_python = user_calls = 0;
  resume_after_fork();
}

const Area interpreter_area([](nb::module_& /*module*/) {
  main_thread = nb::cast<unsigned long>(
      nb::module_::import_("threading").attr("main_thread")().attr("ident"));
  set_interrupt_check(check_signals);
  set_message_handler(report);
  set_wait_wrapper(wait_without_gil);
  nb::module_::import_("atexit").attr("register")(nb::cpp_function(prepare_exit));
  nb::module_::import_("os").attr("register_at_fork")(
      nb::arg("before") = nb::cpp_function(pause_for_fork),
      nb::arg("after_in_parent") = nb::cpp_function(resume_after_fork),
      nb::arg("after_in_child") = nb::cpp_function(resume_in_child));
});

}  // namespace

Unlocked::~Unlocked() {
  try {
    PyEval_RestoreThread(state_);
  } catch (...) {
    // The exiting interpreter ends a daemon thread by unwinding it, which C++ would turn into an
    // abort. The thread waits for the end of the process instead.
    for (;;) pause();
  }
}

Locked::Locked() {
  if (!on_main_thread()) {
    ++calls_into_python;
    if (exiting) {
      --calls_into_python;
      throw Error("Python is exiting");
    }
  } else if (!Py_IsInitialized()) {
    throw Error("Python is exiting");
  }
  state_ = PyGILState_Ensure();
}

Locked::~Locked() {
  PyGILState_Release(state_);
  if (!on_main_thread()) --calls_into_python;
}

nb::object call_unbounded(nb::handle function, const nb::tuple& arguments) {
  latest_user_call = Clock::now();
  ++user_calls;
  PyObject* result = nullptr;
  try {
    result = PyObject_CallObject(function.ptr(), arguments.ptr());
  } catch (...) {
    // As in ~Unlocked.
    for (;;) pause();
  }
  --user_calls;
  if (!result) throw nb::python_error();
  return nb::steal(result);
}

bool note_if_interruption(const nb::python_error& error) {
  // Python attaches the traceback to an exception only once a handler of its own has caught it.
  if (error.traceback().is_valid()) {
    PyException_SetTraceback(error.value().ptr(), error.traceback().ptr());
  }
  const nb::object ask = nb::module_::import_("batchmill._signals").attr("is_interruption");
  if (!nb::cast<bool>(ask(error.value()))) return false;
  note_interruption();
  return true;
}

std::shared_ptr<PyObject> share(nb::handle object) {
  return {object.inc_ref().ptr(), [](PyObject* shared) {
            try {
              const Locked locked;
              Py_DECREF(shared);
            } catch (const Error&) {
              return;  // Python is exiting, and the object goes with the process.
            }
          }};
}

}  // namespace batchmill::python
