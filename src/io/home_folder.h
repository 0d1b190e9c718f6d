#pragma once

#include <filesystem>

namespace batchmill {

/// Where downloads and unpacked files are kept: BATCHMILL_HOME, else "batchmill" in the XDG cache.
/// It may not exist yet.
std::filesystem::path home_folder();

}  // namespace batchmill
