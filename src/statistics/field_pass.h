// Statistics of a field, from one pass over its rows.
//
// A FieldPass has the engine read and transform the rows, and hands them over in order. A *tally*
// (tally.h) adds them to its *moments* (moments.h): one set for each gene, element or channel, in
// each *group* of rows with one label.
//
// Threads share a batch by columns, so each figure takes in its rows one after the other. That is
// why no bit depends on the threads, or on where the batches were cut.

#pragma once

#include <functional>
#include <optional>

#include "batchmill/statistics.h"
#include "collate/pipeline.h"
#include "core/classes.h"

namespace batchmill::stats {

/// Consecutive rows of a field.
struct Stretch {
  int64_t first_row;
  int64_t rows;
  /// An Array, a Csr of float32 or float64, or a Ragged.
  const Value& value;
  /// How many threads decode. As many again may share the work on these rows.
  int threads;
};

/// The group of each row.
class Grouping {
 public:
  /// Reads the labels. With no field, all rows are one group.
  Grouping(const Dataset& dataset, const std::optional<std::string>& field);

  int64_t count() const { return classes_ ? std::ssize(classes_->sizes()) - 1 : 1; }
  /// -1 for a row with a missing label.
  int64_t of(int64_t row) const { return classes_ ? classes_->of(row) - 1 : 0; }
  int64_t rows_in(int64_t group) const { return classes_ ? classes_->sizes()[group + 1] : rows_; }

 private:
  int64_t rows_;
  std::optional<Classes> classes_;
};

class FieldPass {
 public:
  /// Throws unless the transforms leave the field as real numbers, and the same ones each time.
  FieldPass(const Dataset& dataset, const std::string& field, PassOptions options);

  /// As the transforms leave the field.
  const FieldPipeline& pipeline() const { return pipeline_; }
  const Field& field() const { return pipeline_.field; }
  const std::string& origin() const { return pipeline_.column->origin(); }

  /// Sets memory aside for `count` figures. Throws ValueError if too little would be left.
  void reserve(int64_t count, int64_t bytes_each);

  /// `title` is that of the progress bar.
  void run(const std::string& title,
           const std::function<void(const Stretch&, Executor&)>& take) const;

 private:
  Dataset dataset_;
  PassOptions options_;
  FieldPipeline pipeline_;
  int64_t reserved_ = 0;
};

}  // namespace batchmill::stats
