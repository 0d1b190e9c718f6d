#include "plan/token_pieces.h"

#include <algorithm>

namespace batchmill {
namespace {

// Above the row number and the mark of its pass, an item has 0 for the whole row, or k + 1 for
// piece k.
constexpr int kRowBits = 40;

int64_t piece_of(int64_t item) { return (item >> kRowBits) - 1; }
int64_t item_of(int64_t row, int64_t piece) { return row | (piece + 1) << kRowBits; }

}  // namespace

TokenPieces::TokenPieces(const RowSequence& sequence, int64_t begin, int64_t end,
                         const TokenRule& rule, const Column& column)
    : longest_(rule.longest()), truncates_(rule.options.overlong == Overlong::Truncate) {
  std::vector<int64_t> given;
  given.reserve(end - begin);
  sequence.append(begin, end, given);
  std::vector<int64_t> whole(given.size());
  items_.resize(given.size());
  std::ranges::transform(given, items_.begin(), row_of_item);
  axis_lengths(column, items_, whole.data());
  items_.clear();
  lengths_.reserve(given.size());
  places_.reserve(given.size());

  for (int64_t place = 0; place < std::ssize(given); ++place) {
    const auto add = [&](int64_t item) {
      const int64_t start = std::max<int64_t>(0, piece_of(item)) * longest_;
      items_.push_back(item);
      lengths_.push_back(std::min(longest_, whole[place] - start));
      places_.push_back(place);
    };
    const int64_t item = given[place];
    if (whole[place] <= longest_ || piece_of(item) >= 0) {
      add(item);
    } else if (truncates_ || rule.options.overlong == Overlong::Split) {
      const int64_t pieces = truncates_ ? 1 : ceil_div(whole[place], longest_);
      for (int64_t piece = 0; piece < pieces; ++piece) add(item_of(item, piece));
    } else {
      dropped_.push_back(item);
    }
  }
}

bool TokenPieces::starts_row(int64_t index) const { return piece_of(items_[index]) <= 0; }

PlannedBatch TokenPieces::batch(std::span<const int64_t> pieces) const {
  PlannedBatch batch;
  batch.rows.reserve(pieces.size());
  int64_t partial = 0;
  for (const int64_t index : pieces) {
    batch.rows.push_back(row_of_item(items_[index]));
    partial += piece_of(items_[index]) >= 0 ? 1 : 0;
  }
  if (partial == 0) return batch;
  if (truncates_) batch.truncated = partial;
  for (const int64_t index : pieces) {
    batch.parts.push_back(
        {std::max<int64_t>(0, piece_of(items_[index])) * longest_, lengths_[index]});
  }
  return batch;
}

}  // namespace batchmill
