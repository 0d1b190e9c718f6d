#pragma once

#include <vector>

#include "check/findings.h"
#include "formats/format.h"

/// Whether a file's fields open, and whether those of several files go together.
namespace batchmill::checking {

/// The fields of one file, which may differ in length.
struct FileFields {
  std::string file;
  bool single_cell = false;
  std::vector<NamedColumn> columns;
  /// Whether they are meant to open together, and are not just all that a plain file has.
  bool is_table = true;
};

/// A column for each dataset, or member of one, that can be a field.
std::vector<NamedColumn> plain_columns(const std::vector<Node>& arrays);

/// Reports each field of a single-cell file that does not open or has another number of cells.
void check_cell_fields(const Input& input, const OpenOptions& options, Findings& findings);

/// Reports how each file differs from the kind that most of them are of.
void compare_files(const std::vector<FileFields>& files, const CheckOptions& options,
                   CheckReport& report);

}  // namespace batchmill::checking
