#pragma once

#include <string>
#include <string_view>

#include "batchmill/schema.h"

/// A schema as text, to be kept beside a model and given to `OpenOptions::like` later.
namespace batchmill {

/// JSON with a version, which every later release reads. It leaves out how strings were stored.
std::string schema_to_json(const Schema& schema);

/// Throws ValueError for anything else, and for a version that is newer than this release.
Schema schema_from_json(std::string_view text);

}  // namespace batchmill
