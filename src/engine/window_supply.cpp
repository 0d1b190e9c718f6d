#include <algorithm>
#include <list>
#include <numeric>

#include "codec/row_record.h"
#include "collate/drawn_column.h"
#include "engine/supply.h"
#include "engine/wanted_rows.h"

namespace batchmill {
namespace {

// The rows of some batches, decoded together in storage order.
struct Window {
  enum class Phase : std::uint8_t { Waiting, Reading, Ready };

  Requests requests;
  Phase phase = Phase::Waiting;
  Arena arena;
  std::unique_ptr<ReadJob> job;
  // The slot of each row of each request, and where each request's begin.
  std::vector<int64_t> slots;
  std::vector<size_t> starts;
  // The same for drawn columns, which have a slot for each use of a row.
  std::vector<int64_t> uses;
  std::vector<Rows> columns;
  std::exception_ptr error;
  // Batches that threads have begun to gather, and have gathered.
  size_t started = 0;
  size_t ended = 0;
};

std::vector<Run> place_rows(Window& window, int64_t dataset_rows) {
  struct Wanted {
    int64_t row;
    int64_t place;
  };
  if (window.requests.size() == 1) {
    std::iota(window.slots.begin(), window.slots.end(), 0);
    return runs_of(window.requests[0]->planned.rows);
  }
  std::vector<Wanted> wanted;
  wanted.reserve(window.slots.size());
  for (const auto& request : window.requests) {
    for (const int64_t row : request->planned.rows) wanted.push_back({row, std::ssize(wanted)});
  }
  sort_by_row(wanted, dataset_rows);
  return assign_slots(wanted,
                      [&](const Wanted& one, int64_t slot) { window.slots[one.place] = slot; });
}

// Room for rows that a batch can hand out as they lie.
Rows own_rows(const Column& column, std::span<const int64_t> rows, Allocator& memory) {
  const int64_t count = std::ssize(rows);
  if (column.field().kind == Kind::Dense) return Rows::allocate(column.field(), count, {}, memory);
  const Array offsets = memory.array(DType::Int64, {count + 1});
  const std::span<int64_t> ends = offsets.values<int64_t>();
  ends[0] = 0;
  column.lengths(rows, ends.data() + 1);
  std::partial_sum(ends.begin(), ends.end(), ends.begin());
  return codec::allocate_unpacked(column.field(), offsets, memory);
}

class WindowSupply final : public Supply {
 public:
  WindowSupply(const EngineSetup& setup, Reader& reader, Executor& executor, Allocator& batches)
      : setup_(setup),
        reader_(reader),
        executor_(executor),
        batches_(batches),
        free_arenas_(setup.budget.windows) {}

  bool wants_more() const override { return std::ssize(windows_) <= setup_.budget.windows; }

  void add(Requests requests, Executor::Guard& /*guard*/) override {
    if (!requests.empty()) windows_.push_back({std::move(requests)});
  }

  bool try_work(Executor::Guard& guard) override {
    const auto window = std::ranges::find(windows_, Window::Phase::Waiting, &Window::phase);
    if (window == windows_.end() || free_arenas_.empty()) return false;
    window->phase = Window::Phase::Reading;
    window->arena = std::move(free_arenas_.back());
    free_arenas_.pop_back();
    Stages stages;
    window->error = Executor::unlocked(guard, [&] { stages = plan(*window); });
    reader_.start(std::move(stages), [this, window](const std::exception_ptr& error) {
      if (error) window->error = error;
      end_reading(window);
    });
    return true;
  }

  const Request* ready() const override {
    const auto window = std::ranges::find_if(windows_, is_open);
    if (window == windows_.end() || window->phase != Window::Phase::Ready) return nullptr;
    return window->requests[window->started].get();
  }

  Gathered gather(Allocator& memory, Executor::Guard& guard) override {
    const auto window = std::ranges::find_if(windows_, is_open);
    const size_t index = window->started++;
    const Request& request = *window->requests[index];
    const auto input = [&](size_t column, Rows& /*room*/) {
      const auto& slots = drawn(column) ? window->uses : window->slots;
      return Picked{&window->columns[column],
                    std::span(slots).subspan(window->starts[index], request.planned.rows.size()),
                    is_own(*window, column)};
    };
    Gathered result{std::nullopt, window->error};
    if (!result.error) {
      result.error = Executor::unlocked(
          guard, [&] { result.batch = collate(request, setup_, memory, executor_, input); });
    }
    if (++window->ended == window->requests.size()) retire(window);
    return result;
  }

