#include "cache/cached_column.h"

#include <algorithm>
#include <limits>
#include <mutex>

#include "cache/entry.h"
#include "codec/row_record.h"
#include "core/host.h"
#include "dataset/base_columns.h"

namespace batchmill::cache {
namespace {

using codec::Unselected;

// After the job has made sure that no source has changed.
constexpr int kWritingNesting = -1;
// Beyond any real column, and within what an index can address.
constexpr int64_t kMostRows = int64_t{1} << 48;
constexpr int64_t kMostTaskRows = 2048;
constexpr int64_t kTaskBytes = 512 * kKiB;

int64_t row_bytes(const Rows& rows, int64_t slot) {
  if (!rows.offsets_data) return rows.stride();
  return rows.length(slot) * (rows.stride() + (rows.indices ? item_size(rows.index_dtype) : 0));
}

// Cuts runs into the shares of tasks.
std::vector<std::vector<Run>> task_runs(std::span<const Run> runs, const Rows& rows) {
  std::vector<std::vector<Run>> tasks;
  int64_t count = kMostTaskRows;
  int64_t bytes = 0;
  for (const Run& run : runs) {
    for (int64_t i = 0; i < run.count; ++i, ++count) {
      const int64_t own = row_bytes(rows, run.slot + i);
      if (count == kMostTaskRows || bytes + own > kTaskBytes) {
        tasks.emplace_back();
        count = bytes = 0;
      }
      if (i == 0 || count == 0) tasks.back().push_back({run.row + i, 0, run.slot + i});
      ++tasks.back().back().count;
      bytes += own;
    }
  }
  return tasks;
}

std::vector<Item> items_by_row(std::span<const Run> runs) {
  std::vector<Item> items;
  for (const Run& run : runs) {
    for (int64_t i = 0; i < run.count; ++i) items.push_back({run.row + i, run.slot + i});
  }
  if (!std::ranges::is_sorted(items, {}, &Item::row)) std::ranges::sort(items, {}, &Item::row);
  return items;
}

class FillingColumn : public ForwardingColumn {
 public:
  FillingColumn(const CacheFolderPtr& folder, const ColumnPtr& base, const Identity& identity,
                Unselected unselected)
      : ForwardingColumn(base->field(), base),
        unselected_(unselected),
        entry_(folder, identity, rows(), origin()) {}

  void read(std::span<const Run> runs, const Target& target, ReadJob& job) const final {
    // Records are rows of this field as it is.
    if (target.renumbering || !target.takes_raw(field().dtype))
      return base().read(runs, target, job);
    std::vector<Run> all(runs.begin(), runs.end());
    const std::shared_ptr<OpenEntry> open = entry_.open();
    const Parted parted = open ? open->part(std::move(all)) : Parted{{}, std::move(all)};
    if (!parted.held.empty()) read_held(open, parted.held, target, job);
    if (parted.missing.empty()) return;
    base().read(parted.missing, target, job);
    if (!entry_.is_growing()) return;
    for (std::vector<Run>& some : task_runs(parted.missing, target.rows)) {
      job.add_finishing(kWritingNesting,
                        [this, some = std::move(some), rows = target.rows](Scratch& scratch) {
                          if (entry_.is_growing()) write(some, rows, scratch);
                        });
    }
  }

 protected:
  virtual void read_held(const std::shared_ptr<OpenEntry>& /*open*/, std::span<const Run> /*runs*/,
                         const Target& /*target*/, ReadJob& /*job*/) const {}

  const Header& header() const { return entry_.header(); }

  // Reads rows from their source now, on this thread, and stores them again.
  void mend(std::vector<Run> runs, const Target& target, int64_t read_bytes,
            Scratch& scratch) const {
    std::ranges::sort(runs, {}, &Run::row);
    ReadJob job(heap(), read_bytes);
    base().read(runs, target, job);
    for (const std::vector<Task>& stage : job.seal()) {
      for (const Task& task : stage) {
        check_interrupt();
        task(scratch);
      }
    }
    for (const std::vector<Run>& some : task_runs(runs, target.rows)) {
      if (!write(some, target.rows, scratch)) break;
    }
  }

 private:
  bool write(std::span<const Run> runs, const Rows& rows, Scratch& scratch) const {
    const auto bound = [&](const Item& item) {
      return codec::record_bound(field(), rows, item.slot);
    };
    std::vector<Item> items = items_by_row(runs);
    items.erase(std::ranges::unique(items, {}, &Item::row).begin(), items.end());
    std::erase_if(items, [&](const Item& item) {
      return bound(item) > std::numeric_limits<std::uint32_t>::max();
    });
    std::vector<Bytes> records;
    records.reserve(items.size());
    if (field().kind == Kind::Dense) {
      for (const Item& item : items) records.emplace_back(rows.at(item.slot), rows.stride());
    } else {
      int64_t bytes = 0;
      for (const Item& item : items) bytes += bound(item);
      std::byte* out = scratch.stored.take(bytes).data();
      codec::RowPacker packer;
      for (const Item& item : items) {
        records.emplace_back(
            out, codec::write_record(field(), rows, item.slot, unselected_, packer, out));
        out += records.back().size();
      }
    }
    return entry_.write(items, records, scratch.spare);
  }

