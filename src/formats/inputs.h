#pragma once

#include <functional>
#include <vector>

#include "formats/format.h"

namespace batchmill {

struct KnownInput {
  Input input;
  /// Null for a file with no bytes.
  const Format* format = nullptr;
};

/// The files that the sources stand for, in order; at least one. Packed HDF5 files are unpacked.
/// In a folder, files of no known format are skipped.
std::vector<KnownInput> find_inputs(const std::vector<Source>& sources, const OpenOptions& options);

/// Calls `work` with each number from `begin` up to `end`: on many threads if it waits for a
/// network. Its error is that of the lowest number.
void for_each_file(size_t begin, size_t end, bool remote, const std::function<void(size_t)>& work);

}  // namespace batchmill
