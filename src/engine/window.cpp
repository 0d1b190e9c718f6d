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
std::vector<Run> assign_slots(const Tickets& tickets, int64_t rows, std::vector<int64_t>& slots) {
  std::vector<Wanted> wanted;
  wanted.reserve(slots.size());
  for (const auto& ticket : tickets) {
    for (const int64_t row : ticket->planned.rows) wanted.push_back({row, std::ssize(wanted)});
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

bool any_dense_read(const EngineSetup& setup) {
  for (size_t i = 0; i < setup.costs.columns.size(); ++i) {
    if (is_dense_read(setup, i)) return true;
  }
  return false;
}

}  // namespace

Ticket weigh(PlannedBatch planned, int64_t number, const EngineSetup& setup) {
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

Window::Window(const Tickets& tickets, const Tickets& next, const EngineSetup& setup, Arena& arena,
               Allocator& batches, Carry* carry)
    : setup_(setup),
      columns_(setup.collator->columns().size()),
      is_own_(columns_.size()),
      job_(std::make_unique<ReadJob>(arena, setup.reading.read_bytes)) {
  size_t places = 0;
  int64_t bytes = 0;
  for (const auto& ticket : tickets) {
    starts_.push_back(std::exchange(places, places + ticket->planned.rows.size()));
    bytes += ticket->input_bytes;
  }
  // A window of one batch cannot be halved, to tell its own damage from that of the next.
  const bool carries = carry && tickets.size() > 1;
  std::vector<Run> runs;
  for (size_t i = 0; i < columns_.size(); ++i) {
    if (setup.resident.holds(i)) continue;
    if (slots_.empty()) {
      // Own buffers take the window's share of the budget, so the slab has to make way for them.
      if (tickets.size() == 1 && any_dense_read(setup)) {
        arena = Arena();
      } else {
        arena.reset(bytes, setup.budget.window_bytes);
      }
      slots_.resize(places);
      if (tickets.size() == 1) {
        std::iota(slots_.begin(), slots_.end(), 0);
        runs = runs_of(tickets[0]->planned.rows);
      } else {
        runs = assign_slots(tickets, setup.costs.rows, slots_);
      }
    }
    const int64_t count = runs.empty() ? 0 : runs.back().slot + runs.back().count;
    const Column& column = *setup.collator->columns()[i];
    is_own_[i] = tickets.size() == 1 && setup.costs.columns[i].is_dense;
    columns_[i] = allocate_rows(column, runs, count, is_own_[i] ? batches : arena);
    const std::vector<Run> left = carries ? carry->give(i, runs, columns_[i]) : std::vector<Run>();
    if (const auto& wanted = carries ? left : runs; !wanted.empty()) {
      column.read(wanted, {columns_[i]}, *job_);
    }
  }
  if (carries) refill(*carry, runs, next);
  for (const SourcePtr& source : setup.resident.sources) {
    // Asking a server would cost a round trip for rows that are already here.
    if (!source->remote()) job_->watch(source);
  }
  stages_ = job_->seal();
}

void Window::refill(Carry& carry, std::span<const Run> runs, const Tickets& next) {
  std::vector<int64_t> rows;
  for (const auto& ticket : next) {
    rows.insert(rows.end(), ticket->planned.rows.begin(), ticket->planned.rows.end());
  }
  rows = rows_sharing_bands(setup_.bands, runs, std::move(rows));
  const double bytes = static_cast<double>(rows.size()) * setup_.budget.row_bytes(setup_.costs);
  // A part of them would save nothing: the band would be decoded again for the rest.
  if (next.size() < 2 || bytes > static_cast<double>(setup_.carry_bytes)) rows.clear();
  carry.start(std::move(rows), setup_.carry_bytes);
  for (size_t i = 0; i < columns_.size(); ++i) {
    if (is_dense_read(setup_, i)) carry.request(i, *setup_.collator->columns()[i], *job_);
  }
}

void Window::end_reading() {
  stages_.clear();
  job_.reset();
}

Batch Window::collate(size_t index, const Ticket& ticket, Allocator& memory) const {
  const std::vector<int64_t>& rows = ticket.planned.rows;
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
  return setup_.collator->collate(ticket.planned, inputs, memory);
}

}  // namespace batchmill
