#include "formats/cells/missing_chunks.h"

#include <algorithm>

#include "core/text.h"

namespace batchmill::cells {
namespace {

std::string gap_text(const StoredArray& array, const Range& gap) {
  return fmt::format("{}: the chunk {} is missing, and with it elements {} to {}", array.origin,
                     array.index->name_of({gap.begin}), gap.begin, gap.end - 1);
}

[[noreturn]] void refuse(const StoredArray& array, const Range& gap, const std::string& why) {
  fail<FormatError>("{}. They cannot be zeros, since {}; the store may be half copied",
                    gap_text(array, gap), why);
}

std::string doubt(const StoredArray& array, const std::vector<Range>& gaps) {
  const std::string more =
      gaps.size() > 1 ? fmt::format(" (the first of {} such gaps)", count_text(std::ssize(gaps)))
                      : "";
  return fmt::format(
      "{}{}. They read as zeros, which is right only if the matrix stored zeros there; the store "
      "may be half copied",
      gap_text(array, gaps[0]), more);
}

// Offsets rise, so only the first can be zero, and those behind them show whether they were.
bool offsets_are_doubtful(const StoredArray& indptr, const Range& gap, int64_t values,
                          const std::vector<int64_t>& offsets, int64_t width) {
  const bool is_last = gap.end == std::ssize(offsets);
  if (gap.begin > 0 && offsets[gap.begin - 1] > offsets[gap.begin]) {
    refuse(indptr, gap, fmt::format("the offset before them is {}", offsets[gap.begin - 1]));
  }
  const int64_t next = is_last ? values : offsets[gap.end];
  if (next > (is_last ? 0 : width)) {
    refuse(indptr, gap, fmt::format("{} values lie before the next offset", count_text(next)));
  }
  return next > 0;
}

// A row names a column once, so only rows with one entry there can have indices that are all zero.
void require_single_entries(const StoredArray& indices, const Range& gap,
                            const std::vector<int64_t>& offsets, std::string_view row) {
  auto at = std::ranges::upper_bound(offsets, gap.begin);
  for (at += at == offsets.begin() ? 1 : 0; at != offsets.end() && at[-1] < gap.end; ++at) {
    if (std::min(*at, gap.end) <= std::max(at[-1], gap.begin) + 1) continue;
    refuse(indices, gap,
           fmt::format("{} {} would have the same index twice", row, at - offsets.begin() - 1));
  }
}

}  // namespace

std::vector<std::string> doubts_about_missing_chunks(const Node& group, const SparseAxes& axes) {
  const ArrayPtr data = group["data"].array();
  const ArrayPtr indices = group["indices"].array();
  const ArrayPtr indptr = group["indptr"].array();
  const std::vector<Range> data_gaps = data->rows_without_files();
  const std::vector<Range> index_gaps = indices->rows_without_files();
  const std::vector<Range> offset_gaps = indptr->rows_without_files();
  std::vector<std::string> doubts;
  if (!data_gaps.empty()) doubts.push_back(doubt(*data, data_gaps));
  if (index_gaps.empty() && offset_gaps.empty()) return doubts;

  const std::vector<int64_t> offsets = read_integers(*indptr_of(group, axes));
  const int64_t values = column_of(data)->rows();
  bool doubtful = false;
  for (const Range& gap : offset_gaps) {
    doubtful |= offsets_are_doubtful(*indptr, gap, values, offsets, axes.inner);
  }
  if (doubtful) doubts.push_back(doubt(*indptr, offset_gaps));
  // Offsets that are out of order are refused when they are first used.
  if (index_gaps.empty() || !std::ranges::is_sorted(offsets) || offsets[0] < 0) return doubts;
  for (const Range& gap : index_gaps) {
    require_single_entries(*indices, gap, offsets, axes.by_column ? "column" : "row");
  }
  if (axes.inner > 1) doubts.push_back(doubt(*indices, index_gaps));
  return doubts;
}

}  // namespace batchmill::cells
