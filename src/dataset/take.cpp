#include "dataset/take.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/random.h"
#include "dataset/provenance.h"
#include "dataset/row_names.h"

namespace batchmill {
namespace {

// The blocks of `base` that hold any of `rows`, over positions among those rows.
Blocks restrict_blocks(const Blocks& base, std::vector<int64_t> rows) {
  std::vector<int64_t>& places = rows;
  if (base.order) {
    std::vector<int64_t> place_of(base.rows());
    for (int64_t place = 0; place < base.rows(); ++place) place_of[base.row_at(place)] = place;
    for (int64_t& row : places) row = place_of[row];
  }
  Blocks blocks;
  if (!std::ranges::is_sorted(places)) {
    std::vector<int64_t> order(places.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](int64_t row) { return places[row]; });
    std::ranges::sort(places);
    blocks.order = std::make_shared<const std::vector<int64_t>>(std::move(order));
  }
  for (const int64_t end : base.ends) {
    blocks.ends.push_back(std::ranges::lower_bound(places, end) - places.begin());
  }
  return blocks;
}

class TakeColumn final : public Column, public Traceable {
 public:
  TakeColumn(ColumnPtr base, std::shared_ptr<const std::vector<int64_t>> rows, uint64_t key)
      : Column(base->field(), std::ssize(*rows), base->origin()),
        base_(std::move(base)),
        rows_(std::move(rows)),
        key_(key) {}

  Layout layout() const override {
    Layout layout = base_->layout();
    layout.view_key = key_of(layout.view_key, key_);
    if (layout.chunk_rows > 1) layout.chunk_rows = std::max(1.0, layout.chunk_rows * density());
    return layout;
  }

  Blocks blocks(int64_t block_rows) const override { return cut(&Column::blocks, block_rows); }
  Blocks whole_blocks(int64_t block_rows) const override {
    return cut(&Column::whole_blocks, block_rows);
  }

  Blocks cut(Cut of_base, int64_t block_rows) const {
    // Start from finer blocks than are wanted, since the rows may be spread unevenly over them.
    const double wanted = static_cast<double>(block_rows) / density();
    const double fine = std::max(wanted / 8, std::min(wanted, base_->layout().chunk_rows));
    const auto base_rows = std::llround(std::min(fine, static_cast<double>(base_->rows())));
    Blocks blocks = restrict_blocks((*base_.*of_base)(std::max<int64_t>(1, base_rows)), *rows_);
    blocks.merge_small(block_rows);
    return blocks;
  }

  void lengths(std::span<const int64_t> rows, int64_t* out) const override {
    std::vector<int64_t> base_rows(rows.size());
    std::ranges::transform(rows, base_rows.begin(), [&](int64_t row) { return (*rows_)[row]; });
    base_->lengths(base_rows, out);
  }

  void read(std::span<const Run> runs, const Target& target, ReadJob& job) const override {
    std::vector<Run> base_runs;
    for (const Run& run : runs) {
      for (int64_t i = 0; i < run.count; ++i) {
        const int64_t row = (*rows_)[run.row + i];
        if (i > 0 && base_runs.back().row + base_runs.back().count == row) {
          ++base_runs.back().count;
        } else {
          base_runs.push_back({row, 1, run.slot + i});
        }
      }
    }
    base_->read(base_runs, target, job);
  }

  RowSite site_of(int64_t row) const override { return base_->site_of((*rows_)[row]); }
  Identity identity() const override { return Identity::of("take", base_, key_); }

  ColumnPtr with_base(const Replace& replace) const override {
    return std::make_shared<TakeColumn>(replace(base_), rows_, key_);
  }

  Provenance provenance() const override { return {{{base_}}}; }

 private:
  // The rows taken, as a share of those in the chunks that they touch.
  double density() const {
    return density_.get([&] {
      const auto chunk = std::max<int64_t>(64, std::llround(base_->layout().chunk_rows));
      std::vector<bool> touched(ceil_div(base_->rows(), chunk));
      for (const int64_t row : *rows_) touched[row / chunk] = true;
      const int64_t around = std::min(base_->rows(), std::ranges::count(touched, true) * chunk);
      return around == 0 ? 1 : static_cast<double>(rows()) / static_cast<double>(around);
    });
  }

