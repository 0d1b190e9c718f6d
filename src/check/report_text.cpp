#include "batchmill/check.h"
#include "core/text.h"

namespace batchmill {
namespace {

std::string line_of(std::string_view kind, const Finding& finding) {
  std::string place = finding.file;
  if (!finding.field.empty()) place += ": " + finding.field;
  if (finding.row && finding.last_row > finding.row) {
    place += fmt::format(": rows {} to {}", *finding.row, *finding.last_row);
  } else if (finding.row) {
    place += fmt::format(": row {}", *finding.row);
  }
  return printable(fmt::format("{}: {}: {}", kind, place, finding.message)) + "\n";
}

std::string counted(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count_text(count), noun, count == 1 ? "" : "s");
}

}  // namespace

std::string report_text(const CheckReport& report) {
  std::string text;
  for (const Finding& note : report.notes) text += line_of("note", note);
  for (const Finding& problem : report.problems) text += line_of("problem", problem);
  int64_t arrays = 0;
  int64_t bytes = 0;
  for (const CheckedFile& file : report.files) {
    arrays += file.arrays;
    bytes += file.bytes_decoded;
  }
  text += fmt::format(
      "{} in {} ({}, {} decoded)",
      report.ok() ? "No problems"
                  : counted(std::ssize(report.problems) + report.unlisted, "problem"),
      counted(std::ssize(report.files), "file"), counted(arrays, "array"), bytes_text(bytes));
  if (report.unlisted > 0) text += fmt::format("; {} not listed", count_text(report.unlisted));
  return text;
}

}  // namespace batchmill
