#pragma once

#include "io/sources.h"

/// The counterparts for URLs of the functions in sources.h.
namespace batchmill {

std::vector<FoundFile> find_remote_files(const std::string& pattern);

std::string locate_beside_url(const ByteSource& source, const std::string& name,
                              bool allow_outside);

}  // namespace batchmill
