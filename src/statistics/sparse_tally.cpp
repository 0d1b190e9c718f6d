#include <algorithm>
#include <cmath>
#include <vector>

#include "statistics/tally.h"

namespace batchmill::stats {
namespace {

// One thread adds up what about this many decode. More stripes than that only cost time.
constexpr int64_t kThreadsPerStripe = 3;

// The sums are too many for the first-level cache, so they are fetched this many entries ahead.
constexpr int64_t kEntriesAhead = 16;

// Of a column's values but for its zeros, which are known from the number of rows.
template <class T>
struct alignas(sizeof(T) == 4 ? 32 : 8) Sums {
  double count = 0;
  double sum = 0;
  double squares = 0;
  T min = std::numeric_limits<T>::infinity();
  T max = -std::numeric_limits<T>::infinity();

  void add(T value) {
    if (!std::islessgreater(value, T{0})) [[unlikely]] {
      if (value == 0) return;
      min = max = value;
    }
    squares += added_squares(count, sum, value);
    count += 1;
    sum += value;
    min = std::min(min, value);
    max = std::max(max, value);
  }
};

// `change(value, place)` gives the value that counts. Its type is the one that is kept.
template <class T, class Change>
class SparseTally final : public Tally {
 public:
  SparseTally(int64_t columns, const Grouping& groups, Change change)
      : columns_(columns), groups_(groups), change_(change), sums_(groups.count() * columns) {}

  void add(const Stretch& stretch, Executor& executor) override {
    const Csr& csr = std::get<Csr>(stretch.value);
    std::vector<int64_t> groups(stretch.rows);
    for (int64_t i = 0; i < stretch.rows; ++i) groups[i] = groups_.of(stretch.first_row + i);
    // A stripe costs a search in each row, which short rows would not repay.
    const int64_t stripes = std::clamp<int64_t>(csr.data.size() / stretch.rows / 128, 1,
                                                ceil_div(stretch.threads, kThreadsPerStripe));
    executor.share(stripes, 1, [&](const Ranges& ranges) {
      for_each_in(ranges, [&](int64_t stripe) {
        const Range columns{share(columns_, stripe, stripes), share(columns_, stripe + 1, stripes)};
        if (csr.indices.dtype == DType::Int32) return add<std::int32_t>(csr, groups, columns);
        add<int64_t>(csr, groups, columns);
      });
    });
  }

  Moments at(int64_t group, int64_t column) const override {
    const auto& sums = sums_[group * columns_ + column];
    const auto count = static_cast<int64_t>(sums.count);
    Moments moments{count, count, sums.sum, sums.squares, sums.min, sums.max};
    moments.merge({.count = groups_.rows_in(group) - count, .min = 0, .max = 0});
    return moments;
  }

 private:
  template <class Index>
  void add(const Csr& csr, std::span<const int64_t> groups, Range columns) {
    const T* const values = csr.data.values<T>().data();
    const Index* const indices = csr.indices.values<Index>().data();
    const Index* const indptr = csr.indptr.values<Index>().data();
    for (size_t row = 0; row < groups.size(); ++row) {
      if (groups[row] < 0) continue;
      const int64_t first = groups[row] * columns_;
      auto* const sums = sums_.data() + first;
      const Index* index = indices + indptr[row];
      const Index* end = indices + indptr[row + 1];
      if (columns.begin > 0) index = std::lower_bound(index, end, columns.begin);
      if (columns.end < columns_) end = std::lower_bound(index, end, columns.end);
      for (; index != end; ++index) {
        if (end - index > kEntriesAhead) __builtin_prefetch(sums + index[kEntriesAhead]);
        sums[*index].add(change_(values[index - indices], first + *index));
      }
    }
  }

  int64_t columns_;
  const Grouping& groups_;
  Change change_;
  std::vector<Sums<std::invoke_result_t<Change, T, int64_t>>> sums_;
};

template <class T>
std::unique_ptr<Tally> make(int64_t columns, const Grouping& groups, Adjustment change) {
  const auto with = [&]<class Change>(Change own) -> std::unique_ptr<Tally> {
    return std::make_unique<SparseTally<T, Change>>(columns, groups, own);
  };
  if (change.undoes_log1p) return with([](T value, int64_t) { return std::expm1(value); });
  if (change.ceilings.empty()) return with([](T value, int64_t) { return value; });
  return with([ceilings = change.ceilings.data()](T value, int64_t place) {
    return std::min<double>(value, ceilings[place]);
  });
}

}  // namespace

std::unique_ptr<Tally> sparse_tally(const Field& field, const Grouping& groups, Adjustment change) {
  return (field.dtype == DType::Float32 ? make<float> : make<double>)(field.shape[0], groups,
                                                                      change);
}

}  // namespace batchmill::stats
