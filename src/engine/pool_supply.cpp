// The rolling pool. It looks `reach` rows ahead in the plan, so when a block is first needed it
// knows every use of that block's rows up to there. It decodes the block once, in a *load*, packs
// each row into the slab of its use, and frees a slab when its batches are gathered.
//
// Nothing here knows the order. If rows are larger than the budget reckoned, the pool turns away
// those that are needed last, and their block is decoded again when they are due.

#include <algorithm>
#include <atomic>
#include <cmath>
#include <deque>
#include <list>
#include <numeric>

#include "engine/due_blocks.h"
#include "engine/records.h"
#include "engine/row_pool.h"
#include "engine/supply.h"
#include "engine/wanted_rows.h"

namespace batchmill {
namespace {

// Up to this many times their reckoned size, it is cheaper to turn rows away only when it is full.
constexpr double kGreatExcess = 1.5;

struct Load {
  int64_t first_time = 0;
  std::vector<Use> uses;
  int64_t bytes = 0;
  // A large load takes the memory of several arenas for one of its own.
  int64_t arenas = 1;
  Arena arena;
  std::unique_ptr<ReadJob> job;
  std::vector<int64_t> slots;
  std::vector<DecodedColumn> columns;
  bool is_decoded = false;
  // Where the row of each use was kept; null if it was turned away.
  std::vector<const std::byte*> records;
  std::vector<Buffer> spilled;
};

class PoolSupply final : public Supply {
 public:
  PoolSupply(const EngineSetup& setup, Reader& reader, Executor& executor)
      : setup_(setup),
        sizes_(setup.budget.pool),
        reader_(reader),
        executor_(executor),
        pool_(sizes_.bytes, sizes_.record_bytes),
        slab_rows_(ceil_div(sizes_.reach, pool_.useful_slabs())),
        due_(setup.blocks),
        free_arenas_(setup.budget.windows) {}

  bool wants_more() const override { return end_time_ - now() < sizes_.reach + sizes_.lead; }

  void add(Requests requests, Executor::Guard& guard) override {
    is_closed_ = requests.empty();
    for (auto& request : requests) {
      const std::vector<int64_t>& rows = request->planned.rows;
      guard.unlock();
      const std::vector<float> bytes = bytes_of(rows);
      std::vector<int64_t> blocks(rows.size());
      std::ranges::transform(rows, blocks.begin(), [&](int64_t row) { return due_.block_of(row); });
      guard.lock();
      PooledBatch& batch = batches_.emplace_back(PooledBatch{
          request, end_time_, std::vector<const std::byte*>(rows.size()), std::ssize(rows)});
      // Even an empty batch takes time, so that no two batches share theirs.
      end_time_ += std::max<int64_t>(1, std::ssize(rows));
      for (std::uint32_t i = 0; i < rows.size(); ++i) {
        due_.add(blocks[i], {rows[i], &batch, i, bytes[i]});
      }
    }
  }

  bool try_work(Executor::Guard& guard) override { return try_keep(guard) || try_load(guard); }

  const Request* ready() const override {
    if (started_ == batches_.size()) return nullptr;
    const PooledBatch& batch = batches_[started_];
    return batch.missing == 0 || batch.error ? batch.request.get() : nullptr;
  }

  Gathered gather(Allocator& memory, Executor::Guard& guard) override {
    PooledBatch& batch = batches_[started_++];
    // Loads may still point to a batch that failed, so it stays.
    if (batch.error) return {std::nullopt, batch.error};
    const auto input = [&](size_t column, Rows& room) {
      const Field& field = setup_.collator->columns()[column]->field();
      room = unpack_column(field, batch.records, {0, memory, executor_});
      return Picked{&room};
    };
    Gathered result;
    result.error = Executor::unlocked(
        guard, [&] { result.batch = collate(*batch.request, setup_, memory, executor_, input); });
    batch.gathered = true;
    for (; !batches_.empty() && batches_.front().gathered; --started_) batches_.pop_front();
    pool_.free_before((batches_.empty() ? end_time_ : batches_.front().time) / slab_rows_);
    executor_.wake_one();
    return result;
  }

 private:
  using Iterator = std::list<Load>::iterator;

  // The time of the next batch to gather.
  int64_t now() const { return started_ < batches_.size() ? batches_[started_].time : end_time_; }

