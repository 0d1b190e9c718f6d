#include "engine/read_ahead.h"

#include <algorithm>

namespace batchmill {

std::vector<Run> ReadAhead::give(size_t column, std::span<const Run> runs,
                                 const Rows& target) const {
  if (column >= columns_.size() || columns_[column].count == 0) return {runs.begin(), runs.end()};
  const Rows& held = columns_[column];
  std::vector<Run> left;
  for (Run run : runs) {
    const int64_t end = run.row + run.count;
    for (auto at = std::ranges::lower_bound(rows_, run.row); at != rows_.end() && *at < end; ++at) {
      const int64_t before = *at - run.row;
      if (before > 0) left.push_back({run.row, before, run.slot});
      std::copy_n(held.at(at - rows_.begin()), held.stride(), target.at(run.slot + before));
      run = {*at + 1, end - *at - 1, run.slot + before + 1};
    }
    if (run.count > 0) left.push_back(run);
  }
  return left;
}

void ReadAhead::start(std::vector<int64_t> rows, int64_t bytes) {
  clear();
  rows_ = std::move(rows);
  runs_ = runs_of(rows_);
  if (!rows_.empty()) arena_.reset(bytes, bytes);
}

void ReadAhead::request(size_t index, const Column& column, ReadJob& job) {
  if (rows_.empty()) return;
  columns_.resize(std::max(columns_.size(), index + 1));
  columns_[index] = allocate_rows(column, runs_, arena_);
  column.read(runs_, {columns_[index]}, job);
}

void ReadAhead::clear() {
  rows_.clear();
  columns_.clear();
}

std::vector<int64_t> rows_sharing_chunks(const Blocks& chunks, std::span<const Run> runs,
                                         std::vector<int64_t> rows) {
  std::vector<bool> touched(chunks.count());
  for (const Run& run : runs) {
    std::fill(touched.begin() + chunks.block_at(run.row),
              touched.begin() + chunks.block_at(run.row + run.count - 1) + 1, true);
  }
  std::erase_if(rows, [&](int64_t row) { return !touched[chunks.block_at(row)]; });
  std::ranges::sort(rows);
  rows.erase(std::ranges::unique(rows).begin(), rows.end());
  return rows;
}

}  // namespace batchmill
