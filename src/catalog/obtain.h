#pragma once

// The catalog turns a dataset's name into verified files on this machine, and opens them.
//
// A *resource* is one file with its SHA-256, and a *mirror* a folder that is tried before its URLs.
// A download grows in a hidden *work file* (work_file.h), which a later run resumes, and gets its
// name only when the hash is right. catalog.cpp keeps the names, built_in.cpp has the datasets that
// come with the library, and download.cpp fetches from one location.

#include <string>

#include "batchmill/catalog.h"

namespace batchmill::catalog {

/// Makes sure that `path` holds the resource, and downloads it if not. Of several processes that
/// ask at once, one downloads and the others wait.
void obtain(const Resource& resource, const std::string& path, const Options& options);

}  // namespace batchmill::catalog
