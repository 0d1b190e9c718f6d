#include "dataset/transposed_column.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/dtype.h"
#include "core/executor.h"
#include "core/host.h"
#include "core/interruption.h"
#include "dataset/wanted_rows.h"

namespace batchmill {
namespace {

// The stored values are cut into stripes, which are read at once. Each has a place of its own in
// every row, so the result does not depend on timing; that costs 4 bytes a row for each stripe.
// The counts tell, for each stripe and row, how many of the row's values lie in that stripe or an
// earlier one.
constexpr int64_t kStripes = kCountsPerRow;
constexpr int64_t kLeastPieceValues = 64 * kKiB;

// What the tasks of one read share. The offsets take 8 bytes a gene, which is too much to keep for
// each of thousands of files, and little to read beside the whole matrix.
struct Pass {
  Pass(std::span<const Run> runs, int64_t rows) : wanted(runs, rows) {}

  WantedRows wanted;
  SlowLazy<std::vector<int64_t>> offsets;
};

int64_t column_at(std::span<const int64_t> offsets, int64_t value) {
  return std::ranges::upper_bound(offsets, value) - offsets.begin() - 1;
}

// Reads values [begin, end) of a flat column into `room`, on this thread.
std::byte* read_piece(const Column& column, int64_t begin, int64_t end, DType dtype,
                      WorkBuffer& room, Traffic& traffic) {
  const auto target = Target::borrowing(room.take((end - begin) * item_size(dtype)).data(), dtype);
  ReadJob job(heap());
  const Run run{begin, end - begin, 0};
  column.read({&run, 1}, target, job);
  const Traffic moved = job.run(1);
  traffic += {moved.read, moved.decoded, 0};
  return target.rows.values.get();
}

class TransposedColumn final : public Column {
 public:
  TransposedColumn(Field field, int64_t rows, std::string origin, ColumnPtr data, ColumnPtr indices,
                   OffsetsPtr offsets)
      : Column(std::move(field), rows, std::move(origin)),
        data_(std::move(data)),
        indices_(std::move(indices)),
        offsets_(std::move(offsets)) {
    const int64_t chunk =
        std::llround(std::max(data_->layout().chunk_rows, indices_->layout().chunk_rows));
    piece_values_ = ceil_div(kLeastPieceValues, chunk) * chunk;
  }

  Layout layout() const override {
    Layout layout = data_->layout();
    layout.absorb(indices_->layout());
    layout.notes.insert(layout.notes.begin(),
                        "CSC, so any read of rows is a pass over the whole matrix, after one "
                        "over its indices to count them");
    layout.chunk_rows = std::max(1.0, static_cast<double>(rows()));
    layout.in_memory = false;
    layout.transposed = true;
    layout.scratch_bytes += std::min(piece_values_, data_->rows()) * (8 + item_size(field().dtype));
    layout.staging_bytes = sizeof(WantedRows::Place) + sizeof(size_t) + kStripes * sizeof(int64_t);
    return layout;
  }

  Blocks blocks(int64_t block_rows) const override { return scattered_blocks(rows(), block_rows); }
  Blocks whole_blocks(int64_t block_rows) const override {
    return transposed_blocks(rows(), block_rows);
  }

  void lengths(std::span<const int64_t> rows, int64_t* out) const override {
    const std::uint32_t* totals = counts()->data() + (kStripes - 1) * this->rows();
    for (const int64_t row : rows) *out++ = totals[row];
  }

  void read(std::span<const Run> runs, const Target& target, ReadJob& job) const override {
    watch_sources(job);
    const auto pass = std::make_shared<const Pass>(runs, rows());
    for (int64_t stripe = 0; stripe < kStripes; ++stripe) {
      if (stripe_begin(stripe) == stripe_begin(stripe + 1)) continue;
      // A job may read many files, so the last task of each frees its pass.
      job.add([this, stripe, held = std::shared_ptr(pass), target](Scratch& scratch) mutable {
        fill(stripe, *std::exchange(held, {}), target, scratch);
      });
    }
  }

