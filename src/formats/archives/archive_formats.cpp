#include "formats/archives/archive_formats.h"

namespace batchmill {

std::span<const Format> archive_formats() { return {}; }

std::optional<Table> open_archive_folder(const std::vector<Source>&, const OpenOptions&) {
  return {};
}

}  // namespace batchmill
