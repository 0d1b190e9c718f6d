#include "dataset/group_columns.h"

#include <algorithm>
#include <numeric>

#include "core/cropping.h"
#include "core/derived_column.h"
#include "core/interruption.h"
#include "core/mapped.h"
#include "core/string_slots.h"
#include "dataset/base_columns.h"
#include "dataset/provenance.h"

namespace batchmill {
namespace {

class WholeColumn : public Column, public Traceable, public Croppable {
 public:
  WholeColumn(Field field, ColumnPtr base, std::optional<AxisCut> cut = {}, bool random = false)
      : Column(std::move(field), 1, base->origin()),
        base_(std::move(base)),
        cut_(cut),
        random_(random) {}

  Layout layout() const override {
    Layout layout = base_->layout();
    layout.chunk_rows = 1;
    layout.straddles = false;
    layout.staging_bytes *= static_cast<double>(field().shape[0]);
    return layout;
  }

  Blocks blocks(int64_t block_rows) const override { return Blocks::regular(1, 1, block_rows); }

  void read(std::span<const Run> runs, const Target& target, ReadJob& job) const override {
    const int64_t size = field().shape[0];
    if (size == 0) return;
    const int64_t first =
        cut_ ? cut_->start(base_->rows(), random_ ? seed_in(job) : std::nullopt) : 0;
    Target own = target;
    own.rows.count *= size;
    own.rows.width = width_of(base_->field());
    base_->read(mapped(runs, [&](const Run& run) { return Run{first, size, run.slot * size}; }),
                own, job);
  }

  Identity identity() const override {
    if (!cut_) return Identity::of("whole", base_);
    return random_ ? Identity() : Identity::of("middle rows", base_);
  }

  // The first axis is the base's rows, so a cut along it only picks among those.
  ColumnPtr cropped(Cropping& cropping) const override {
    Cropping inner{.random = cropping.random};
    std::optional<AxisCut> own;
    for (const AxisCut& cut : cropping.cuts) {
      if (cut.from_end + 1 == field().shape.size()) {
        own = cut;
      } else {
        inner.cuts.push_back(cut);
      }
    }
    ColumnPtr smaller = batchmill::cropped(base_, inner);
    if (!smaller || (own && own->size > base_->rows())) return nullptr;
    const Layout layout = base_->layout();
    cropping.saves |= inner.saves || (own && own->size < base_->rows() && !layout.in_memory &&
                                      layout.chunk_rows < static_cast<double>(base_->rows()));
    return std::make_shared<WholeColumn>(cropping.applied_to(field()).value(), std::move(smaller),
                                         own, cropping.random);
  }

  Provenance provenance() const override { return {{{base_}}}; }

 protected:
  const Column& base() const { return *base_; }

 private:
  ColumnPtr base_;
  std::optional<AxisCut> cut_;
  bool random_;
};

// The strings of one row share a slot, so they are staged and then written together.
class WholeStrings final : public WholeColumn {
 public:
  using WholeColumn::WholeColumn;

  Layout layout() const override {
    Layout layout = WholeColumn::layout();
    layout.staging_bytes += mean_row_bytes(base()) * static_cast<double>(base().rows());
    return layout;
  }

  void lengths(std::span<const int64_t> rows, int64_t* out) const override {
    std::fill_n(out, rows.size(), length_.get([&] {
      std::vector<int64_t> all(base().rows());
      std::iota(all.begin(), all.end(), 0);
      std::vector<int64_t> own(all.size());
      base().lengths(all, own.data());
      const int64_t framing = base().rows() * string_row_bytes(base().field(), 0);
      return string_row_bytes(field(), std::reduce(own.begin(), own.end()) - framing);
    }));
  }

  void read(std::span<const Run> runs, const Target& target, ReadJob& job) const override {
    const Run all{0, base().rows(), 0};
    const Rows staged = allocate_rows(base(), {&all, 1}, job.memory());
    if (all.count > 0) base().read({&all, 1}, {.rows = staged, .nesting = target.nesting + 1}, job);
    job.add_finishing(
        target.nesting, [this, staged, target, slots = mapped(runs, &Run::slot)](Scratch&) {
          for (const int64_t slot : slots) {
            naming([&] { return origin(); }, [&] { write(staged, target.rows, slot); });
          }
        });
  }

 private:
  void write(const Rows& staged, const Rows& rows, int64_t slot) const {
    StringWriter writer(field(), rows, slot);
    for (int64_t i = 0; i < staged.count; ++i) {
      visit_strings(base().field(), staged, i, [&](std::string_view text) { writer.add(text); });
    }
  }

  SlowLazy<int64_t> length_;
};

class StretchedColumn final : public Column, public Traceable {
 public:
  StretchedColumn(ColumnPtr values, std::vector<int64_t> ends)
      : Column(values->field(), ends.empty() ? 0 : ends.back(), values->origin()),
        values_(std::move(values)),
        ends_(std::move(ends)) {}

  Layout layout() const override {
    Layout layout = values_->layout();
    layout.chunk_rows = 1;
    layout.staging_bytes += kRunBytes;
    return layout;
  }

  Blocks blocks(int64_t block_rows) const override {
    return Blocks::regular(rows(), 1, block_rows);
  }

  void lengths(std::span<const int64_t> rows, int64_t* out) const override {
    values_->lengths(mapped(rows, [&](int64_t row) { return place_of(row); }), out);
  }

  void read(std::span<const Run> runs, const Target& target, ReadJob& job) const override {
    std::vector<Run> own;
    own.reserve(rows_in(runs));
    for (const Run& run : runs) {
      int64_t place = place_of(run.row);
      for (int64_t i = 0; i < run.count; ++i) {
        while (ends_[place] <= run.row + i) ++place;
        own.push_back({place, 1, run.slot + i});
      }
    }
    values_->read(own, target, job);
  }

  RowSite site_of(int64_t row) const override { return values_->site_of(place_of(row)); }
  Identity identity() const override { return Identity::of("stretched", values_, ends_); }
  Provenance provenance() const override { return {{{values_}}}; }

 private:
  int64_t place_of(int64_t row) const {
    return std::ranges::upper_bound(ends_, row) - ends_.begin();
  }

  ColumnPtr values_;
  std::vector<int64_t> ends_;
};

}  // namespace

ColumnPtr whole_column(ColumnPtr column) {
  Field field = column->field();
  field.shape.insert(field.shape.begin(), column->rows());
  if (field.kind == Kind::Dense) {
    return std::make_shared<WholeColumn>(std::move(field), std::move(column));
  }
  if (field.kind != Kind::String) {
    fail<FormatError>("{}: its {} sequences cannot be one row; give it a row_axis",
                      column->origin(), column->rows());
  }
  require_plausible(*column, column->rows());
  return std::make_shared<WholeStrings>(std::move(field), std::move(column));
}

ColumnPtr stretched_column(ColumnPtr values, std::vector<int64_t> ends) {
  return std::make_shared<StretchedColumn>(std::move(values), std::move(ends));
}

}  // namespace batchmill
