#include <algorithm>
#include <atomic>
#include <map>
#include <numeric>

#include "arrow/decoder.h"
#include "arrow/parquet.h"
#include "core/host.h"
#include "core/text.h"

namespace batchmill::arrow {
namespace {

constexpr int64_t kPartBytes = kMiB;
// A dictionary hides how large the strings are that it stands for.
constexpr int64_t kMostStringsInPart = 1024;
// The host holds a page as stored and as expanded, and a part as levels and as values.
constexpr int64_t kPartsInScratch = 6;

std::vector<int64_t> lengths_of(const Column& column, int64_t first, int64_t count) {
  std::vector<int64_t> rows(count);
  std::iota(rows.begin(), rows.end(), first);
  std::vector<int64_t> lengths(count);
  column.lengths(rows, lengths.data());
  return lengths;
}

class ParquetColumn final : public Column {
 public:
  ParquetColumn(std::shared_ptr<const RowGroups> groups, size_t leaf, ParquetFile::Leaf sizes,
                Field field, std::string origin)
      : Column(std::move(field), groups->starts.back(), std::move(origin)),
        groups_(std::move(groups)),
        starts_(groups_->starts),
        leaf_(leaf),
        group_bytes_(std::move(sizes.decoded_bytes)),
        stored_bytes_(std::move(sizes.stored_bytes)),
        lengths_(group_bytes_.size()),
        measured_(group_bytes_.size()) {}

  Layout layout() const override {
    Layout layout;
    double squares = 0;
    for (int64_t group = 0; group < std::ssize(group_bytes_); ++group) {
      const int64_t rows = rows_in(group);
      if (rows == 0) continue;
      squares += static_cast<double>(rows) * static_cast<double>(rows);
      const int64_t part = std::min(share(group_bytes_[group], part_rows(group), rows), kGiB);
      layout.scratch_bytes = std::max(layout.scratch_bytes, kPartsInScratch * part);
    }
    // The size of the group that a row is in, on average: a short last one counts for little.
    if (rows() > 0) layout.chunk_rows = squares / static_cast<double>(rows());
    layout.remote = groups_->source->remote();
    layout.implausible = is_implausible(rows(), groups_->source->size());
    layout.transposed = field().kind != Kind::Dense;
    layout.notes = {"Parquet row groups; decoded by pyarrow"};
    return layout;
  }

  Blocks blocks(int64_t block_rows) const override {
    require_plausible(*this, rows());
    Blocks blocks;
    for (int64_t group = 0; group < std::ssize(group_bytes_); ++group) {
      const int64_t rows = rows_in(group);
      if (rows == 0) continue;
      for (const int64_t end : Blocks::regular(rows, rows, std::min(rows, block_rows)).ends) {
        blocks.ends.push_back(starts_[group] + end);
      }
    }
    blocks.merge_small(block_rows);
    return blocks;
  }

  void lengths(std::span<const int64_t> rows, int64_t* out) const override {
    const std::vector<int64_t>* own = nullptr;
    int64_t group = 0;
    for (const int64_t row : rows) {
      if (!own || row < starts_[group] || row >= starts_[group + 1]) {
        group = group_of(row);
        own = &lengths_in(group);
      }
      *out++ = (*own)[row - starts_[group]];
    }
  }

  void read(std::span<const Run> runs, const Target& target, ReadJob& job) const override {
    job.watch(groups_->source);
    std::map<int64_t, std::vector<Run>> by_group;
    const auto room = [&](int64_t row) { return starts_[group_of(row) + 1] - row; };
    for_each_piece(runs, room, [&](Run run) {
      const int64_t group = group_of(run.row);
      by_group[group].push_back({run.row - starts_[group], run.count, run.slot});
    });
    for (auto& [group, own] : by_group) {
      std::ranges::sort(own, {}, &Run::row);
      job.add([this, target, group = group, own = std::move(own)](Scratch& scratch) {
        read_group(group, own, target, scratch.traffic);
      });
    }
  }

  Identity identity() const override { return Identity::of("parquet", groups_->source, leaf_); }

 private:
  int64_t rows_in(int64_t group) const { return starts_[group + 1] - starts_[group]; }

  int64_t group_of(int64_t row) const {
    return std::ranges::upper_bound(starts_, row) - starts_.begin() - 1;
  }

  int64_t part_rows(int64_t group) const {
    const int64_t row_bytes = std::max<int64_t>(8, group_bytes_[group] / rows_in(group));
    const int64_t most = field().kind == Kind::String ? kMostStringsInPart : INT64_MAX;
    return std::clamp<int64_t>(kPartBytes / row_bytes, 1, std::min(most, rows_in(group)));
  }

