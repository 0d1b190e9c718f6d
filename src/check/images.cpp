#include "check/images.h"

#include <algorithm>

#include "codec/images/image.h"
#include "collate/images/encoded_rows.h"
#include "core/derived_column.h"
#include "core/executor.h"
#include "core/extents.h"

namespace batchmill::checking {
namespace {

constexpr int64_t kSampledRows = 16;
constexpr int64_t kImageStepBytes = 64 * kMiB;
constexpr DecodeOptions kAsStored{.mode = ImageMode::Unchanged};

bool has_image_header(codec::Input bytes) try {
  return codec::looks_like_image(bytes) &&
         !codec::EncodedImage(bytes, {.max_pixels = INT64_MAX}).shape().empty();
} catch (const Damage&) {
  return false;
}

// Empty if all its frames decode.
std::string fault_in(const images::EncodedRow& row) try {
  for (const codec::Input bytes : row.frames()) {
    codec::EncodedImage image(bytes, kAsStored);
    image.decode(heap().array(image.dtype(), image.shape()).data.get());
  }
  return "";
} catch (const Damage& damage) {
  return damage.what();
}

void check_rows(const NamedColumn& named, Range range, int threads, Findings& findings) {
  const Column& column = *named.column;
  const Rows rows = read_range(column, range.begin, range.end);
  std::vector<std::string> faults(rows.count);
  parallel_for(rows.count, threads,
               [&](int64_t i) { faults[i] = fault_in({column.field(), rows, i}); });
  for (int64_t row = range.begin; row < range.end; ++row) {
    const std::string& fault = faults[row - range.begin];
    if (fault.empty()) continue;
    findings.problem(named.name, column.site_of(row).origin + ": " + fault, RowSpan{row, row});
  }
}

// Whether one of a column's first `count` rows starts with a frame that passes `test`.
bool starts_with_frame(const Column& column, int64_t count, bool (*test)(codec::Input)) try {
  const Field& field = column.field();
  if (!images::frame_axes(field) || column.layout().implausible) return false;
  int64_t bytes = 0;
  for (int64_t row = 0; row < std::min(column.rows(), count); ++row) {
    const int64_t elements = field.kind == Kind::Dense ? 0 : extent_of(column, {&row, 1}).elements;
    bytes = sum(bytes, decoded_bytes(field, 1, elements));
    if (bytes > kImageStepBytes) break;
    const Rows rows = read_range(column, row, row + 1);
    const images::EncodedRow encoded(field, rows, 0);
    if (!encoded.frames().empty() && test(encoded.frames()[0])) return true;
  }
  return false;
} catch (const FormatError&) {
  return false;  // The scan has reported it.
}

bool holds_images(const Column& column) {
  // Plain pixels may start with any bytes, so a dense row needs a whole header.
  const bool is_dense = column.field().kind == Kind::Dense;
  return starts_with_frame(column, kSampledRows,
                           is_dense ? has_image_header : codec::looks_like_image);
}

}  // namespace

bool has_image_signature(const Column& column) {
  return starts_with_frame(column, 1, codec::looks_like_image);
}

void check_images(const std::vector<NamedColumn>& columns, int threads, Findings& findings) {
  for (const NamedColumn& named : columns) {
    const Column& column = *named.column;
    if (!holds_images(column)) continue;
    const int64_t step = 1 + static_cast<int64_t>(kImageStepBytes / (1 + mean_row_bytes(column)));
    for (int64_t first = 0; first < column.rows(); first += step) {
      try {
        check_rows(named, {first, std::min(column.rows(), first + step)}, threads, findings);
      } catch (const FormatError& error) {
        findings.refusal(named.name, error);
      }
    }
  }
}

}  // namespace batchmill::checking
