#pragma once

#include <span>

#include "formats/format.h"

namespace batchmill {

/// CIFAR and IDX.
std::span<const Format> archive_formats();

/// The split that `sources` hold, if they are the loose files of an archive, or a folder of them.
std::optional<Table> open_archive_folder(const std::vector<Source>& sources,
                                         const OpenOptions& options);

}  // namespace batchmill
