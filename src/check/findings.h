#pragma once

// `check` reads all that files hold, and lists what is wrong where `open` would stop at the first.
//
// A *problem* would stop a load or spoil its rows; a *note* is only worth knowing. Every array of a
// container is *scanned* in *pieces* of whole chunks (file_scan.h, array_scan.h). Its *role* says
// which field and rows it belongs to and what values it may hold (structure.h). Then the format's
// own reader opens each field, and the files are compared (fields.h). Other inputs are read through
// their columns (table_scan.h). check.cpp leads through it.

#include <map>
#include <optional>
#include <set>
#include <string>

#include "batchmill/check.h"
#include "core/base.h"

namespace batchmill::checking {

/// The first and the last row, both included.
struct RowSpan {
  int64_t first;
  int64_t last;
};

/// Adds the findings about one file to a report. One thread uses it.
class Findings {
 public:
  Findings(CheckReport& report, std::string file, int64_t limit)
      : report_(report), file_(std::move(file)), limit_(limit) {}

  int64_t limit() const { return limit_; }

  /// `message` may start with the file and the field, as those of errors do. The same message for
  /// the same field again only extends its rows.
  void problem(const std::string& field, std::string_view message,
               std::optional<RowSpan> rows = std::nullopt);
  void note(const std::string& field, std::string_view message);

  /// Counts problems that are past the limit.
  void skip(int64_t count) { report_.unlisted += count; }

  /// Reports why a field, or the file if that is "", does not open, unless the cause is known: the
  /// field has a problem, or the error is damage in another that has one.
  void refusal(const std::string& field, const Error& error);

 private:
  struct Tally {
    int64_t count = 0;
    /// The place of its last problem in the report.
    size_t last = 0;
    std::set<std::string> messages;
  };

  Finding finding(const std::string& field, std::string_view message) const;

  CheckReport& report_;
  std::string file_;
  int64_t limit_;
  std::map<std::string, Tally> tallies_;
};

}  // namespace batchmill::checking
