#include <algorithm>
#include <array>
#include <cmath>
#include <unordered_set>

#include "batchmill/cells.h"
#include "collate/float_step.h"
#include "collate/own_transform.h"
#include "dataset/foreign_entries.h"

namespace batchmill {
namespace {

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
  void operator()(FloatRow<T, Index> row) const {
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

}  // namespace

TransformPtr normalize_total(std::string field, double total, TotalOver over) {
  if (!std::isfinite(total) || total <= 0) {
    fail<ValueError>("NormalizeTotal: expected a positive, finite total, found {}", total);
  }
  return std::make_shared<NormalizeTotal>(std::move(field), total, over);
}

}  // namespace batchmill