  std::vector<float> bytes_of(std::span<const int64_t> rows) const {
    std::vector<float> bytes(rows.size(), bookkeeping_bytes(0));
    std::vector<int64_t> lengths(rows.size());
    for (size_t i = 0; i < setup_.costs.columns.size(); ++i) {
      if (setup_.resident->holds(i)) continue;
      const Column& column = *setup_.collator->columns()[i];
      const ColumnCost& cost = setup_.costs.columns[i];
      if (!cost.is_dense) column.lengths(rows, lengths.data());
      const int64_t fixed = window_bytes(column, cost, 1, 0);
      const int64_t each = cost.is_dense ? 0 : window_bytes(column, cost, 0, 1);
      for (size_t at = 0; at < rows.size(); ++at) {
        bytes[at] += static_cast<float>(fixed + each * lengths[at]);
      }
    }
    return bytes;
  }

  // A new load waits until the threads have nothing else to read, so that few are in the cache.
  bool try_load(Executor::Guard& guard) {
    const int64_t last =
        std::min(is_closed_ ? now() + sizes_.lead : end_time_ - sizes_.reach, failed_at_ - 1);
    if (due_.first_time() > last || reader_.has_task()) return false;
    const int64_t arena_bytes = setup_.budget.window_bytes;
    const int64_t arenas =
        std::clamp<int64_t>(ceil_div(due_.first_bytes(), arena_bytes), 1, setup_.budget.windows);
    if (std::ssize(free_arenas_) < arenas) return false;
    const auto load = loads_.insert(
        loads_.end(), {due_.first_time(), due_.take(last, arena_bytes, arenas * arena_bytes)});
    load->arenas = arenas;
    if (arenas == 1) load->arena = std::move(free_arenas_.back());
    free_arenas_.resize(free_arenas_.size() - arenas);
    Stages stages;
    const std::exception_ptr early = Executor::unlocked(guard, [&] { stages = plan(*load); });
    reader_.start(std::move(stages), [this, load, early](const std::exception_ptr& error) {
      load->job.reset();
      load->is_decoded = true;
      if (early || error) fail(load, early ? early : error);
    });
    return true;
  }

  Stages plan(Load& load) const {
    sort_by_row(load.uses, setup_.costs.rows);
    const std::vector<Run> runs = assign_slots(load.uses, [&](const Use& use, int64_t slot) {
      if (load.slots.empty() || load.slots.back() != slot) load.bytes += std::llround(use.bytes);
      load.slots.push_back(slot);
    });
    const auto& columns = setup_.collator->columns();
    load.arena.reset(load.bytes + kBytesPerBatch * std::ssize(columns), setup_.budget.window_bytes);
    load.job = std::make_unique<ReadJob>(load.arena, setup_.reading.read_bytes);
    for (size_t i = 0; i < columns.size(); ++i) {
      if (setup_.resident->holds(i)) continue;
      load.columns.push_back({i, request_rows(*columns[i], runs, *load.job)});
    }
    return seal(*load.job, setup_);
  }

  // A damaged load is read again in halves, so that the batches before the damage still come.
  void fail(Iterator load, const std::exception_ptr& error) {
    const auto [first, last] = std::ranges::minmax(load->uses, {}, &Use::time);
    if (first.batch != last.batch && is_a<FormatError>(error)) {
      const int64_t middle = std::midpoint(first.time(), last.time());
      const auto late =
          std::ranges::partition(load->uses, [&](const Use& use) { return use.time() <= middle; });
      due_.add_apart({load->uses.begin(), late.begin()});
      due_.add_apart({late.begin(), late.end()});
    } else if (!first.batch->error) {
      first.batch->error = error;
      failed_at_ = std::min(failed_at_, first.time());
    }
    retire(load);
  }

  // What the pool may hold when it takes a row that is needed `distance` rows from now.
  int64_t limit(int64_t distance) const {
    return sizes_.bytes -
           share(sizes_.bytes / kPoolMargin, std::min(distance, sizes_.reach), sizes_.reach);
  }

  // How long after its first use a load's rows are kept. Where rows prove much larger than was
  // reckoned, each block gets a share of the pool: else the first to come would fill it, and the
  // others would be decoded again for every few batches.
  int64_t horizon() const {
    const double excess =
        static_cast<double>(written_bytes_) /
        static_cast<double>(std::max<int64_t>(1, written_rows_) * sizes_.record_bytes);
    if (excess < kGreatExcess || written_bytes_ < sizes_.bytes / 4) return INT64_MAX;
    const int64_t reckoned = std::max(sizes_.reach, sizes_.bytes / sizes_.record_bytes);
    return std::llround(static_cast<double>(reckoned) / excess);
  }

