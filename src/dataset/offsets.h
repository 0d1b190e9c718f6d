#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "core/column.h"
#include "core/interruption.h"

namespace batchmill {

/// Where each row starts in a flat column of elements. They are read and checked on first use.
class Offsets {
 public:
  /// `load` gives `rows + 1` offsets into `elements` elements. `origin` names them in errors.
  Offsets(int64_t rows, int64_t elements, std::string origin,
          std::function<std::vector<int64_t>()> load, std::function<Identity()> identify = {});

  /// From a column such as CSR's `indptr`.
  static std::shared_ptr<const Offsets> from_column(const ColumnPtr& offsets, int64_t elements);

  int64_t rows() const { return rows_; }
  const std::vector<int64_t>& get() const;
  /// The same, read anew and not kept.
  std::vector<int64_t> load() const;
  Identity identity() const { return identify_ ? identify_() : Identity(); }

  void lengths(std::span<const int64_t> rows, int64_t* out) const;

  /// The runs of elements that fill these runs of rows in `target`.
  std::vector<Run> element_runs(std::span<const Run> runs, const Rows& target) const;

  /// The layout and blocks of the rows, from those of their elements. A `chunk` of elements
  /// stands in for the column's own.
  Layout layout(const Column& elements) const;
  Blocks blocks(const Column& elements, int64_t block_rows, int64_t chunk = 0) const;

 private:
  double mean_length() const;

  int64_t rows_;
  int64_t elements_;
  std::string origin_;
  std::function<std::vector<int64_t>()> load_;
  std::function<Identity()> identify_;
  SlowLazy<std::vector<int64_t>> offsets_;
};

using OffsetsPtr = std::shared_ptr<const Offsets>;

}  // namespace batchmill
