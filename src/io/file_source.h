#pragma once

#include <string>

#include "batchmill/byte_source.h"

namespace batchmill {

/// A local file, opened read-only and without locks. Any number may exist at once: only the most
/// recently used ones keep a descriptor.
SourcePtr file_source(const std::string& path);

/// The same, which messages call `name`.
SourcePtr file_source(const std::string& path, std::string name);

/// Whether it is a local file that the system holds in memory, by a sample of its bytes.
bool seems_in_memory(const ByteSource& source, std::int64_t samples);

}  // namespace batchmill
