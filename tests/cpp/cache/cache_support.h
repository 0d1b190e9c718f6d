#pragma once

#include <atomic>
#include <string>

#include "dataset/base_columns.h"
#include "test_support.h"

namespace batchmill {

/// Any column as if it lay in a file of this name. It counts the rows that it is asked for.
class KnownColumn final : public ForwardingColumn {
 public:
  KnownColumn(std::string name, const ColumnPtr& base)
      : ForwardingColumn(base->field(), base), name_(std::move(name)) {}

  Layout layout() const override {
    Layout layout = base().layout();
    layout.in_memory = false;
    return layout;
  }

  void read(std::span<const Run> runs, const Target& target, ReadJob& job) const override {
    rows_read += rows_in(runs);
    base().read(runs, target, job);
  }

  Identity identity() const override { return Identity::of(name_); }

  mutable std::atomic<int64_t> rows_read = 0;

 private:
  std::string name_;
};

}  // namespace batchmill
