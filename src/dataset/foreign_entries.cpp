#include "dataset/foreign_entries.h"

#include <algorithm>

#include "core/derived_column.h"
#include "dataset/adapted_columns.h"
#include "dataset/base_columns.h"

namespace batchmill {
namespace {

// Values and indices are decoded apart, so the rows are staged to see both.
class ZeroedColumn final : public DerivedColumn {
 public:
  ZeroedColumn(Field field, ColumnPtr whole, IndexMap map)
      : DerivedColumn(std::move(field), {std::move(whole)}), map_(std::move(map)) {}

  void lengths(std::span<const int64_t> rows, int64_t* out) const override {
    inputs()[0]->lengths(rows, out);
  }

 private:
  void compute(std::span<const Rows> staged, int64_t first, const Run& run,
               const Target& target) const override {
    const Rows& in = staged[0];
    const int64_t from = in.offsets()[first];
    const int64_t count = in.offsets()[first + run.count] - from;
    const int64_t to = target.rows.offsets()[run.slot];
    const int64_t bytes = in.stride();
    std::byte* const values = in.at(first);
    visit_indices(in, [&]<class In>(const In* stored) {
      visit_indices(target.rows, [&]<class Out>(Out* out) {
        for (int64_t i = 0; i < count; ++i) {
          std::int32_t index = stored[from + i] == kIgnored<In> ? -1 : (*map_)[stored[from + i]];
          if (index < 0) std::fill_n(values + i * bytes, bytes, std::byte{0});
          if (index >= 0 && target.renumbering) index = (*target.renumbering)[index];
          out[to + i] = static_cast<Out>(index);
        }
      });
    });
    if (count > 0) target.for_elements().put(to, values, in.dtype, count);
  }

  IndexMap map_;
};

class WithoutForeign final : public ForwardingColumn {
 public:
  WithoutForeign(const ColumnPtr& kept, ColumnPtr whole, IndexMap map, Foreign kind)
      : ForwardingColumn(kept->field(), kept),
        zeroed_(kept->field(), std::move(whole), std::move(map)),
        kind_(kind) {}

  Layout layout() const override {
    Layout layout = base().layout();
    layout.foreign.other_features |= kind_.other_features;
    layout.foreign.outside_view |= kind_.outside_view;
    return layout;
  }

  void read(std::span<const Run> runs, const Target& target, ReadJob& job) const override {
    if (target.zeroed.overlaps(kind_)) return zeroed_.read(runs, target, job);
    base().read(runs, target, job);
  }

  Identity identity() const override {
    return Identity::of("foreign", base(), kind_.other_features, kind_.outside_view);
  }

 private:
  ZeroedColumn zeroed_;
  Foreign kind_;
};

class ZeroingForeign final : public ForwardingColumn {
 public:
  ZeroingForeign(const ColumnPtr& matrix, Foreign kinds)
      : ForwardingColumn(matrix->field(), matrix), kinds_(kinds) {}

  Layout layout() const override {
    Layout layout = base().layout();
    layout.staging_bytes += mean_row_bytes(base());
    return layout;
  }

  void read(std::span<const Run> runs, const Target& target, ReadJob& job) const override {
    Target own = target;
    own.zeroed.other_features |= kinds_.other_features;
    own.zeroed.outside_view |= kinds_.outside_view;
    base().read(runs, own, job);
  }

  Identity identity() const override {
    return Identity::of("zeroing", base(), kinds_.other_features, kinds_.outside_view);
  }

 private:
  Foreign kinds_;
};

}  // namespace

ColumnPtr without_foreign(const ColumnPtr& matrix, IndexMap map, Names names, Foreign kind) {
  const ColumnPtr kept = with_columns(matrix, map, std::move(names));
  return std::make_shared<WithoutForeign>(kept, as_sparse(matrix), std::move(map), kind);
}

ColumnPtr zeroing_foreign(ColumnPtr matrix, Foreign kinds) {
  if (!matrix->layout().foreign.overlaps(kinds)) return matrix;
  return std::make_shared<ZeroingForeign>(matrix, kinds);
}

}  // namespace batchmill