  const RowCounts& counts() const {
    return counts_.get([&] { return count(); });
  }
  void adopt(RowCounts counts) const {
    counts_.get([&] { return std::move(counts); });
  }

  Identity identity() const override {
    return Identity::of("transposed", data_, indices_, offsets_->identity());
  }

 private:
  int64_t stripe_begin(int64_t stripe) const {
    return share(ceil_div(data_->rows(), piece_values_), stripe, kStripes) * piece_values_;
  }

  // Calls `visit` with the bounds of each piece of a stripe, and the row of each value in it.
  template <class Visitor>
  void visit_pieces(int64_t stripe, std::span<const int64_t> offsets, Scratch& scratch,
                    const Visitor& visit) const {
    const int64_t stop = std::min(stripe_begin(stripe + 1), offsets.back());
    for (int64_t begin = std::max(stripe_begin(stripe), offsets.front()), end = 0; begin < stop;
         begin = end) {
      check_interrupt();
      end = std::min(stop, (begin / piece_values_ + 1) * piece_values_);
      const auto* row_of = reinterpret_cast<const int64_t*>(
          read_piece(*indices_, begin, end, DType::Int64, scratch.decoded, scratch.traffic));
      const int64_t count = rows();
      const int64_t* bad = std::find_if(row_of, row_of + (end - begin),
                                        [&](int64_t row) { return row < 0 || row >= count; });
      if (bad != row_of + (end - begin)) {
        fail<FormatError>("{} holds the index {} in column {}, but there are only {} rows",
                          indices_->origin(), *bad, column_at(offsets, begin + (bad - row_of)),
                          count);
      }
      visit(begin, end, row_of);
    }
  }

  RowCounts count() const {
    const std::vector<int64_t> offsets = offsets_->load();
    std::vector<std::uint32_t> counts(kStripes * rows());
    ReadJob job(heap());
    for (int64_t stripe = 0; stripe < kStripes; ++stripe) {
      if (stripe_begin(stripe) == stripe_begin(stripe + 1)) continue;
      job.add([&, stripe, own = counts.data() + stripe * rows()](Scratch& scratch) {
        visit_pieces(
            stripe, offsets, scratch, [&](int64_t begin, int64_t end, const int64_t* row_of) {
              for (int64_t i = 0; i < end - begin; ++i) {
                if (++own[row_of[i]] > UINT32_MAX / kStripes) {
                  fail<FormatError>("{}: row {} holds too many values", origin(), row_of[i]);
                }
              }
            });
      });
    }
    job.run(usable_threads());
    for (int64_t at = rows(); at < std::ssize(counts); ++at) counts[at] += counts[at - rows()];
    return std::make_shared<const std::vector<std::uint32_t>>(std::move(counts));
  }

  // Tasks read through jobs of their own, so the outer one has to be told what they depend on.
  void watch_sources(ReadJob& job) const {
    if (data_->rows() == 0) return;
    ReadJob never_run(heap());
    const Run first{0, 1, 0};
    request_rows(*data_, {&first, 1}, never_run);
    for (const SourcePtr& source : never_run.watched()) job.watch(source);
  }

  // The elements of `out` that a stripe fills, for each wanted place. Counts that were adopted may
  // be wrong, so they are held against the rows' lengths.
  std::vector<Range> rooms_in(int64_t stripe, const WantedRows& wanted, const Rows& out) const {
    const std::uint32_t* own = counts()->data() + stripe * rows();
    const bool is_first = stripe_begin(stripe) == 0;
    const bool is_last = stripe_begin(stripe + 1) >= data_->rows();
    std::vector<Range> rooms;
    rooms.reserve(wanted.places().size());
    for (const auto& [row, slot] : wanted.places()) {
      const int64_t first = out.offsets()[slot];
      const int64_t stop = out.offsets()[slot + 1];
      const int64_t begin = first + (stripe == 0 ? 0 : own[row - rows()]);
      const int64_t end = first + own[row];
      if (begin > end || end > stop || (is_first && begin != first) || (is_last && end != stop)) {
        refuse_change();
      }
      rooms.push_back({begin, end});
    }
    return rooms;
  }