  // A part must be what the file's schema and footer promised, since room was made for that.
  ColumnPtr next_part(const ParquetFile::Parts& parts, int64_t rows_left) const {
    Owned<ArrowSchema> schema;
    const auto batch = std::make_shared<Owned<ArrowArray>>();
    if (!parts(&schema, batch.get())) fail<Damage>("it ends {} rows early", rows_left);
    if (batch->length > rows_left) fail<Damage>("it has more rows than the footer says");
    const std::vector<DecodedField> leaves =
        decode({&schema, batch.get(), batch->offset, batch->length, batch},
               [](const std::string&) { return true; });
    if (leaves.size() != 1) fail<Damage>("it decodes to {} columns", leaves.size());
    if (!leaves[0].column) fail<Damage>("{}", leaves[0].problem);
    const Field& own = leaves[0].column->field();
    if (own.kind != field().kind || own.dtype != field().dtype || own.shape != field().shape ||
        own.categories) {
      fail<Damage>("expected {}, found {}", type_text(field()), type_text(own));
    }
    return leaves[0].column;
  }

  // Calls `visit` with each part and its first row, until the group's row `end`. Pages cannot be
  // skipped, so it always starts from the first.
  void scan(int64_t group, int64_t end,
            const std::function<void(const Column&, int64_t)>& visit) const try {
    naming([&] { return fmt::format("{}: row group {}", origin(), group); },
           [&] {
             const ParquetFile::Parts parts = groups_->file->read(leaf_, group, part_rows(group));
             for (int64_t first = 0; first < end;) {
               check_interrupt();
               const ColumnPtr part = next_part(parts, rows_in(group) - first);
               visit(*part, first);
               first += part->rows();
             }
           });
  } catch (const FormatError&) {
    // A file that changed under us looks damaged, but the change is the cause to report.
    groups_->source->check_unchanged();
    throw;
  }

  // No lock is held while it decodes, so that Ctrl-C and a fork need not wait for a large group.
  const std::vector<int64_t>& lengths_in(int64_t group) const {
    std::vector<int64_t> all;
    if (!measured_[group]) {
      scan(group, rows_in(group), [&](const Column& part, int64_t) {
        std::ranges::copy(lengths_of(part, 0, part.rows()), std::back_inserter(all));
      });
      all.shrink_to_fit();
      groups_->source->check_unchanged();
    }
    const auto& known = lengths_[group].get([&] { return std::move(all); });
    measured_[group] = true;
    return known;
  }

  // `runs` count from the group's start, in rising order.
  void read_group(int64_t group, std::span<const Run> runs, const Target& target,
                  Traffic& traffic) const {
    const int64_t rows = rows_in(group);
    int64_t end = 0;
    for (const Run& run : runs) end = std::max(end, run.row + run.count);
    traffic.used += share(group_bytes_[group], batchmill::rows_in(runs), rows);
    traffic.read += share(stored_bytes_[group], end, rows);
    traffic.decoded += share(group_bytes_[group], end, rows);
    scan(group, end, [&](const Column& part, int64_t first) {
      while (!runs.empty() && runs[0].row + runs[0].count <= first) runs = runs.subspan(1);
      std::vector<Run> own;
      for (const Run& run : runs) {
        if (run.row >= first + part.rows()) break;
        const int64_t begin = std::max(run.row, first);
        const int64_t count = std::min(run.row + run.count, first + part.rows()) - begin;
        if (count > 0) own.push_back({begin - first, count, run.slot + begin - run.row});
      }
      if (!own.empty()) copy_part(part, own, target);
    });
  }

  static void copy_part(const Column& part, std::span<const Run> runs, const Target& target) {
    if (part.field().kind != Kind::Dense) {
      const std::vector<int64_t> lengths = lengths_of(part, 0, part.rows());
      for (const Run& run : runs) {
        for (int64_t i = 0; i < run.count; ++i) {
          if (lengths[run.row + i] == target.rows.length(run.slot + i)) continue;
          fail<Damage>("a row is not as long as it was when it was first read");
        }
      }
    }
    ReadJob job(heap());
    part.read(runs, target, job);
    job.run(1);
  }

  std::shared_ptr<const RowGroups> groups_;
  const std::vector<int64_t>& starts_;
  size_t leaf_;
  std::vector<int64_t> group_bytes_;
  std::vector<int64_t> stored_bytes_;
  std::vector<Lazy<std::vector<int64_t>>> lengths_;
  mutable std::vector<std::atomic<bool>> measured_;
};

}  // namespace

ColumnPtr parquet_column(std::shared_ptr<const RowGroups> groups, size_t leaf,
                         ParquetFile::Leaf sizes, Field field, std::string origin) {
  return std::make_shared<ParquetColumn>(std::move(groups), leaf, std::move(sizes),
                                         std::move(field), std::move(origin));
}

}  // namespace batchmill::arrow
