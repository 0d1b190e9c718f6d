#pragma once

#include <string>
#include <vector>

#include "batchmill/byte_source.h"

namespace batchmill {

/// Opens one file by its path or URL. Throws FileNotFoundError.
SourcePtr open_source(const std::string& location);

struct FoundFile {
  SourcePtr source;
  /// Whether it was only met in a folder, and may be skipped if it is of no known format.
  bool incidental = false;
};

/// The files that a path, glob, folder or URL stands for, in natural order; at least one.
std::vector<FoundFile> find_files(const std::string& pattern);

/// The location of the file that `source` refers to as `name`. It is looked for beside `source`,
/// and refused if it lies outside that folder, unless `allow_outside`. Throws Damage.
std::string locate_beside(const ByteSource& source, const std::string& name, bool allow_outside);

/// Throws the Damage for a reference to `name` that leaves its folder.
[[noreturn]] void refuse_outside(const std::string& name);

}  // namespace batchmill
