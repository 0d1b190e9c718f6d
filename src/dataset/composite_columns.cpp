#include "dataset/composite_columns.h"

#include <algorithm>
#include <numeric>

#include "core/cropping.h"
#include "core/dtype.h"
#include "dataset/base_columns.h"

namespace batchmill {
namespace {

int64_t row_in_slot(const std::vector<Run>& runs, int64_t slot) {
  const auto run = std::ranges::find_if(
      runs, [&](const Run& one) { return slot >= one.slot && slot < one.slot + one.count; });
  return run->row + slot - run->slot;
}

// Stores indices and returns whether all were below `width`. The loops have no exits, so that they
// vectorise.
template <class In, class Out>
bool store_indices(const std::byte* items, int64_t count, int64_t width, const std::int32_t* map,
                   Out* out) {
  using Unsigned = std::make_unsigned_t<In>;
  if (width == 0) return false;
  const auto last =
      static_cast<Unsigned>(std::min<uint64_t>(width - 1, std::numeric_limits<In>::max()));
  Unsigned past = 0;
  for (int64_t i = 0; i < count; ++i) {
    const auto index = load<Unsigned>(items, i);
    past |= index > last;
    out[i] = static_cast<Out>(index);
  }
  if (past != 0) return false;
  for (int64_t i = 0; map && i < count; ++i)
    out[i] = static_cast<Out>(map[load<Unsigned>(items, i)]);
  return true;
}

class SparseColumn final : public Column {
 public:
  SparseColumn(Field field, std::string origin, ColumnPtr data, ColumnPtr indices,
               OffsetsPtr offsets, int64_t block_unit)
      : Column(std::move(field), offsets->rows(), std::move(origin)),
        data_(std::move(data)),
        indices_(std::move(indices)),
        offsets_(std::move(offsets)),
        block_unit_(block_unit),
        overclaims_(is_implausible(indices_->rows(), 0) && indices_->layout().implausible) {}

  Layout layout() const override {
    Layout layout = offsets_->layout(coarser());
    layout.absorb(offsets_->layout(&coarser() == data_.get() ? *indices_ : *data_));
    layout.straddles &= block_unit_ == 0;
    return layout;
  }

  Blocks blocks(int64_t block_rows) const override {
    return offsets_->blocks(coarser(), block_rows, block_unit_);
  }

  void lengths(std::span<const int64_t> rows, int64_t* out) const override {
    offsets_->lengths(rows, out);
    // Every read starts here. Only its own rows count, since others may never have been written.
    if (overclaims_) require_plausible(*indices_, std::reduce(out, out + rows.size()));
  }

  void read(std::span<const Run> runs, const Target& target, ReadJob& job) const override {
    const std::vector<Run> elements = offsets_->element_runs(runs, target.rows);
    if (elements.empty()) return;
    data_->read(elements, target.for_elements(), job);
    const auto store = [this, target,
                        own = std::make_shared<const std::vector<Run>>(runs.begin(), runs.end())](
                           int64_t first, const std::byte* items, DType dtype, int64_t count) {
      const std::int32_t* map = target.renumbering ? target.renumbering->data() : nullptr;
      visit_integer(dtype, [&]<class In>(In) {
        visit_indices(target.rows, [&](auto* out) {
          if (store_indices<In>(items, count, field().shape[0], map, out + first)) return;
          refuse<In>(items, first, target.rows, *own);
        });
      });
    };
    indices_->read(elements, target.diverted_to(store), job);
  }

  Identity identity() const override {
    return Identity::of("sparse", data_, indices_, offsets_->identity());
  }

 private:
  const Column& coarser() const {
    return indices_->layout().chunk_rows > data_->layout().chunk_rows ? *indices_ : *data_;
  }

  template <class In>
  [[noreturn]] void refuse(const std::byte* items, int64_t first, const Rows& rows,
                           const std::vector<Run>& runs) const {
    const int64_t width = field().shape[0];
    int64_t i = 0;
    while (std::cmp_greater_equal(load<In>(items, i), 0) &&
           std::cmp_less(load<In>(items, i), width))
      ++i;
    const std::span offsets(rows.offsets(), rows.count + 1);
    const int64_t slot = std::ranges::upper_bound(offsets, first + i) - offsets.begin() - 1;
    fail<FormatError>("{} holds the index {} in row {}, but there are only {} columns",
                      indices_->origin(), load<In>(items, i), row_in_slot(runs, slot), width);
  }

  ColumnPtr data_;
  ColumnPtr indices_;
  OffsetsPtr offsets_;
  int64_t block_unit_;
  bool overclaims_;
};

class RaggedColumn final : public Column {
 public:
  RaggedColumn(Field field, ColumnPtr values, OffsetsPtr offsets)
      : Column(std::move(field), offsets->rows(), values->origin()),
        values_(std::move(values)),
        offsets_(std::move(offsets)) {}

  Layout layout() const override { return offsets_->layout(*values_); }
  Blocks blocks(int64_t block_rows) const override {
    return offsets_->blocks(*values_, block_rows);
  }

  void lengths(std::span<const int64_t> rows, int64_t* out) const override {
    offsets_->lengths(rows, out);
  }

  void read(std::span<const Run> runs, const Target& target, ReadJob& job) const override {
    const std::vector<Run> elements = offsets_->element_runs(runs, target.rows);
    if (!elements.empty()) values_->read(elements, target.for_elements(), job);
  }

  Identity identity() const override {
    return Identity::of("ragged", values_, offsets_->identity());
  }

