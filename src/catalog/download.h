#pragma once

#include <string>

#include "batchmill/catalog.h"
#include "catalog/work_file.h"

namespace batchmill::catalog {

/// Completes `part` from a URL or a path, without verifying it. Returns why the location failed, or
/// an empty string. Throws only for what no other mirror would cure, such as a full disk.
std::string download(const std::string& location, const Resource& resource, WorkFile& part,
                     bool show_progress);

}  // namespace batchmill::catalog
