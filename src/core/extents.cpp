#include "core/extents.h"

#include <algorithm>
#include <numeric>

#include "core/host.h"

namespace batchmill {

void scan_rows(int64_t rows, const std::function<bool(std::span<const int64_t>)>& visit) {
  std::vector<int64_t> some;
  for (int64_t first = 0; first < rows; first += std::ssize(some)) {
    check_interrupt();
    some.resize(std::min<int64_t>(16384, rows - first));
    std::iota(some.begin(), some.end(), first);
    if (!visit(some)) return;
  }
}

void axis_lengths(const Column& column, std::span<const int64_t> rows, int64_t* lengths,
                  int64_t* widths) {
  if (rows.empty()) return;
  if (!is_matrix(column.field())) {
    if (widths) std::fill_n(widths, rows.size(), 1);
    return column.lengths(rows, lengths);
  }
  // As a read, it passes through every view.
  const Target shapes = Target::for_shapes(std::ssize(rows));
  ReadJob unused(heap());
  column.read(runs_of(rows), shapes, unused);
  for (size_t i = 0; i < rows.size(); ++i) {
    lengths[i] = shapes.rows.sizes()[2 * i];
    if (widths) widths[i] = shapes.rows.sizes()[2 * i + 1];
  }
}

std::array<bool, 2> axes_alike(const Column& column, const Column& other) {
  std::array<bool, 2> alike{true, is_matrix(column.field())};
  scan_rows(column.rows(), [&](std::span<const int64_t> rows) {
    std::vector<int64_t> wanted(rows.size());
    std::vector<int64_t> lengths(rows.size());
    std::vector<int64_t> widths(rows.size());
    axis_lengths(other, rows, wanted.data());
    axis_lengths(column, rows, lengths.data(), widths.data());
    alike = {alike[0] && lengths == wanted, alike[1] && widths == wanted};
    return alike[0] || alike[1];
  });
  return alike;
}

Extent extent_of(const Column& column, std::span<const int64_t> rows) {
  std::vector<int64_t> lengths(rows.size());
  std::vector<int64_t> widths(rows.size());
  axis_lengths(column, rows, lengths.data(), widths.data());
  Extent extent;
  for (size_t i = 0; i < rows.size(); ++i) {
    extent.elements += lengths[i] * widths[i];
    extent.longest = std::max(extent.longest, lengths[i]);
    extent.widest = std::max(extent.widest, widths[i]);
  }
  return extent;
}

}  // namespace batchmill
