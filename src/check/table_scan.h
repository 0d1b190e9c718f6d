#pragma once

#include "check/findings.h"
#include "formats/format.h"

/// An input that is no container has no arrays to scan, so it is read through its columns.
namespace batchmill::checking {

/// Decodes every row, and counts the columns and their bytes in `file`.
void scan_table(const Table& table, int threads, CheckedFile& file, Findings& findings);

/// For an archive or an image folder: scans the table of each split that it has.
void scan_splits(const Input& input, OpenOptions options, int threads, CheckedFile& file,
                 Findings& findings);

}  // namespace batchmill::checking
