// The lock of the ledger that a loader shares with a DataLoader's workers. A signal handler may
// raise between any two bytecodes, so a lock that Python code releases could stay held.

#include <fcntl.h>

#include <cerrno>
#include <mutex>

#include "bindings.h"
#include "core/base.h"

namespace batchmill::python {
namespace {

class LedgerLock {
 public:
  explicit LedgerLock(int descriptor) : descriptor_(descriptor) {}

  nb::object holding(const nb::callable& work) {
    without_gil([&] { threads_.lock(); });
    const std::lock_guard turn(threads_, std::adopt_lock);
    const std::lock_guard file(*this);
    return work();
  }

  // These two keep out other processes only. A signal handler may come here again.
  void lock() {
    while (depth_ == 0) {
      const int code = without_gil([&] { return set_lock(F_WRLCK) ? 0 : errno; });
      if (code == 0) break;
      if (code != EINTR) fail<Error>("cannot lock the workers' ledger (errno {})", code);
      if (PyErr_CheckSignals() != 0) throw nb::python_error();
    }
    ++depth_;
  }
  void unlock() {
    if (--depth_ == 0) set_lock(F_UNLCK);
  }

 private:
  bool set_lock(short type) const {
    struct flock whole{};
    whole.l_type = type;
    whole.l_whence = SEEK_SET;
    return fcntl(descriptor_, F_SETLKW, &whole) == 0;
  }

  int descriptor_;
  std::recursive_mutex threads_;
  int depth_ = 0;
};

void bind_ledger(nb::module_& module) {
  nb::class_<LedgerLock>(module, "LedgerLock")
      .def(nb::init<int>())
      .def("holding", &LedgerLock::holding,
           nb::sig(
               "def holding(self, work: collections.abc.Callable[[], object], /) -> typing.Any"));
}

const Area ledger_area(bind_ledger);

}  // namespace
}  // namespace batchmill::python
