#include "formats/deferred/deferred_table.h"

#include <algorithm>
#include <cstring>

#include "cache/facts.h"
#include "core/extents.h"
#include "core/interruption.h"
#include "dataset/genes.h"
#include "dataset/transposed_column.h"

namespace batchmill::deferred {
namespace {

// A read of up to this size is not worth sharing among threads.
constexpr int64_t kMostTaskBytes = kMiB;

// What the columns of one table share.
class File {
 public:
  File(Backing backing, const TableSummary& summary, std::optional<cells::Entries> entries)
      : backing_(std::move(backing)) {
    for (const ColumnSummary& column : summary.columns) {
      std::string top = column.name.substr(0, column.name.find('/'));
      if (std::ranges::count(tops_, top) == 0) tops_.push_back(std::move(top));
    }
    if (entries) entries_.get([&] { return needed(*std::move(entries)); });
  }

  const Backing& backing() const { return backing_; }

  // Entries remember the genes' names, so only the first call reads them.
  Table open(const std::string& field) const {
    return cells::select_entries(entries_.get([&] { return needed(backing_.list()); }),
                                 {.fields = std::vector{field}}, backing_.name);
  }

  // Empty if the cache lacks them.
  template <class Number>
  std::vector<Number> recall(const Identity& key) const {
    const auto bytes = backing_.folder ? cache::load_fact(backing_.folder, key) : std::nullopt;
    std::vector<Number> numbers(bytes ? bytes->size() / sizeof(Number) : 0);
    if (!numbers.empty())
      std::memcpy(numbers.data(), bytes->data(), numbers.size() * sizeof(Number));
    return numbers;
  }

  template <class Number>
  void remember(const Identity& key, const std::vector<Number>& numbers) const {
    if (!backing_.folder) return;
    backing_.source->check_unchanged();
    cache::store_fact(backing_.folder, key, kFactLabel, std::as_bytes(std::span(numbers)));
  }

 private:
  cells::Entries needed(cells::Entries entries) const {
    std::erase_if(entries, [&](const cells::Entry& entry) {
      return entry.name != "obs_names" && entry.name != cells::kGenes &&
             std::ranges::count(tops_, entry.name) == 0;
    });
    entries.shrink_to_fit();
    return entries;
  }

  Backing backing_;
  // The entries that hold its fields.
  std::vector<std::string> tops_;
  SlowLazy<cells::Entries> entries_;
};

class DeferredColumn final : public Column, public Traceable {
 public:
  DeferredColumn(std::shared_ptr<const File> file, ColumnSummary summary, int64_t rows,
                 ColumnPtr opened)
      : Column(std::move(summary.field), rows, std::move(summary.origin)),
        file_(std::move(file)),
        name_(std::move(summary.name)),
        layout_(std::move(summary.layout)),
        identity_(summary.identity) {
    if (opened && !closes()) kept_.get([&] { return std::move(opened); });
  }

  Layout layout() const override { return layout_; }
  Identity identity() const override { return identity_; }
  Provenance provenance() const override { return {{{opened()}}}; }

  Blocks blocks(int64_t block_rows) const override {
    if (layout_.transposed) return scattered_blocks(rows(), block_rows);
    const Identity key = Identity::of("blocks 1", *this, block_rows);
    Blocks blocks{file_->recall<int64_t>(key)};
    if (blocks.rows() == rows() && blocks.ends[0] > 0 &&
        std::ranges::adjacent_find(blocks.ends, std::greater_equal{}) == blocks.ends.end()) {
      return blocks;
    }
    blocks = opened()->blocks(block_rows);
    if (!blocks.order) file_->remember(key, blocks.ends);
    return blocks;
  }

  Blocks whole_blocks(int64_t block_rows) const override {
    return layout_.transposed ? transposed_blocks(rows(), block_rows) : blocks(block_rows);
  }

  void lengths(std::span<const int64_t> rows, int64_t* out) const override {
    if (field().kind == Kind::Dense) return Column::lengths(rows, out);
    const auto totals = std::span(*counts()).last(this->rows());
    for (const int64_t row : rows) *out++ = totals[row];
  }

  // A job may take a few rows of each of thousands of files. As tasks, they are opened on all
  // threads, and only a few are open at a time.
  void read(std::span<const Run> runs, const Target& target, ReadJob& job) const override {
    job.watch(file_->backing().source);
    if (field().kind == Kind::Sparse || layout_.in_memory ||
        decoded_bytes(field(), rows_in(runs), 0) > kMostTaskBytes) {
      return open_and_read(runs, target, job);
    }
    job.add([this, runs = std::vector(runs.begin(), runs.end()), target,
             read_bytes = job.read_bytes()](Scratch& scratch) {
      ReadJob own(heap(), read_bytes);
      open_and_read(runs, target, own);
      for (const std::vector<Task>& stage : own.seal()) {
        for (const Task& task : stage) task(scratch);
      }
    });
  }

