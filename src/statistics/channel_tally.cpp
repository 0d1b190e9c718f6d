#include <vector>

#include "statistics/tally.h"

namespace batchmill::stats {
namespace {

// Of every `step`-th value. They are in the cache, so a second look costs little.
Moments moments_of(std::span<const double> values, size_t step) {
  Moments moments;
  for (size_t i = 0; i < values.size(); i += step) {
    ++moments.count;
    moments.nonzero += values[i] != 0 ? 1 : 0;
    moments.sum += values[i];
    moments.min = least(moments.min, values[i]);
    moments.max = greatest(moments.max, values[i]);
  }
  const double mean = moments.mean();
  for (size_t i = 0; i < values.size(); i += step) {
    moments.squares += (values[i] - mean) * (values[i] - mean);
  }
  return moments;
}

// There are too few channels to share out. So threads take whole rows, whose moments are then
// merged in the order of the rows.
class ChannelTally final : public Tally {
 public:
  ChannelTally(const Field& field, const Grouping& groups, int64_t channels, int64_t run)
      : width_(width_of(field)),
        channels_(channels),
        run_(run),
        groups_(groups),
        moments_(groups.count() * channels) {}

  void add(const Stretch& stretch, Executor& executor) override {
    if (width_ == 0) return;
    const Elements elements(stretch);
    const int64_t at_once = std::max<int64_t>(1, kMiB / (kTallyBytes * channels_));
    for (int64_t first = 0; first < stretch.rows; first += at_once) {
      const int64_t rows = std::min(at_once, stretch.rows - first);
      std::vector<Moments> of_rows(rows * channels_);
      executor.share(rows, ceil_div(rows, 64), [&](const Ranges& ranges) {
        std::vector<double> room(channels_ * ceil_div(4 * kPieceItems, channels_));
        for_each_in(ranges, [&](int64_t i) {
          const Range items{elements.begin(first + i) * width_,
                            elements.begin(first + i + 1) * width_};
          add_row(elements, items, room, &of_rows[i * channels_]);
        });
      });
      for (int64_t i = 0; i < rows; ++i) {
        const int64_t group = groups_.of(stretch.first_row + first + i);
        for (int64_t channel = 0; group >= 0 && channel < channels_; ++channel) {
          moments_[group * channels_ + channel].merge(of_rows[i * channels_ + channel]);
        }
      }
    }
  }

  Moments at(int64_t group, int64_t column) const override {
    return moments_[group * channels_ + column];
  }

 private:
  void add_row(const Elements& elements, Range items, std::span<double> room, Moments* out) const {
    for (int64_t at = items.begin; at < items.end;) {
      const int64_t left = run_ == 1 ? items.end - at : run_ - at % run_;
      const std::span<double> piece = room.first(std::min(left, std::ssize(room)));
      elements.read(at, piece);
      if (run_ > 1) out[at / run_ % channels_].merge(moments_of(piece, 1));
      for (int64_t channel = 0; run_ == 1 && channel < channels_; ++channel) {
        out[channel].merge(moments_of(piece.subspan(channel), channels_));
      }
      at += std::ssize(piece);
    }
  }

  int64_t width_;
  int64_t channels_;
  int64_t run_;
  const Grouping& groups_;
  std::vector<Moments> moments_;
};

}  // namespace

std::unique_ptr<Tally> channel_tally(const Field& field, const Grouping& groups, int64_t channels,
                                     int64_t run) {
  return std::make_unique<ChannelTally>(field, groups, channels, run);
}

}  // namespace batchmill::stats
