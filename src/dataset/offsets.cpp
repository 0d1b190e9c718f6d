#include "dataset/offsets.h"

#include <algorithm>
#include <cmath>

namespace batchmill {

Offsets::Offsets(int64_t rows, int64_t elements, std::string origin,
                 std::function<std::vector<int64_t>()> load, std::function<Identity()> identify)
    : rows_(rows),
      elements_(elements),
      origin_(std::move(origin)),
      load_(std::move(load)),
      identify_(std::move(identify)) {
  if (rows < 0) fail<FormatError>("{} is empty; expected one more offset than rows", origin_);
}

OffsetsPtr Offsets::from_column(const ColumnPtr& offsets, int64_t elements) {
  return std::make_shared<Offsets>(
      offsets->rows() - 1, elements, offsets->origin(),
      [offsets] { return read_integers(*offsets); },
      [offsets] { return Identity::of("offsets", offsets); });
}

const std::vector<int64_t>& Offsets::get() const {
  return offsets_.get([&] { return load(); });
}

std::vector<int64_t> Offsets::load() const {
  std::vector<int64_t> offsets = load_();
  if (offsets[0] < 0) fail<FormatError>("{} starts at {}", origin_, offsets[0]);
  if (const auto at = std::ranges::adjacent_find(offsets, std::greater{}); at != offsets.end()) {
    fail<FormatError>("{} decreases at row {} ({}, then {}){}", origin_, at - offsets.begin(),
                      at[0], at[1],
                      at[0] > kGiB && at[1] < kGiB
                          ? "; the file was probably written with 32-bit offsets that overflowed"
                          : "");
  }
  if (const auto at = std::ranges::upper_bound(offsets, elements_); at != offsets.end()) {
    fail<FormatError>("{} reaches {} at row {}, but only {} values are stored", origin_, *at,
                      std::max<int64_t>(0, at - offsets.begin() - 1), elements_);
  }
  return offsets;
}

void Offsets::lengths(std::span<const int64_t> rows, int64_t* out) const {
  const int64_t* offsets = get().data();
  for (const int64_t row : rows) *out++ = offsets[row + 1] - offsets[row];
}

std::vector<Run> Offsets::element_runs(std::span<const Run> runs, const Rows& target) const {
  const int64_t* offsets = get().data();
  std::vector<Run> elements;
  for (const Run& run : runs) {
    const int64_t count = offsets[run.row + run.count] - offsets[run.row];
    if (count > 0) elements.push_back({offsets[run.row], count, target.offsets()[run.slot]});
  }
  return elements;
}

double Offsets::mean_length() const {
  return static_cast<double>(std::max<int64_t>(1, elements_)) /
         static_cast<double>(std::max<int64_t>(1, rows_));
}

Layout Offsets::layout(const Column& elements) const {
  Layout layout = elements.layout();
  layout.straddles = layout.chunk_rows > 1;
  layout.chunk_rows = layout.straddles ? std::max(1.0, layout.chunk_rows / mean_length()) : 1;
  layout.staging_bytes *= mean_length();
  return layout;
}

Blocks Offsets::blocks(const Column& elements, int64_t block_rows, int64_t chunk) const {
  if (elements.layout().chunk_rows <= 1) return Blocks::regular(rows_, 1, block_rows);
  const std::vector<int64_t>& offsets = get();
  const double wanted = std::min(static_cast<double>(block_rows) * mean_length(), 1e18);
  const int64_t block = std::max<int64_t>(1, std::llround(wanted));
  const Blocks flat = chunk > 0 ? Blocks::regular(elements_, chunk, block) : elements.blocks(block);
  Blocks blocks;
  // A row belongs to the block in which it starts.
  for (const int64_t end : flat.ends) {
    const int64_t row = std::ranges::lower_bound(offsets, end) - offsets.begin();
    if (row > blocks.rows() && row < rows_) blocks.ends.push_back(row);
  }
  if (rows_ > 0) blocks.ends.push_back(rows_);
  return blocks;
}

}  // namespace batchmill