 private:
  bool closes() const { return file_->backing().closes && !layout_.in_memory; }

  ColumnPtr opened() const {
    const auto open = [&] {
      ColumnPtr column = file_->open(name_).column(name_);
      const Field& own = column->field();
      if (column->rows() != rows() || own.kind != field().kind || own.dtype != field().dtype ||
          own.shape != field().shape || is_transposed(*column) != layout_.transposed ||
          (identity_.known() && column->identity() != identity_)) {
        refuse_difference();
      }
      return column;
    };
    return closes() ? open() : kept_.get(open);
  }

  void open_and_read(std::span<const Run> runs, const Target& target, ReadJob& job) const {
    const ColumnPtr column = opened();
    if (layout_.transposed) {
      adopt_row_counts(*column, counts());
    } else if (field().kind != Kind::Dense) {
      require_lengths(*column, runs);
    }
    column->read(runs, target, job);
    // This keeps it open for as long as its tasks exist.
    if (closes()) job.add_finishing(0, [column](Scratch&) {});
  }

  // The target was made for the lengths that were remembered.
  void require_lengths(const Column& column, std::span<const Run> runs) const {
    std::vector<int64_t> wanted;
    for (const Run& run : runs) {
      for (int64_t i = 0; i < run.count; ++i) wanted.push_back(run.row + i);
    }
    std::vector<int64_t> found(wanted.size());
    column.lengths(wanted, found.data());
    const std::vector<std::uint32_t>& known = *counts();
    const auto known_length = [&](int64_t row) { return int64_t{known[row]}; };
    if (!std::ranges::equal(wanted, found, {}, known_length)) refuse_difference();
  }

  [[noreturn]] void refuse_difference() const {
    file_->backing().source->check_unchanged();
    const cache::CacheFolderPtr& folder = file_->backing().folder;
    fail<FormatError>("{} is no longer as it was when it was first opened{}", origin(),
                      folder ? "; clear the disk cache in " + folder->path() : "");
  }

  const RowCounts& counts() const {
    return counts_.get([&] {
      const Identity key = Identity::of("row counts 1", *this);
      std::vector<std::uint32_t> known = file_->recall<std::uint32_t>(key);
      const int64_t per_row = layout_.transposed ? kCountsPerRow : 1;
      if (std::ssize(known) / per_row == rows()) {
        return std::make_shared<const std::vector<std::uint32_t>>(std::move(known));
      }
      const ColumnPtr column = opened();
      RowCounts counts = layout_.transposed ? row_counts(*column) : all_lengths(*column);
      file_->remember(key, *counts);
      return counts;
    });
  }

  static RowCounts all_lengths(const Column& column) {
    std::vector<std::uint32_t> all(column.rows());
    scan_rows(column.rows(), [&](std::span<const int64_t> rows) {
      std::vector<int64_t> some(rows.size());
      column.lengths(rows, some.data());
      for (size_t i = 0; i < rows.size(); ++i) {
        if (some[i] > UINT32_MAX) {
          fail<FormatError>("{}: row {} holds too many values", column.origin(), rows[i]);
        }
        all[rows[i]] = static_cast<std::uint32_t>(some[i]);
      }
      return true;
    });
    return std::make_shared<const std::vector<std::uint32_t>>(std::move(all));
  }

  std::shared_ptr<const File> file_;
  std::string name_;
  Layout layout_;
  Identity identity_;
  SlowLazy<ColumnPtr> kept_;
  SlowLazy<RowCounts> counts_;
};

Table table_over(TableSummary summary, Backing backing, std::optional<cells::Entries> entries,
                 const Table* opened) {
  const auto file = std::make_shared<const File>(std::move(backing), summary, std::move(entries));
  Table table{.rows = summary.rows,
              .segment_ends = {summary.rows},
              .left_out = std::move(summary.left_out)};
  table.row_names = [file, field = summary.columns[0].name] {
    const auto names = file->open(field).row_names;
    return names ? names() : nullptr;
  };
  for (size_t i = 0; i < summary.columns.size(); ++i) {
    std::string name = summary.columns[i].name;
    table.columns.push_back({std::move(name), std::make_shared<DeferredColumn>(
                                                  file, std::move(summary.columns[i]), table.rows,
                                                  opened ? opened->columns[i].column : nullptr)});
  }
  if (!main_matrix(table)) {
    table.genes = [file, field = table.columns[0].name] { return gene_axis(file->open(field)); };
  }
  return table;
}

}  // namespace

Table deferred_table(TableSummary summary, Backing backing) {
  return table_over(std::move(summary), std::move(backing), std::nullopt, nullptr);
}

Table deferred_table(TableSummary summary, Backing backing, cells::Entries entries,
                     const Table& opened) {
  return table_over(std::move(summary), std::move(backing), std::move(entries), &opened);
}

}  // namespace batchmill::deferred
