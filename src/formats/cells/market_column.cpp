#include "formats/cells/market_column.h"

#include <algorithm>
#include <deque>
#include <map>

#include "core/interruption.h"
#include "formats/cells/market_reader.h"

namespace batchmill::cells {
namespace {

// In a gzip file, the way back to each piece takes 40 KiB for as long as the file is open.
constexpr int64_t kLeastPieceEntries = 1 << 14;
constexpr int64_t kMostPieceEntries = 1 << 18;
constexpr int64_t kPiecesInSmallFile = 16;

// The cells from `first` up to those of the next piece. `start` may lie within the cell before.
struct Piece {
  MarketReader start;
  int64_t first;
};

// What the pass over the file learns.
struct Survey {
  std::vector<int64_t> lengths;
  std::deque<Piece> pieces;
  bool by_cell = true;
};

// The slots that want some cells, and where the next value of each goes.
class Slots {
 public:
  Slots(std::span<const Run> runs, const Target& target)
      : target_(target), values_(target.for_elements()) {
    for (const Run& run : runs) {
      for (int64_t slot = run.slot; slot < run.slot + run.count; ++slot) {
        const int64_t* offsets = target.rows.offsets();
        slots_.push_back({run.row + slot - run.slot, offsets[slot], offsets[slot + 1]});
        left_ += target.rows.length(slot);
      }
    }
    std::ranges::sort(slots_, {}, &Slot::cell);
  }

  int64_t values_left() const { return left_; }

  void put(int64_t cell, std::int32_t gene, double value, DType dtype) {
    if (cell != std::exchange(cell_, cell))
      own_ = std::ranges::equal_range(slots_, cell, {}, &Slot::cell);
    for (Slot& slot : own_) {
      if (slot.next == slot.end) fail<Damage>("it differs from when it was first read");
      const std::int32_t index = target_.renumbering ? (*target_.renumbering)[gene] : gene;
      visit_indices(target_.rows, [&]<class T>(T* out) { out[slot.next] = static_cast<T>(index); });
      const std::int32_t count = dtype == DType::Int32 ? static_cast<std::int32_t>(value) : 0;
      const void* item = dtype == DType::Int32 ? static_cast<const void*>(&count) : &value;
      values_.put(slot.next++, static_cast<const std::byte*>(item), dtype, 1);
      --left_;
    }
  }

 private:
  struct Slot {
    int64_t cell;
    int64_t next;
    int64_t end;
  };

  const Target& target_;
  Target values_;
  std::vector<Slot> slots_;
  int64_t left_ = 0;
  // The last cell, and its slots.
  int64_t cell_ = -1;
  std::span<Slot> own_;
};

class MarketColumn final : public Column {
 public:
  MarketColumn(SourcePtr file, Field field, int64_t cells, bool rows_are_cells)
      : Column(std::move(field), cells, file->name()),
        file_(std::move(file)),
        rows_are_cells_(rows_are_cells) {}

  Layout layout() const override {
    const Survey& all = survey();
    Layout layout{.scratch_bytes = std::min(file_->size(), kMiB) + 256 * kKiB};
    layout.chunk_rows = std::max(1.0, static_cast<double>(rows()) / std::ssize(all.pieces));
    layout.remote = file_->remote();
    layout.notes = {all.by_cell
                        ? "Matrix Market text; parsed in pieces on all threads"
                        : "Matrix Market text, not in the order of cells; each read parses it all"};
    return layout;
  }

  Blocks blocks(int64_t block_rows) const override {
    Blocks blocks;
    for (size_t i = 0; i < survey().pieces.size(); ++i) {
      const int64_t first = survey().pieces[i].first;
      const int64_t count = end_of(i) - first;
      if (count == 0) continue;
      for (const int64_t end : Blocks::regular(count, count, std::min(count, block_rows)).ends) {
        blocks.ends.push_back(first + end);
      }
    }
    blocks.merge_small(block_rows);
    return blocks;
  }

  void lengths(std::span<const int64_t> rows, int64_t* out) const override {
    const std::vector<int64_t>& all = survey().lengths;
    for (const int64_t row : rows) *out++ = all[row];
  }