  Unselected unselected_;
  mutable Entry entry_;
};

class CachedColumn final : public FillingColumn {
 public:
  using FillingColumn::FillingColumn;

 private:
  // The damaged rows of one read. They are mended together, so that a chunk is decoded once.
  struct Damaged {
    std::mutex mutex;
    std::vector<Run> runs;
  };

  void read_held(const std::shared_ptr<OpenEntry>& open, std::span<const Run> runs,
                 const Target& target, ReadJob& job) const override {
    const auto damaged = std::make_shared<Damaged>();
    for (std::vector<Run>& some : task_runs(runs, target.rows)) {
      job.add([this, open, damaged, some = std::move(some), rows = target.rows](Scratch& scratch) {
        std::vector<Item> items = items_by_row(some);
        const std::vector<Run> failed =
            read_records(open->file(), header(), field(), items, rows, kTaskBytes, scratch);
        const std::lock_guard lock(damaged->mutex);
        damaged->runs.insert(damaged->runs.end(), failed.begin(), failed.end());
      });
    }
    job.add_finishing(target.nesting + 1,
                      [this, damaged, target, bytes = job.read_bytes()](Scratch& scratch) {
                        if (!damaged->runs.empty()) mend(damaged->runs, target, bytes, scratch);
                      });
  }
};

// What the reads of a ProbingColumn have found.
struct Probe {
  bool has_entry = false;
  bool lacks_rows = false;
};

// It reads no rows, and only notes whether they are at hand.
class ProbingColumn final : public ForwardingColumn {
 public:
  ProbingColumn(const CacheFolderPtr& folder, const ColumnPtr& base, const Identity& identity,
                Unselected /*unselected*/, Probe* probe)
      : ForwardingColumn(base->field(), base),
        open_(Entry(folder, identity, rows(), origin()).open()),
        probe_(probe) {
    probe->has_entry = open_ && open_->seems_in_memory();
  }

  void read(std::span<const Run> runs, const Target& /*target*/, ReadJob& /*job*/) const override {
    probe_->lacks_rows |= !open_->part({runs.begin(), runs.end()}).missing.empty();
  }

 private:
  std::shared_ptr<OpenEntry> open_;
  Probe* probe_;
};

template <class Wrapper, class... More>
ColumnPtr wrap(const CacheFolderPtr& folder, const ColumnPtr& column, Unselected unselected,
               More... more) {
  bool wrapped = false;
  const ColumnPtr view = column->with_base([&](const ColumnPtr& base) {
    const ColumnPtr inner = wrap<Wrapper>(folder, base, unselected, more...);
    wrapped = inner != nullptr;
    return wrapped ? inner : base;
  });
  if (view) return wrapped ? view : nullptr;
  Identity identity = Identity::of("rows", *column);
  const Field& field = column->field();
  if (!identity.known()) return nullptr;
  if (is_matrix(field) || width_of(field) == 0 || column->rows() > kMostRows) return column;
  // With no entries to leave out, one entry serves all transforms.
  if (!identity.ignores_entries()) unselected = Unselected::Keep;
  identity.add(unselected);
  return std::make_shared<Wrapper>(folder, column, identity, unselected, more...);
}

}  // namespace

ColumnPtr cached_column(const CacheFolderPtr& folder, const ColumnPtr& column,
                        Unselected unselected) {
  return wrap<CachedColumn>(folder, column, unselected);
}

ColumnPtr filling_column(const CacheFolderPtr& folder, const ColumnPtr& column,
                         Unselected unselected) {
  return wrap<FillingColumn>(folder, column, unselected);
}

bool is_at_hand(const CacheFolderPtr& folder, const ColumnPtr& column, Unselected unselected) {
  constexpr int64_t kStepRows = 1 << 16;
  Probe probe;
  const ColumnPtr probing = wrap<ProbingColumn>(folder, column, unselected, &probe);
  if (!probe.has_entry) return false;
  ReadJob job(heap());
  for (int64_t row = 0; row < column->rows() && !probe.lacks_rows; row += kStepRows) {
    check_interrupt();
    const Run run{row, std::min(kStepRows, column->rows() - row), 0};
    probing->read({&run, 1}, {}, job);
  }
  return !probe.lacks_rows;
}

std::string uncached_text(const Column& column) {
  return fmt::format(
      "{} is not cached on disk, since a change to its source could not be told. That takes a "
      "local file, or a URL with an ETag or a date and with no query but a signature",
      column.origin());
}

}  // namespace batchmill::cache
