#include "engine/window.h"

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>

namespace batchmill {
namespace {

struct Wanted {
  int64_t row;
  int64_t place;
};

// With small rows, a comparison sort would cost more than reading them.
void sort_by_row(std::vector<Wanted>& wanted, int64_t rows) {
  constexpr int kBits = 11;
  if (wanted.size() < 1024) {
    std::ranges::sort(wanted, {}, &Wanted::row);
    return;
  }
  if (std::ranges::is_sorted(wanted, {}, &Wanted::row)) return;
  std::vector<Wanted> other(wanted.size());
  for (int shift = 0; (rows - 1) >> shift != 0; shift += kBits) {
    const auto digit = [&](const Wanted& one) { return one.row >> shift & ((1 << kBits) - 1); };
    std::array<size_t, 1 << kBits> starts{};
    for (const Wanted& one : wanted) ++starts[digit(one)];
    std::exclusive_scan(starts.begin(), starts.end(), starts.begin(), size_t{0});
    for (const Wanted& one : wanted) other[starts[digit(one)]++] = one;
    wanted.swap(other);
  }
}

// Gives each distinct row a slot, in the order of the rows, and returns the runs that fill them.
std::vector<Run> assign_slots(const Requests& requests, int64_t rows, std::vector<int64_t>& slots) {
  std::vector<Wanted> wanted;
  wanted.reserve(slots.size());
  for (const auto& request : requests) {
    for (const int64_t row : request->planned.rows) wanted.push_back({row, std::ssize(wanted)});
  }
  sort_by_row(wanted, rows);
  std::vector<Run> runs;
  int64_t count = 0;
  int64_t last = -2;
  for (const Wanted& one : wanted) {
    if (one.row > last + 1) runs.push_back({one.row, 0, count});
    if (std::exchange(last, one.row) != one.row) {
      ++runs.back().count;
      ++count;
    }
    slots[one.place] = count - 1;
  }
  return runs;
}

bool is_dense_read(const EngineSetup& setup, size_t column) {
  return setup.costs.columns[column].is_dense && !setup.resident.holds(column);
}

}  // namespace

Request weigh(PlannedBatch planned, int64_t number, const EngineSetup& setup) {
  const auto& columns = setup.collator->columns();
  const int64_t rows = std::ssize(planned.rows);
  std::vector<Extent> extents(columns.size());
  int64_t read = 0;
  int64_t bytes = 0;
  for (size_t i = 0; i < columns.size(); ++i) {
    const ColumnCost& cost = setup.costs.columns[i];
    if (!cost.is_dense) extents[i] = extent_of(*columns[i], planned.rows);
    if (setup.resident.holds(i)) continue;
    ++read;
    bytes += window_bytes(*columns[i], cost, rows, extents[i].elements);
  }
  bytes += kBytesPerBatch * (1 + read) + rows * bookkeeping_bytes(read);
  return {std::move(planned), number, bytes, setup.collator->bytes(rows, extents)};
}

Window::Window(const Requests& requests, const Requests& next, const EngineSetup& setup,
               Arena& arena, Allocator& batches, ReadAhead& read_ahead)
    : setup_(setup),
      columns_(setup.collator->columns().size()),
      is_own_(columns_.size()),
      job_(std::make_unique<ReadJob>(arena, setup.reading.read_bytes)) {
  size_t places = 0;
  int64_t bytes = 0;
  for (const auto& request : requests) {
    starts_.push_back(std::exchange(places, places + request->planned.rows.size()));
    bytes += request->input_bytes;
  }
  // A window of one batch cannot be halved, to tell its own damage from that of the next.
  const bool reads_ahead = setup.read_ahead_bytes > 0 && requests.size() > 1;
  for (size_t i = 0; i < columns_.size(); ++i) {
    is_own_[i] = requests.size() == 1 && is_dense_read(setup, i);
  }
  std::vector<Run> runs;
  for (size_t i = 0; i < columns_.size(); ++i) {
    if (setup.resident.holds(i)) continue;
    if (slots_.empty()) {
      // Own buffers take the window's share of the budget, so the slab has to make way for them.
      if (std::ranges::count(is_own_, true) > 0) {
        arena = Arena();
      } else {
        arena.reset(bytes, setup.budget.window_bytes);
      }
      slots_.resize(places);
      if (requests.size() == 1) {
        std::iota(slots_.begin(), slots_.end(), 0);
        runs = runs_of(requests[0]->planned.rows);
      } else {
        runs = assign_slots(requests, setup.costs.rows, slots_);
      }
    }
    const Column& column = *setup.collator->columns()[i];
    columns_[i] = allocate_rows(column, runs, is_own_[i] ? batches : arena);
    const std::vector<Run> left =
        reads_ahead ? read_ahead.give(i, runs, columns_[i]) : std::vector<Run>();
    if (const auto& wanted = reads_ahead ? left : runs; !wanted.empty()) {
      column.read(wanted, {columns_[i]}, *job_);
    }
  }
  if (reads_ahead) refill(read_ahead, runs, next);
  for (const SourcePtr& source : setup.resident.sources) {
    // Asking a server would cost a round trip for rows that are already here.
    if (!source->remote()) job_->watch(source);
  }
  stages_ = job_->seal();
}

void Window::refill(ReadAhead& read_ahead, std::span<const Run> runs, const Requests& next) {
  std::vector<int64_t> rows;
  for (const auto& request : next) {
    rows.insert(rows.end(), request->planned.rows.begin(), request->planned.rows.end());
  }
  rows = rows_sharing_chunks(setup_.chunks, runs, std::move(rows));
  const double bytes = static_cast<double>(rows.size()) * setup_.budget.row_bytes(setup_.costs);
  // A part of them would save nothing: the chunk would be decoded again for the rest.
  if (next.size() < 2 || bytes > static_cast<double>(setup_.read_ahead_bytes)) rows.clear();
  read_ahead.start(std::move(rows), setup_.read_ahead_bytes);
  for (size_t i = 0; i < columns_.size(); ++i) {
    if (is_dense_read(setup_, i)) read_ahead.request(i, *setup_.collator->columns()[i], *job_);
  }
}

void Window::end_reading() {
  stages_.clear();
  job_.reset();
}

Batch Window::collate(size_t index, const Request& request, Allocator& memory,
                      Executor& executor) const {
  const std::vector<int64_t>& rows = request.planned.rows;
  std::vector<Picked> inputs;
  inputs.reserve(columns_.size());
  for (size_t i = 0; i < columns_.size(); ++i) {
    if (const auto& kept = setup_.resident.columns[i]) {
      inputs.push_back({&*kept, rows});
    } else {
      inputs.push_back(
          {&columns_[i], std::span(slots_).subspan(starts_[index], rows.size()), is_own_[i]});
    }
  }
  return setup_.collator->collate(request.planned, inputs, memory, executor);
}

}  // namespace batchmill
