#pragma once

#include "core/base.h"

namespace batchmill {

/// Sleeps, but lets the host interrupt.
void pause_for(int64_t milliseconds);

}  // namespace batchmill
