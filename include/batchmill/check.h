#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "batchmill/open.h"

namespace batchmill {

/// Something that `check` found. Its strings are the file's own bytes, with nothing escaped.
struct Finding {
  std::string file;
  /// A path in the file; empty if it is about the whole file.
  std::string field;
  /// The first and last row of the field that it concerns, where those are known.
  std::optional<std::int64_t> row;
  std::optional<std::int64_t> last_row;
  std::string message;
};

struct CheckedFile {
  std::string name;
  /// Empty if it could not be told.
  std::string format;
  std::int64_t arrays = 0;
  std::int64_t bytes_decoded = 0;
};

struct CheckReport {
  std::vector<CheckedFile> files;
  /// Damage, and whatever else would stop a load or spoil its rows. The order does not depend on
  /// the number of threads.
  std::vector<Finding> problems;
  /// The number of further problems, past `CheckOptions::limit`.
  std::int64_t unlisted = 0;
  /// What is allowed but worth knowing, and what could not be checked.
  std::vector<Finding> notes;

  bool ok() const { return problems.empty(); }
};

struct CheckOptions {
  /// How the files are going to be opened. With `fields` or `group`, only those are read.
  OpenOptions open;
  /// Unset means this process's share of the usable cores.
  std::optional<int> threads;
  /// The most problems to list for one field of one file.
  std::int64_t limit = 1000;
  /// Shows a progress bar on stderr.
  bool progress = false;
};

/// Decodes all that the files hold, validates sparse matrices and category codes, and compares the
/// files' fields and genes. A file that is missing or cannot be opened is a problem in the report,
/// and not an exception.
CheckReport check(const std::vector<Source>& sources, const CheckOptions& options = {});

/// A line for each finding and a summary, with control characters escaped.
std::string report_text(const CheckReport& report);

}  // namespace batchmill