  ColumnPtr base_;
  std::shared_ptr<const std::vector<int64_t>> rows_;
  uint64_t key_;
  Lazy<double> density_;
};

class SliceColumn final : public Column, public Traceable {
 public:
  SliceColumn(ColumnPtr base, int64_t begin, int64_t end)
      : Column(base->field(), end - begin, base->origin()), base_(std::move(base)), begin_(begin) {}

  Layout layout() const override {
    Layout layout = base_->layout();
    layout.view_key = key_of(layout.view_key, begin_);
    layout.chunk_rows = std::clamp(static_cast<double>(rows()), 1.0, layout.chunk_rows);
    return layout;
  }

  Blocks blocks(int64_t block_rows) const override { return cut(&Column::blocks, block_rows); }
  Blocks whole_blocks(int64_t block_rows) const override {
    return cut(&Column::whole_blocks, block_rows);
  }

  Blocks cut(Cut of_base, int64_t block_rows) const {
    Blocks blocks = (*base_.*of_base)(block_rows);
    if (blocks.order) {
      std::vector<int64_t> own(rows());
      std::iota(own.begin(), own.end(), begin_);
      blocks = restrict_blocks(blocks, std::move(own));
    } else {
      for (int64_t& end : blocks.ends) end = std::clamp<int64_t>(end - begin_, 0, rows());
    }
    blocks.merge_small(block_rows);
    return blocks;
  }

  void lengths(std::span<const int64_t> rows, int64_t* out) const override {
    std::vector<int64_t> base_rows(rows.begin(), rows.end());
    for (int64_t& row : base_rows) row += begin_;
    base_->lengths(base_rows, out);
  }

  void read(std::span<const Run> runs, const Target& target, ReadJob& job) const override {
    std::vector<Run> base_runs(runs.begin(), runs.end());
    for (Run& run : base_runs) run.row += begin_;
    base_->read(base_runs, target, job);
  }

  RowSite site_of(int64_t row) const override { return base_->site_of(begin_ + row); }
  Identity identity() const override { return Identity::of("slice", base_, begin_); }

  ColumnPtr with_base(const Replace& replace) const override {
    return std::make_shared<SliceColumn>(replace(base_), begin_, begin_ + rows());
  }

  Provenance provenance() const override { return {{{base_}}}; }

 private:
  ColumnPtr base_;
  int64_t begin_;
};

void wrap_columns(const Table& table, Table& view, const Column::Replace& wrap) {
  for (const auto& [name, column] : table.columns) view.columns.push_back({name, wrap(column)});
  view.row_names = view_of_names(table, wrap);
  if (table.source_rows) view.source_rows = wrap(table.source_rows);
}

}  // namespace

Table take_rows(const Table& table, std::vector<int64_t> rows) {
  Table view{.rows = std::ssize(rows), .genes = table.genes, .scattered = table.scattered};
  uint64_t key = 0;
  std::vector<bool> entered(table.segment_ends.size());
  for (int64_t i = 0, begin = 0, end = 0; i < view.rows; ++i) {
    key = key_of(key, rows[i]);
    if (rows[i] >= begin && rows[i] < end) {
      view.scattered |= rows[i] != rows[i - 1] + 1;
      continue;
    }
    if (i > 0) view.segment_ends.push_back(i);
    const auto segment = std::ranges::upper_bound(table.segment_ends, rows[i]);
    begin = segment == table.segment_ends.begin() ? 0 : segment[-1];
    end = *segment;
    // An episode may be taken twice, but not in pieces.
    view.scattered |= entered[segment - table.segment_ends.begin()] && rows[i] != begin;
    entered[segment - table.segment_ends.begin()] = true;
  }
  view.segment_ends.push_back(view.rows);
  const auto shared = std::make_shared<const std::vector<int64_t>>(std::move(rows));
  wrap_columns(table, view, [shared, key](const ColumnPtr& column) {
    return std::make_shared<TakeColumn>(column, shared, key);
  });
  return view;
}

Table slice_rows(const Table& table, int64_t begin, int64_t end) {
  Table view{.rows = end - begin, .genes = table.genes, .scattered = table.scattered};
  for (const int64_t edge : table.segment_ends) {
    if (edge > begin && edge < end) view.segment_ends.push_back(edge - begin);
  }
  view.segment_ends.push_back(view.rows);
  wrap_columns(table, view, [begin, end](const ColumnPtr& column) {
    return std::make_shared<SliceColumn>(column, begin, end);
  });
  return view;
}

}  // namespace batchmill
