#include "core/derived_column.h"

#include <algorithm>
#include <numeric>

namespace batchmill {

double mean_row_bytes(const Column& column) {
  const int64_t count = std::min<int64_t>(column.rows(), 1024);
  if (column.field().kind == Kind::Dense || count == 0) {
    return static_cast<double>(decoded_bytes(column.field(), 1, 0));
  }
  std::vector<int64_t> rows(count);
  for (int64_t i = 0; i < count; ++i) rows[i] = share(column.rows(), i, count);
  std::vector<int64_t> lengths(count);
  column.lengths(rows, lengths.data());
  const int64_t elements = std::reduce(lengths.begin(), lengths.end());
  return static_cast<double>(decoded_bytes(column.field(), count, elements)) /
         static_cast<double>(count);
}

DerivedColumn::DerivedColumn(Field field, std::vector<ColumnPtr> inputs)
    : Column(std::move(field), inputs[0]->rows(), inputs[0]->origin()), inputs_(std::move(inputs)) {
  for (const ColumnPtr& input : inputs_) {
    if (input->rows() != rows()) {
      fail<FormatError>("{} has {} rows, but {} has {}", origin(), rows(), input->origin(),
                        input->rows());
    }
  }
}

Layout DerivedColumn::layout() const {
  Layout layout;
  layout.in_memory = true;
  for (const ColumnPtr& input : inputs_) {
    const Layout own = input->layout();
    layout.absorb(own);
    if (&input == inputs_.data()) layout.chunk_rows = own.chunk_rows;
    layout.staging_bytes += own.staging_bytes + mean_row_bytes(*input);
  }
  return layout;
}

void DerivedColumn::read(std::span<const Run> runs, const Target& target, ReadJob& job) const {
  if (runs.empty()) return;
  const std::vector<Run> packed = staging_runs(runs);
  const int64_t slots = rows_in(runs);
  const auto staged = std::make_shared<std::vector<Rows>>();
  int64_t bytes = 1;
  for (const ColumnPtr& input : inputs_) {
    const Rows& rows = staged->emplace_back(allocate_rows(*input, packed, job.memory()));
    input->read(packed, {.rows = rows, .nesting = target.nesting + 1}, job);
    bytes += rows.at(slots) - rows.values.get();
  }

  const int64_t task_rows = std::max<int64_t>(1, share(slots, std::min(bytes, 256 * kKiB), bytes));
  finish_staged(*this, runs, task_rows, target.nesting, job,
                [this, staged, target](int64_t first, const Run& run) {
                  compute(*staged, first, run, target);
                });
}

std::vector<Run> staging_runs(std::span<const Run> runs) {
  std::vector<Run> packed(runs.begin(), runs.end());
  int64_t slots = 0;
  for (Run& run : packed) run.slot = std::exchange(slots, slots + run.count);
  return packed;
}

void finish_staged(const Column& column, std::span<const Run> runs, int64_t task_rows, int nesting,
                   ReadJob& job, const Finish& finish) {
  int64_t first = 0;
  for (const std::vector<Run>& pieces : split_runs(runs, task_rows)) {
    job.add_finishing(nesting, [&column, finish, first, pieces](Scratch&) {
      int64_t at = first;
      for (const Run& piece : pieces) {
        naming([&] { return column.origin(); }, [&] { finish(at, piece); });
        at += piece.count;
      }
    });
    first += task_rows;
  }
}

}  // namespace batchmill
