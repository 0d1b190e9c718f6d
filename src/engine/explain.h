#pragma once

#include <string>

#include "engine/planner.h"

namespace batchmill {

/// The text of `Loader::explain`.
std::string explain_plan(const Planner& planner);

}  // namespace batchmill
