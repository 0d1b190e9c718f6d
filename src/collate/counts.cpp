// NormalizeTotal and Log1p, which work on a sparse field's stored values alone.

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <unordered_set>

#include "batchmill/cells.h"
#include "collate/own_transform.h"
#include "collate/pipeline.h"
#include "core/cloned.h"
#include "core/dtype.h"
#include "dataset/foreign_entries.h"

namespace batchmill {
namespace {

// One row of a step's result. `indices` is null unless it is sparse.
template <class T, class Index>
struct Entries {
  T* values;
  Index* indices;
  int64_t count;

  // Whether a selected value passes `test`. Hardly any row has one, and the first loop vectorises.
  template <class Test>
  bool has(const Test& test) const {
    int any = 0;
    for (int64_t i = 0; i < count; ++i) any |= static_cast<int>(test(values[i]));
    for (int64_t i = 0; any != 0 && i < count; ++i) {
      if (test(values[i]) && (!indices || indices[i] != kIgnored<Index>)) return true;
    }
    return false;
  }
};

// Several partial sums, in a fixed order, keep the additions from waiting for each other.
template <class Term>
double sum_of(int64_t count, const Term& term) {
  std::array<double, 4> sums{};
  int64_t i = 0;
  for (; i + 4 <= count; i += 4) {
    for (int lane = 0; lane < 4; ++lane) sums[lane] += term(i + lane);
  }
  for (; i < count; ++i) sums[0] += term(i);
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

struct Scaling {
  double total;
  TotalOver over;
  LateWarningPtr negative;

  template <class T, class Index>
  void operator()(Entries<T, Index> row) const {
    if (row.has([](T x) { return x < 0; })) negative->raise();
    // The genes that a join dropped are still here, as ignored entries.
    const auto stored = [&](int64_t i) { return row.values[i]; };
    const auto selected = [&](int64_t i) {
      return std::array{row.values[i], T{}}[row.indices[i] == kIgnored<Index> ? 1 : 0];
    };
    Index any_ignored = 0;
    if (row.indices && over == TotalOver::Selected) {
      for (int64_t i = 0; i < row.count; ++i) any_ignored |= row.indices[i] == kIgnored<Index>;
    }
    const double sum = any_ignored != 0 ? sum_of(row.count, selected) : sum_of(row.count, stored);
    if (sum == 0) return;
    const auto multiply = [&](auto factor) {
      for (T& value : std::span(row.values, row.count)) value = static_cast<T>(value * factor);
    };
    // Floats multiply faster, but cannot hold every factor.
    const double factor = total / sum;
    if (std::abs(factor) > 0x1p-100 && std::abs(factor) < 0x1p100) {
      multiply(static_cast<T>(factor));
    } else {
      multiply(factor);
    }
  }
};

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
void merge_repeats(Entries<T, Index> row) {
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
  void operator()(Entries<T, Index> row) const {
    if (row.indices && has_repeats(row.indices, row.count, columns)) merge_repeats(row);
    if (row.has([](T x) { return x <= -1; })) undefined->raise();
    if constexpr (std::is_same_v<T, float>) {
      log1p_of_floats(row.values, row.count);
    } else {
      for (T& x : std::span(row.values, row.count)) x = std::log1p(x);
    }
  }
};

// Converts a row to floats, unless it is in place already, and lets `Change` work on it there.
template <class Change>
class FloatStep final : public Step {
 public:
  FloatStep(const Field& from, DType to, Change change)
      : from_(from.dtype), to_(to), items_(width_of(from)), change_(std::move(change)) {}

  bool apply(const Row& row, std::byte* out) const override {
    const int64_t count = row.length * items_;
    if (row.values != out) convert(row.values, from_, out, to_, count);
    const auto change = [&]<class Index>(Index* indices) {
      if (to_ == DType::Float64)
        return change_(Entries<double, Index>{reinterpret_cast<double*>(out), indices, count});
      change_(Entries<float, Index>{reinterpret_cast<float*>(out), indices, count});
    };
    std::visit(change, row.indices);
    return true;
  }

 private:
  DType from_;
  DType to_;
  int64_t items_;
  Change change_;
};

template <class Change>
Link float_link(const Transform& transform, const Field& field, Fusion fusion, Change change) {
  if (field.kind == Kind::String || field.categories || is_complex(field.dtype)) {
    fail<TypeError>("{}: expected real numbers, but the field is {}", transform.describe(),
                    type_text(field));
  }
  Link link{.result = field, .fusion = fusion};
  if (field.dtype != DType::Float64) link.result.dtype = DType::Float32;
  link.step = std::make_shared<FloatStep<Change>>(field, link.result.dtype, std::move(change));
  return link;
}

// Whether some but not all of the columns are among `names`.
bool has_some_of(const Names& columns, const std::vector<std::string>& names) {
  if (!columns) return false;
  const std::unordered_set<std::string_view> known(names.begin(), names.end());
  const auto count =
      std::ranges::count_if(*columns, [&](const std::string& one) { return known.contains(one); });
  return count > 0 && count < std::ssize(*columns);
}

class NormalizeTotal final : public OwnTransform {
 public:
  NormalizeTotal(std::string field, double total, TotalOver over)
      : OwnTransform(std::move(field)), total_(total), over_(over) {}

  Call call() const override {
    Call call{"NormalizeTotal", {{"", total_}}};
    if (over_ == TotalOver::All) call.add("over", "all");
    if (over_ == TotalOver::Modality) call.add("over", "modality");
    return call;
  }

  void attach(FieldPipeline& pipeline) const override {
    const LateWarningPtr negative = pipeline.add_warning(fmt::format(
        "{}: the field has negative values, so a row's sum is no total of counts. It is probably "
        "scaled already: leave the transform out, or load the counts from raw/X or a layer",
        describe()));
    Link link =
        float_link(*this, pipeline.field, Fusion::WholeRow, Scaling{total_, over_, negative});
    if (pipeline.field.kind == Kind::Sparse) {
      check_features(pipeline);
      leave_out_foreign(pipeline);
    }
    if (link.result.shape.size() != 1) {
      fail<TypeError>("{}: expected a list of numbers in each row, but the field is {}", describe(),
                      type_text(pipeline.field));
    }
    link.adds_up = true;
    pipeline.add(std::move(link));
  }

 private:
  void check_features(FieldPipeline& pipeline) const {
    const Layout layout = pipeline.column->layout();
    const Names& others = layout.other_features;
    const bool is_selected = over_ == TotalOver::Selected;
    // The warning waits for a batch, since a loader attaches its transforms more than once.
    const auto complain = [&](std::string_view text) {
      pipeline.add_warning(fmt::format("{}: {}", describe(), text))->raise();
    };
    if (others && (!is_selected || has_some_of(pipeline.field.columns, *others))) {
      complain(fmt::format(
          "the total mixes genes with other features, such as antibodies. Open the file with "
          "modality=\"Gene Expression\"{}",
          over_ == TotalOver::All ? ", and pass over=\"modality\"" : ""));
    } else if (over_ == TotalOver::All && layout.foreign.other_features) {
      complain(
          "the total includes the features of other types or genomes than the chosen one, such as "
          "antibodies. Pass over=\"modality\" to leave them out");
    }
  }

  void leave_out_foreign(FieldPipeline& pipeline) const {
    if (over_ == TotalOver::Selected) return;
    pipeline.column = zeroing_foreign(
        pipeline.column, {.other_features = over_ == TotalOver::Modality, .outside_view = true});
  }

  double total_;
  TotalOver over_;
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

TransformPtr normalize_total(std::string field, double total, TotalOver over) {
  if (!std::isfinite(total) || total <= 0) {
    fail<ValueError>("NormalizeTotal: expected a positive, finite total, found {}", total);
  }
  return std::make_shared<NormalizeTotal>(std::move(field), total, over);
}

TransformPtr log_one_plus(std::string field) { return std::make_shared<Log1p>(std::move(field)); }

}  // namespace batchmill