 private:
  ColumnPtr values_;
  OffsetsPtr offsets_;
};

class DescribedColumn final : public ForwardingColumn, public Croppable {
 public:
  DescribedColumn(Field field, ColumnPtr base, GeneTable genes)
      : ForwardingColumn(std::move(field), std::move(base)), genes_(std::move(genes)) {}

  using ForwardingColumn::base;

  Identity identity() const override { return Identity::of("described", base()); }
  Provenance provenance() const override { return {{{shared_base()}}, genes_}; }

  // The two shapes differ only in axes of size 1, and along those there is nothing to cut.
  ColumnPtr cropped(Cropping& cropping) const override {
    const Shape own(field().shape.rbegin(), field().shape.rend());
    const Shape below(base().field().shape.rbegin(), base().field().shape.rend());
    Cropping inner{.random = cropping.random};
    for (size_t axis = 0, other = 0; axis < own.size(); ++axis) {
      const auto cut = std::ranges::find(cropping.cuts, axis, &AxisCut::from_end);
      if (own[axis] == 1 && cut != cropping.cuts.end() && cut->size > 1) return nullptr;
      if (own[axis] == 1) continue;
      while (other < below.size() && below[other] == 1) ++other;
      if (cut != cropping.cuts.end()) inner.cuts.push_back({other, cut->size, cut->draw});
      ++other;
    }
    ColumnPtr smaller = batchmill::cropped(shared_base(), inner);
    if (!smaller) return nullptr;
    cropping.saves |= inner.saves;
    return described_column(std::move(smaller), cropping.applied_to(field()).value());
  }

 private:
  GeneTable genes_;
};

class CategoricalColumn final : public ForwardingColumn {
 public:
  using ForwardingColumn::ForwardingColumn;

  void read(std::span<const Run> runs, const Target& target, ReadJob& job) const override {
    const auto store = [this, target,
                        own = std::make_shared<const std::vector<Run>>(runs.begin(), runs.end())](
                           int64_t first, const std::byte* items, DType dtype, int64_t count) {
      const int64_t classes = std::ssize(*field().categories);
      // Codes that have lost their names may be promoted like any integers.
      std::vector<int64_t> staged(target.takes_raw(DType::Int64) ? 0 : count);
      auto* out = staged.empty() ? reinterpret_cast<int64_t*>(target.rows.values.get()) + first
                                 : staged.data();
      visit_integer(dtype, [&]<class In>(In) {
        for (int64_t i = 0; i < count; ++i) {
          const In code = load<In>(items, i);
          if (std::cmp_less(code, -1) || std::cmp_greater_equal(code, classes)) {
            fail<FormatError>("{} holds the code {} in row {}, but there are only {} categories",
                              origin(), code, row_in_slot(*own, first + i), classes);
          }
          const auto wide = static_cast<int64_t>(+code);
          out[i] = target.renumbering && wide >= 0 ? (*target.renumbering)[wide] : wide;
        }
      });
      if (staged.empty()) return;
      target.put(first, reinterpret_cast<const std::byte*>(out), DType::Int64, count);
    };
    base().read(runs, target.diverted_to(store), job);
  }

  Identity identity() const override {
    return Identity::of("codes", base(), field().categories->size());
  }
};

}  // namespace

ColumnPtr sparse_column(std::string origin, ColumnPtr data, ColumnPtr indices, OffsetsPtr offsets,
                        int64_t width, int64_t block_unit) {
  if (data->field().kind != Kind::Dense || !data->field().shape.empty()) {
    fail<FormatError>("{}: expected a flat array of numbers, found {}", data->origin(),
                      type_text(data->field()));
  }
  require_flat_integers(*indices);
  if (data->rows() != indices->rows()) {
    fail<FormatError>("{}: it has {} values but {} indices", origin, data->rows(), indices->rows());
  }
  if (width < 0 || width > INT32_MAX) {
    fail<FormatError>("{}: expected 0 to {} columns, found {}", origin, INT32_MAX, width);
  }
  Field field{.kind = Kind::Sparse, .dtype = data->field().dtype, .shape = {width}};
  return std::make_shared<SparseColumn>(std::move(field), std::move(origin), std::move(data),
                                        std::move(indices), std::move(offsets), block_unit);
}

ColumnPtr ragged_column(ColumnPtr values, OffsetsPtr offsets) {
  Field field = values->field();
  if (field.kind != Kind::Dense || field.categories) {
    fail<FormatError>("{}: expected numbers for a ragged field, found {}", values->origin(),
                      type_text(field));
  }
  field.kind = Kind::Ragged;
  field.shape.insert(field.shape.begin(), kRaggedAxis);
  return std::make_shared<RaggedColumn>(std::move(field), std::move(values), std::move(offsets));
}

ColumnPtr categorical_column(ColumnPtr codes, std::vector<Label> categories, bool ordered) {
  require_flat_integers(*codes);
  Field field{.dtype = DType::Int64, .ordered = ordered};
  field.categories = std::make_shared<const std::vector<Label>>(std::move(categories));
  return std::make_shared<CategoricalColumn>(std::move(field), std::move(codes));
}

const Column& undescribed(const Column& column) {
  const Column* inner = &column;
  while (const auto* described = dynamic_cast<const DescribedColumn*>(inner)) {
    inner = &described->base();
  }
  return *inner;
}

ColumnPtr described_column(ColumnPtr column, Field field, GeneTable genes) {
  return std::make_shared<DescribedColumn>(std::move(field), std::move(column), std::move(genes));
}

}  // namespace batchmill
