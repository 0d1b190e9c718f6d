#pragma once

#include <string>

#include "batchmill/byte_source.h"

namespace batchmill {

/// A local file, opened read-only and without locks. Any number may exist at once: only the most
/// recently used ones keep a descriptor.
SourcePtr file_source(const std::string& path);

/// The same, which messages call `name`.
SourcePtr file_source(const std::string& path, std::string name);

}  // namespace batchmill
