#pragma once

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

  /// Whether this field has a problem, or another field has this error. Opening a damaged field
  /// fails for a cause that is known by then.
  bool explains(const std::string& field, std::string_view error) const;

 private:
  struct Tally {
    int64_t count = 0;
    /// The place of its last problem in the report.
    size_t last = 0;
  };

  Finding finding(const std::string& field, std::string_view message) const;

  CheckReport& report_;
  std::string file_;
  int64_t limit_;
  std::map<std::string, Tally> tallies_;
  std::set<std::string, std::less<>> errors_;
};

}  // namespace batchmill::checking
