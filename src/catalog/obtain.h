#pragma once

#include <string>

#include "batchmill/catalog.h"

namespace batchmill::catalog {

/// Makes sure that `path` holds the resource, and downloads it if not. Of several processes that
/// ask at once, one downloads and the others wait.
void obtain(const Resource& resource, const std::string& path, const Options& options);

}  // namespace batchmill::catalog