  void read(std::span<const Run> runs, const Target& target, ReadJob& job) const override {
    job.watch(file_);
    const std::deque<Piece>& pieces = survey().pieces;
    std::map<size_t, std::vector<Run>> by_piece;
    size_t at = 0;
    const auto room = [&](int64_t row) {
      at = std::ranges::upper_bound(pieces, row, {}, &Piece::first) - pieces.begin() - 1;
      return end_of(at) - row;
    };
    for_each_piece(runs, room, [&](Run run) { by_piece[at].push_back(run); });
    for (auto& [i, own] : by_piece) {
      job.add([this, target, piece = &pieces[i], own = std::move(own)](Scratch& scratch) {
        in_file([&] { parse(*piece, Slots(own, target), scratch.traffic); });
      });
    }
  }

  Identity identity() const override {
    return Identity::of("matrix market", file_, rows_are_cells_);
  }

 private:
  std::int32_t cell_of(const MarketReader::Entry& entry) const {
    return rows_are_cells_ ? entry.row : entry.column;
  }

  int64_t end_of(size_t piece) const {
    const std::deque<Piece>& pieces = survey().pieces;
    return piece + 1 < pieces.size() ? pieces[piece + 1].first : rows();
  }

  void in_file(const std::function<void()>& work) const try {
    naming([&] { return origin(); }, work);
  } catch (const FormatError&) {
    // A file that changed under us looks damaged, but the change is the cause to report.
    file_->check_unchanged();
    throw;
  }

  const Survey& survey() const {
    return *survey_.get([&] {
      std::unique_ptr<Survey> made;
      in_file([&] { made = pass_over_file(); });
      return made;
    });
  }

  std::unique_ptr<Survey> pass_over_file() const {
    MarketReader reader(*file_);
    const MarketHeader& header = reader.header();
    const Shape shape{rows(), field().shape[0]};
    if (header.height != shape[rows_are_cells_ ? 0 : 1] ||
        header.width != shape[rows_are_cells_ ? 1 : 0]) {
      fail<Damage>("it differs from when it was opened");
    }
    const int64_t piece_entries =
        std::clamp(header.entries / kPiecesInSmallFile, kLeastPieceEntries, kMostPieceEntries);
    auto all = std::make_unique<Survey>();
    all->lengths.resize(rows());
    all->pieces.push_back({reader, 0});
    int64_t last = 0;
    while (const std::optional<MarketReader::Entry> entry = reader.next()) {
      const int64_t cell = cell_of(*entry);
      ++all->lengths[cell];
      all->by_cell &= cell >= std::exchange(last, cell);
      if (!all->by_cell || !reader.is_cheap_to_copy()) continue;
      const Piece& piece = all->pieces.back();
      const bool is_full = reader.entries_read() - piece.start.entries_read() >= piece_entries;
      if (is_full && cell >= piece.first && cell + 1 < rows())
        all->pieces.push_back({reader, cell + 1});
    }
    while (!all->by_cell && all->pieces.size() > 1) all->pieces.pop_back();
    return all;
  }

  void parse(const Piece& piece, Slots slots, Traffic& traffic) const {
    const int64_t entry_bytes = item_size(field().dtype) + 4;
    traffic.used += slots.values_left() * entry_bytes;
    MarketReader reader = piece.start;
    while (slots.values_left() > 0) {
      const std::optional<MarketReader::Entry> entry = reader.next();
      if (!entry) fail<Damage>("it differs from when it was first read");
      slots.put(cell_of(*entry), rows_are_cells_ ? entry->column : entry->row, entry->value,
                field().dtype);
    }
    const int64_t parsed = reader.entries_read() - piece.start.entries_read();
    traffic.decoded += parsed * entry_bytes;
    if (parsed > 0) traffic.read += share(file_->size(), parsed, reader.header().entries);
  }

  SourcePtr file_;
  bool rows_are_cells_;
  SlowLazy<std::unique_ptr<Survey>> survey_;
};

}  // namespace

ColumnPtr market_column(SourcePtr file, Field field, int64_t cells, bool rows_are_cells) {
  return std::make_shared<MarketColumn>(std::move(file), std::move(field), cells, rows_are_cells);
}

}  // namespace batchmill::cells