 private:
  using Iterator = std::list<Window>::iterator;

  static bool is_open(const Window& window) { return window.started < window.requests.size(); }

  const DrawnColumn* drawn(size_t column) const {
    return as_drawn(*setup_.collator->columns()[column]);
  }

  void plan_drawn(Window& window, size_t column) const {
    window.uses.resize(window.slots.size());
    std::iota(window.uses.begin(), window.uses.end(), 0);
    window.columns[column] = Rows::allocate(drawn(column)->field(), std::ssize(window.uses), {},
                                            is_own(window, column) ? batches_ : window.arena);
    for (size_t i = 0; i < window.requests.size(); ++i) {
      drawn(column)->read_batch(window.requests[i]->planned, static_cast<int64_t>(window.starts[i]),
                                {window.columns[column]}, *window.job);
    }
  }

  bool is_own(const Window& window, size_t column) const {
    const Kind kind = setup_.collator->columns()[column]->field().kind;
    return window.requests.size() == 1 &&
           (kind == Kind::Dense || (kind == Kind::Sparse && setup_.budget.reads_batches));
  }

  Stages plan(Window& window) const {
    const auto& columns = setup_.collator->columns();
    std::vector<size_t> read;
    for (size_t i = 0; i < columns.size(); ++i) {
      if (!setup_.resident->holds(i)) read.push_back(i);
    }
    window.job = std::make_unique<ReadJob>(window.arena, setup_.reading.read_bytes);
    if (read.empty()) return seal(*window.job, setup_);
    size_t places = 0;
    int64_t bytes = 0;
    for (const auto& request : window.requests) {
      window.starts.push_back(std::exchange(places, places + request->planned.rows.size()));
      bytes += request->input_bytes;
    }
    // Own buffers take the window's share of the budget, so the slab has to make way for them.
    if (std::ranges::any_of(read, [&](size_t i) { return is_own(window, i); })) {
      window.arena = Arena();
    } else {
      window.arena.reset(bytes, setup_.budget.window_bytes);
    }
    window.slots.resize(places);
    window.columns.resize(columns.size());
    const std::vector<Run> runs = place_rows(window, setup_.costs.rows);
    for (const size_t i : read) {
      if (drawn(i)) {
        plan_drawn(window, i);
        continue;
      }
      window.columns[i] = is_own(window, i)
                              ? own_rows(*columns[i], window.requests[0]->planned.rows, batches_)
                              : allocate_rows(*columns[i], runs, window.arena);
      if (!runs.empty()) columns[i]->read(runs, {window.columns[i]}, *window.job);
    }
    return seal(*window.job, setup_);
  }

  // A damaged window is read again in halves, so that the batches before the damage still come.
  void end_reading(Iterator window) {
    window->job.reset();
    window->phase = Window::Phase::Ready;
    const Requests& requests = window->requests;
    if (!window->error || requests.size() == 1 || !is_a<FormatError>(window->error)) return;
    const auto middle = requests.begin() + std::ssize(requests) / 2;
    windows_.insert(window, {Requests(requests.begin(), middle)});
    windows_.insert(window, {Requests(middle, requests.end())});
    retire(window);
  }

  void retire(Iterator window) {
    free_arenas_.push_back(std::move(window->arena));
    windows_.erase(window);
    executor_.wake_all();
  }

  const EngineSetup& setup_;
  Reader& reader_;
  Executor& executor_;
  Allocator& batches_;
  std::list<Window> windows_;
  std::vector<Arena> free_arenas_;
};

}  // namespace

std::unique_ptr<Supply> window_supply(const EngineSetup& setup, Reader& reader, Executor& executor,
                                      Allocator& batches) {
  return std::make_unique<WindowSupply>(setup, reader, executor, batches);
}

}  // namespace batchmill
