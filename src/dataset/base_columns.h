#pragma once

#include <span>
#include <utility>

#include "core/column.h"
#include "dataset/provenance.h"

/// Bases that leave a column only its own part to write.
namespace batchmill {

/// What a job keeps for each run that it is given.
inline constexpr double kRunBytes = 64;

/// The rows of `base` as `field`. It passes on each call that is not overridden, but it has no
/// identity: that of the base would be wrong for a column that changes its values.
class ForwardingColumn : public Column, public Traceable {
 public:
  ForwardingColumn(Field field, ColumnPtr base)
      : Column(std::move(field), base->rows(), base->origin()), base_(std::move(base)) {}

  Layout layout() const override { return base_->layout(); }
  Blocks blocks(int64_t block_rows) const override { return base_->blocks(block_rows); }
  Blocks whole_blocks(int64_t block_rows) const override {
    return layout().transposed ? base_->whole_blocks(block_rows) : blocks(block_rows);
  }

  void lengths(std::span<const int64_t> rows, int64_t* out) const override {
    base_->lengths(rows, out);
  }

  void read(std::span<const Run> runs, const Target& target, ReadJob& job) const override {
    base_->read(runs, target, job);
  }

  RowSite site_of(int64_t row) const override { return base_->site_of(row); }
  Provenance provenance() const override { return {{{base_}}}; }

 protected:
  const Column& base() const { return *base_; }
  const ColumnPtr& shared_base() const { return base_; }

 private:
  ColumnPtr base_;
};

/// A column that fills any run by itself, from memory.
class MemoryColumn : public Column {
 public:
  using Column::Column;

  Layout layout() const override { return {.in_memory = true, .notes = {"in memory"}}; }
  Blocks blocks(int64_t block_rows) const final { return Blocks::regular(rows(), 1, block_rows); }
  void read(std::span<const Run> runs, const Target& target, ReadJob& job) const final;

 private:
  /// It runs on any thread, and may throw Damage.
  virtual void copy(const Run& run, const Target& target) const = 0;
};

}  // namespace batchmill
