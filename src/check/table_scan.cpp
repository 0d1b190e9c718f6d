#include "check/table_scan.h"

#include <algorithm>

#include "check/images.h"
#include "core/extents.h"
#include "formats/files/file_formats.h"

namespace batchmill::checking {
namespace {

constexpr int64_t kStepBytes = 64 * kMiB;

// The rows that are read at a time.
int64_t step_rows(const Column& column) {
  int64_t elements = 0;
  scan_rows(column.field().kind == Kind::Dense ? 0 : column.rows(), [&](auto rows) {
    elements += extent_of(column, rows).elements;
    return true;
  });
  const int64_t bytes = decoded_bytes(column.field(), column.rows(), elements);
  return std::max<int64_t>(1, share(column.rows(), kStepBytes, std::max(bytes, kStepBytes)));
}

}  // namespace

void scan_table(const Table& table, int threads, CheckedFile& file, Findings& findings) {
  for (const auto& [name, column] : table.columns) {
    const Blocks steps = column->blocks(step_rows(*column));
    for (int64_t i = 0; i < steps.count(); ++i) {
      const Rows rows = read_range(*column, steps.begin(i), steps.ends[i]);
      file.bytes_decoded += rows.at(rows.count) - rows.at(0);
    }
    ++file.arrays;
  }
  check_images(table.columns, threads, findings);
}

void scan_splits(const Input& input, OpenOptions options, int threads, CheckedFile& file,
                 Findings& findings) {
  const std::vector<std::string> known =
      options.split ? std::vector{*options.split} : files::splits_of(input);
  std::vector<std::optional<std::string>> splits(known.begin(), known.end());
  if (known.empty()) splits = {"train", "test", std::nullopt};
  bool any = false;
  for (const auto& split : splits) {
    // A file that belongs to no split opens only if none is asked for.
    if (any && !split) break;
    options.split = split;
    try {
      scan_table(input.format->open(input, options), threads, file, findings);
    } catch (const KeyError& error) {
      // A split whose name was only guessed need not exist.
      if (known.empty() && split) continue;
      findings.problem("", error.what());
    } catch (const Error& error) {
      findings.problem("", error.what());
    }
    any = true;
  }
}

}  // namespace batchmill::checking
