#include <array>
#include <vector>

#include "core/cloned.h"
#include "statistics/tally.h"

namespace batchmill::stats {
namespace {

// Each column has `seen` values so far. The figures lie in separate arrays, so that it vectorises.
BATCHMILL_CLONED void add_piece(const double* __restrict values, int64_t count, double seen,
                                int64_t* __restrict nonzero, double* __restrict sum,
                                double* __restrict squares, double* __restrict min,
                                double* __restrict max) {
  for (int64_t i = 0; i < count; ++i) {
    nonzero[i] += values[i] != 0 ? 1 : 0;
    squares[i] += added_squares(seen, sum[i], values[i]);
    sum[i] += values[i];
    min[i] = least(min[i], values[i]);
    max[i] = greatest(max[i], values[i]);
  }
}

class DenseTally final : public Tally {
 public:
  DenseTally(const Field& field, const Grouping& groups, Adjustment change)
      : width_(width_of(field)),
        is_float32_(field.dtype == DType::Float32),
        groups_(groups),
        change_(change),
        counts_(groups.count()),
        nonzero_(groups.count() * width_),
        sum_(nonzero_.size()),
        squares_(nonzero_.size()),
        min_(nonzero_.size(), kInfinity),
        max_(nonzero_.size(), -kInfinity) {}

  void add(const Stretch& stretch, Executor& executor) override {
    const Elements elements(stretch);
    std::vector<Place> places(stretch.rows);
    for (int64_t row = 0; row < stretch.rows; ++row) {
      const int64_t group = groups_.of(stretch.first_row + row);
      if (group < 0) continue;
      places[row] = {group, counts_[group], {elements.begin(row), elements.begin(row + 1)}};
      counts_[group] += places[row].elements.end - places[row].elements.begin;
    }
    executor.share(width_, kPieceItems, [&](const Ranges& ranges) {
      for (Range columns = ranges(); columns.begin < columns.end; columns = ranges()) {
        for (const Place& place : places) add_row(elements, place, columns);
      }
    });
  }

  Moments at(int64_t group, int64_t column) const override {
    const int64_t i = group * width_ + column;
    return {counts_[group], nonzero_[i], sum_[i], squares_[i], min_[i], max_[i]};
  }

 private:
  // A row, and the elements that its group had before it.
  struct Place {
    int64_t group = 0;
    int64_t seen = 0;
    Range elements;
  };

  void add_row(const Elements& elements, Place place, Range columns) {
    std::array<double, kPieceItems> room;
    const std::span piece(room.data(), columns.end - columns.begin);
    const int64_t i = place.group * width_ + columns.begin;
    for (int64_t element = place.elements.begin; element < place.elements.end; ++element) {
      elements.read(element * width_ + columns.begin, piece);
      adjust(piece, i);
      add_piece(piece.data(), std::ssize(piece), static_cast<double>(place.seen++), &nonzero_[i],
                &sum_[i], &squares_[i], &min_[i], &max_[i]);
    }
  }

  void adjust(std::span<double> piece, int64_t first) const {
    for (size_t i = 0; change_.undoes_log1p && i < piece.size(); ++i) {
      piece[i] = is_float32_ ? std::expm1(static_cast<float>(piece[i])) : std::expm1(piece[i]);
    }
    for (size_t i = 0; !change_.ceilings.empty() && i < piece.size(); ++i) {
      piece[i] = std::min(piece[i], change_.ceilings[first + i]);
    }
  }

  int64_t width_;
  bool is_float32_;
  const Grouping& groups_;
  Adjustment change_;
  std::vector<int64_t> counts_;
  std::vector<int64_t> nonzero_;
  std::vector<double> sum_;
  std::vector<double> squares_;
  std::vector<double> min_;
  std::vector<double> max_;
};

}  // namespace

std::unique_ptr<Tally> dense_tally(const Field& field, const Grouping& groups, Adjustment change) {
  return std::make_unique<DenseTally>(field, groups, change);
}

}  // namespace batchmill::stats
