#pragma once

#include "io/folder.h"

namespace batchmill {

/// The files of a zip archive, named "archive: path", with nothing unpacked to disk. A stored one
/// is read in place, and a deflated one is inflated into memory at its first read. Their checksums
/// are verified, except where a part is read of a stored file of over 32 MiB. Throws Damage.
FolderPtr zip_folder(SourcePtr archive);

/// Whether it is a deflated file of such a folder, which holds its bytes for as long as it lives.
bool is_inflated_in_memory(const ByteSource& source);

/// The stored bytes of such a file, between the header and the checksum that make them a gzip file.
SourcePtr as_gzip(const SourcePtr& deflated);

}  // namespace batchmill
