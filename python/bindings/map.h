#pragma once

#include <chrono>

#include "bindings.h"

namespace batchmill::python {

/// How long a call of a user's function may run before a dropped epoch, or the interpreter's exit,
/// stops waiting for it. It may be waiting for the very thread that waits for it.
inline constexpr std::chrono::seconds kPatience(2);

/// Calls such a function, under a Locked. If the interpreter ends meanwhile, it never returns.
nb::object call_unbounded(nb::handle function, const nb::tuple& arguments);

/// What a Python map returned for this batch, or a null handle if there is none.
nb::handle mapped_result(const Batch& batch);

}  // namespace batchmill::python
