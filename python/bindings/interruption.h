#pragma once

#include <nanobind/nanobind.h>

namespace batchmill::python {

/// Whether `error` is Ctrl-C or a signal handler's, and not the called code's own. If so, it is
/// noted as an interruption, which the caller has to throw on. It needs the GIL.
bool note_if_interruption(const nanobind::python_error& error);

}  // namespace batchmill::python