  void fill(int64_t stripe, const Pass& pass, const Target& target, Scratch& scratch) const {
    const Rows& out = target.rows;
    const WantedRows& wanted = pass.wanted;
    std::vector<Range> rooms = rooms_in(stripe, wanted, out);
    const int64_t entry_bytes = item_size(field().dtype) + item_size(indices_->field().dtype);
    for (const Range& room : rooms) scratch.traffic.used += (room.end - room.begin) * entry_bytes;

    const std::vector<int64_t>& offsets = pass.offsets.get([&] { return offsets_->load(); });
    const IndexMap& map = target.renumbering;
    const int64_t size = item_size(out.dtype);
    visit_pieces(stripe, offsets, scratch, [&](int64_t begin, int64_t end, const int64_t* row_of) {
      const std::byte* values =
          read_piece(*data_, begin, end, out.dtype, scratch.stored, scratch.traffic);
      const auto scatter = [&]<class Index>(Index* indices, auto bytes) {
        for (int64_t at = begin, column = column_at(offsets, begin); at < end; ++column) {
          const auto index = static_cast<Index>(map ? (*map)[column] : column);
          for (const int64_t stop = std::min(end, offsets[column + 1]); at < stop; ++at) {
            for (auto [place, last] = wanted.find(row_of[at - begin]); place < last; ++place) {
              const int64_t to = rooms[place].begin++;
              if (to >= rooms[place].end) refuse_change();
              indices[to] = index;
              std::memcpy(out.values.get() + to * bytes, values + (at - begin) * bytes, bytes);
            }
          }
        }
      };
      visit_indices(out, [&](auto* indices) {
        if (size == 4) return scatter(indices, std::integral_constant<int64_t, 4>{});
        scatter(indices, size);
      });
    });
    if (std::ranges::any_of(rooms, [](const Range& room) { return room.begin < room.end; }))
      refuse_change();
  }

  [[noreturn]] void refuse_change() const {
    fail<FormatError>("{} has changed since its rows were counted", origin());
  }

  ColumnPtr data_;
  ColumnPtr indices_;
  OffsetsPtr offsets_;
  int64_t piece_values_ = 0;
  SlowLazy<RowCounts> counts_;
};

}  // namespace

ColumnPtr transposed_column(std::string origin, ColumnPtr data, ColumnPtr indices,
                            OffsetsPtr offsets, int64_t rows) {
  // The parts of a CSC matrix are those of its transpose as CSR, and are checked as such.
  Field field = sparse_column(origin, data, indices, offsets, rows)->field();
  if (offsets->rows() > INT32_MAX) {
    fail<FormatError>("{}: expected at most {} columns, found {}", origin, INT32_MAX,
                      offsets->rows());
  }
  // Any row takes a pass over all the indices, but for room that the writer only reserved.
  if (is_implausible(indices->rows(), 0) && indices->layout().implausible) {
    require_plausible(*indices, offsets->get().back());
  }
  field.shape = {offsets->rows()};
  return std::make_shared<TransposedColumn>(std::move(field), rows, std::move(origin),
                                            std::move(data), std::move(indices),
                                            std::move(offsets));
}

bool is_transposed(const Column& column) {
  return dynamic_cast<const TransposedColumn*>(&undescribed(column)) != nullptr;
}

RowCounts row_counts(const Column& column) {
  return dynamic_cast<const TransposedColumn&>(undescribed(column)).counts();
}

void adopt_row_counts(const Column& column, RowCounts counts) {
  dynamic_cast<const TransposedColumn&>(undescribed(column)).adopt(std::move(counts));
}

}  // namespace batchmill
