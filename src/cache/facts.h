#pragma once

#include <optional>
#include <vector>

#include "cache/folder.h"
#include "core/identity.h"

/// A *fact* is bytes that were learned from sources, and are slow to learn again. Its identity
/// names it, with the version of its layout, and lists what it was learned from:
///
///     Identity::of("row counts 1", *indices)
///
/// Both functions are safe on any thread, do nothing for an unknown identity, and never throw for
/// the disk's sake. Call `check_unchanged` on the sources before storing.
namespace batchmill::cache {

/// Unset if it was never stored, is damaged, or its sources have changed. The bytes match their
/// checksum, but check them as those of any file.
std::optional<std::vector<std::byte>> load_fact(const CacheFolderPtr& folder,
                                                const Identity& identity);

/// `label` is what `batchmill cache list` shows.
void store_fact(const CacheFolderPtr& folder, const Identity& identity, std::string_view label,
                Bytes bytes);

}  // namespace batchmill::cache
