#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "batchmill/cells.h"
#include "collate/float_step.h"
#include "collate/own_transform.h"
#include "core/cloned.h"

namespace batchmill {
namespace {

// For finite x > -1, to within two units in the last place. Unlike the C library's it vectorises,
// and gives the same bits everywhere.
BATCHMILL_INLINED float plain_log1p(float x) {
  constexpr std::int32_t kRootHalfBits = 0x3f3504f3;
  constexpr int kMantissaBits = 23;
  constexpr float kLn2High = 0.693359375F;
  constexpr float kLn2Low = -2.12194440e-4F;
  // Write 1 + x as 2^k (1 + f), with 1 + f within a factor of sqrt(2) of 1.
  const float rounded = 1 + x;
  const auto bits = std::bit_cast<std::int32_t>(rounded);
  const std::int32_t k = (bits - kRootHalfBits) >> kMantissaBits;
  const float f = std::bit_cast<float>(bits - (k << kMantissaBits)) - 1;
  // log(1 + f) = 2 atanh(s) = 2s + 2s^3/3 + ..., and 2s = f - s f.
  const float s = f / (2 + f);
  const float z = s * s;
  const float tail = z * (2.0F / 3 + z * (2.0F / 5 + z * (2.0F / 7 + z * (2.0F / 9))));
  const float lost_in_rounding = (x - (rounded - 1)) / rounded;
  const auto power = static_cast<float>(k);
  return power * kLn2High + (f - (s * (f - tail) - (lost_in_rounding + power * kLn2Low)));
}

BATCHMILL_CLONED void log1p_of_floats(float* values, int64_t count) {
  const auto is_plain = [](float x) {
    return static_cast<int>(x > -1) & static_cast<int>(x <= std::numeric_limits<float>::max());
  };
  int all_plain = 1;
  for (int64_t i = 0; i < count; ++i) all_plain &= is_plain(values[i]);
  if (all_plain != 0) {
    for (int64_t i = 0; i < count; ++i) values[i] = plain_log1p(values[i]);
    return;
  }
  // No span here: Clang 16 does not emit a template that only a cloned function uses.
  for (int64_t i = 0; i < count; ++i) {
    values[i] = is_plain(values[i]) != 0 ? plain_log1p(values[i]) : std::log1p(values[i]);
  }
}

template <class Index>
bool has_repeats(const Index* indices, int64_t count, int64_t width) {
  Index unordered = 0;
  for (int64_t i = 1; i < count; ++i) unordered |= indices[i] <= indices[i - 1];
  if (unordered == 0) return false;
  // Marks take a byte a column on each thread, whatever the rows hold.
  if (width > kMiB) {
    std::vector<Index> sorted(indices, indices + count);
    std::erase(sorted, kIgnored<Index>);
    std::ranges::sort(sorted);
    return std::ranges::adjacent_find(sorted) != sorted.end();
  }
  // Each row marks its columns with a new number, so the marks are seldom cleared.
  thread_local std::vector<std::uint8_t> all_marks;
  thread_local std::uint8_t last_mark = 0;
  if (std::ssize(all_marks) <= width || ++last_mark == 0) {
    all_marks.assign(width + 1, 0);
    last_mark = 1;
  }
  std::uint8_t* const marks = all_marks.data();
  const std::uint8_t mark = last_mark;
  bool repeats = false;
  for (int64_t i = 0; i < count; ++i) {
    const int64_t column = std::min<int64_t>(indices[i], width);
    repeats |= static_cast<bool>(static_cast<int>(marks[column] == mark) & (column != width));
    marks[column] = mark;
  }
  return repeats;
}

// A column that a row repeats stands for the sum of its entries, and the logarithm of a sum is not
// the sum of the logarithms.
template <class T, class Index>
void merge_repeats(FloatRow<T, Index> row) {
  std::vector<int64_t> order;
  for (int64_t i = 0; i < row.count; ++i) {
    if (row.indices[i] != kIgnored<Index>) order.push_back(i);
  }
  std::ranges::stable_sort(order, {}, [&](int64_t i) { return row.indices[i]; });
  int64_t kept = order[0];
  for (const int64_t i : std::span(order).subspan(1)) {
    if (row.indices[i] != row.indices[kept]) {
      kept = i;
      continue;
    }
    row.values[kept] += std::exchange(row.values[i], T{});
    row.indices[i] = kIgnored<Index>;
  }
}

struct Logarithm {
  int64_t columns;
  LateWarningPtr undefined;

  template <class T, class Index>
  void operator()(FloatRow<T, Index> row) const {
    if (row.indices && has_repeats(row.indices, row.count, columns)) merge_repeats(row);
    if (row.has([](T x) { return x <= -1; })) undefined->raise();
    if constexpr (std::is_same_v<T, float>) {
      log1p_of_floats(row.values, row.count);
    } else {
      for (T& x : std::span(row.values, row.count)) x = std::log1p(x);
    }
  }
};

class Log1p final : public OwnTransform {
 public:
  using OwnTransform::OwnTransform;

  Call call() const override { return {"Log1p", {}}; }

  void attach(FieldPipeline& pipeline) const override {
    const Field& field = pipeline.field;
    const LateWarningPtr undefined = pipeline.add_warning(fmt::format(
        "{}: the field has values of -1 or less, which give NaN or -inf. It is probably scaled "
        "already: leave the transform out, or load the counts from raw/X or a layer",
        describe()));
    const Logarithm logarithm{field.kind == Kind::Sparse ? field.shape[0] : 0, undefined};
    pipeline.add(float_link(*this, field, Fusion::InPlace, logarithm));
  }
};

}  // namespace

TransformPtr log_one_plus(std::string field) { return std::make_shared<Log1p>(std::move(field)); }

}  // namespace batchmill