  // A decoded load waits for room, unless the next batch needs its rows or its arena. Even then
  // it lets the batches that are being gathered make room first, lest rows be turned away.
  bool try_keep(Executor::Guard& guard) {
    const auto load = std::ranges::find_if(loads_, [&](const Load& one) {
      const bool is_urgent = started_ == 0 && std::min(one.first_time, due_.first_time()) <= now();
      return one.is_decoded && (is_urgent || pool_.used() + one.bytes <= limit(sizes_.reach));
    });
    if (load == loads_.end()) return false;
    load->is_decoded = false;
    const int64_t time = now();
    if (const std::exception_ptr error = Executor::unlocked(guard, [&] { keep(*load, time); })) {
      fail(load, error);
      return true;
    }
    for (size_t i = 0; i < load->uses.size(); ++i) {
      const Use& use = load->uses[i];
      if (!load->records[i]) {
        due_.add(due_.block_of(use.row), use);
        continue;
      }
      use.batch->records[use.place] = load->records[i];
      --use.batch->missing;
      if (use.time() != time) continue;
      std::ranges::move(load->spilled, std::back_inserter(use.batch->spilled));
      load->spilled.clear();
    }
    retire(load);
    return true;
  }

  // The batch at `time` gets its rows even from a full pool, so there is always progress.
  void keep(Load& load, int64_t time) {
    const int64_t count = std::ssize(load.uses);
    load.records.resize(count);
    const int64_t longest_wait = horizon();
    std::mutex spilling;
    BatchContext{0, heap(), executor_}.share(count, load.bytes, [&](const Ranges& ranges) {
      RecordWriter writer(*setup_.collator, load.columns);
      int64_t first = 0;
      int64_t last = 0;
      int64_t rows = 0;
      int64_t all_bytes = 0;
      const std::function<std::byte*(int64_t)> allocate = [&](int64_t bytes) {
        ++rows;
        all_bytes += bytes;
        std::byte* const record =
            pool_.allocate(last / slab_rows_, bytes, limit(std::max<int64_t>(0, first - time)));
        if (record || first != time) return record;
        last = time;
        const std::lock_guard lock(spilling);
        return load.spilled.emplace_back(heap().allocate(bytes)).get();
      };
      // All the uses of a row share one record, in the slab of the last.
      for_each_in(ranges, [&](int64_t begin) {
        if (begin > 0 && load.slots[begin - 1] == load.slots[begin]) return;
        int64_t end = begin;
        first = INT64_MAX;
        last = -1;
        for (; end < count && load.slots[end] == load.slots[begin]; ++end) {
          const int64_t due = load.uses[end].time();
          first = std::min(first, due);
          if (due - load.first_time <= longest_wait) last = std::max(last, due);
        }
        if (last < 0) return;
        const std::byte* const record = writer.write(load.slots[begin], allocate);
        for (int64_t i = begin; i < end; ++i) {
          if (load.uses[i].time() <= last) load.records[i] = record;
        }
      });
      written_rows_ += rows;
      written_bytes_ += all_bytes;
    });
  }

  void retire(Iterator load) {
    free_arenas_.resize(free_arenas_.size() + load->arenas);
    if (load->arenas == 1) free_arenas_.back() = std::move(load->arena);
    loads_.erase(load);
    executor_.wake_all();
  }

  const EngineSetup& setup_;
  const PoolSizes& sizes_;
  Reader& reader_;
  Executor& executor_;
  RowPool pool_;
  const int64_t slab_rows_;
  // Threads have begun to gather the first `started_`.
  std::deque<PooledBatch> batches_;
  size_t started_ = 0;
  int64_t end_time_ = 0;
  bool is_closed_ = false;
  // The epoch stops at the first batch that fails, so nothing is read for later ones.
  int64_t failed_at_ = INT64_MAX;
  // All records so far, kept or not.
  std::atomic<int64_t> written_rows_ = 0;
  std::atomic<int64_t> written_bytes_ = 0;
  DueBlocks due_;
  std::list<Load> loads_;
  std::vector<Arena> free_arenas_;
};

}  // namespace

std::unique_ptr<Supply> pool_supply(const EngineSetup& setup, Reader& reader, Executor& executor) {
  return std::make_unique<PoolSupply>(setup, reader, executor);
}

}  // namespace batchmill
