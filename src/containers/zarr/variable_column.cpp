// Strings and sequences of variable length, which Zarr keeps inside their chunks.

#include <algorithm>
#include <map>
#include <set>

#include "chunked/row_cut.h"
#include "containers/zarr/array.h"
#include "containers/zarr/framing.h"
#include "core/dtype.h"
#include "core/host.h"
#include "core/string_slots.h"
#include "core/text.h"

namespace batchmill::zarr {
namespace {

constexpr int64_t kMostRowValues = int64_t{1} << 20;
constexpr int kRemoteReaders = 16;

// Where one value of each row is: in which of the column's tiles, and where in that tile's first
// row.
struct Cell {
  size_t tile;
  int64_t offset;
};

// The values of a row of chunks: for each tile, all of them, or none if it was not written.
struct Band {
  std::vector<Scratch> memory;
  std::vector<std::vector<codec::Input>> tiles;
};

// The lengths of the rows in a row of chunks. One stands for all where no chunk was written.
struct Lengths {
  std::vector<std::uint32_t> rows;
  int64_t decoded_bytes = 0;
};

class VariableColumn final : public Column {
 public:
  VariableColumn(Field field, std::shared_ptr<const Array> array, const RowCut& cut,
                 size_t row_axis)
      : Column(std::move(field), array->shape[row_axis], array->origin),
        array_(std::move(array)),
        cut_(cut.identity()),
        row_axis_(row_axis),
        height_(array_->chunk[row_axis]),
        item_bytes_(item_size(this->field().dtype)) {
    const Shape& chunk = array_->chunk;
    std::map<Shape, size_t> numbers;
    cut.visit_items([&](int64_t position) {
      Shape origin(chunk.size());
      int64_t offset = 0;
      for (size_t axis = chunk.size(); axis-- > 0;) {
        if (axis == row_axis) continue;
        const int64_t index = position % array_->shape[axis];
        position /= array_->shape[axis];
        origin[axis] = index - index % chunk[axis];
        offset += index % chunk[axis] * array_->metadata().strides[axis];
      }
      const auto [known, is_new] = numbers.try_emplace(origin, tiles_.size());
      if (is_new) tiles_.push_back(origin);
      cells_.push_back({known->second, offset});
    });
  }

  Layout layout() const override {
    Layout layout;
    layout.chunk_rows = static_cast<double>(band_rows());
    layout.remote = array_->source->remote();
    layout.implausible = array_->is_implausible(rows());
    if (rows() > 0) {
      const auto values = product(array_->chunk) * std::ssize(tiles_);
      const int64_t decoded = lengths_of(0).decoded_bytes;
      layout.scratch_bytes =
          decoded == 0 ? 0 : 2 * decoded + values * int64_t{sizeof(codec::Input)};
    }
    layout.notes.push_back(array_->storage_text + "; read directly on all threads");
    return layout;
  }

  Identity identity() const override {
    const Identity rows = Identity::of("variable", array_->identity(), cut_);
    return row_axis_ == 0 ? rows : Identity::of("along", rows, row_axis_);
  }

  Blocks blocks(int64_t block_rows) const override {
    return Blocks::regular(rows(), band_rows(), block_rows);
  }

  void lengths(std::span<const int64_t> rows, int64_t* out) const override {
    std::vector<int64_t> unknown = unmeasured_bands(rows);
    const int threads = array_->source->remote() ? kRemoteReaders : usable_threads();
    parallel_for(std::ssize(unknown), threads, [&](int64_t i) { lengths_of(unknown[i]); });
    const Lengths* known = nullptr;
    for (int64_t band = -1; const int64_t row : rows) {
      if (std::exchange(band, row / height_) != row / height_) known = &lengths_of(band);
      *out++ = known->rows[known->rows.size() == 1 ? 0 : row % height_];
    }
  }

  void read(std::span<const Run> runs, const Target& target, ReadJob& job) const override {
    std::map<int64_t, std::vector<Run>> by_band;
    for_each_piece(
        runs, [&](int64_t row) { return height_ - row % height_; },
        [&](Run piece) { by_band[piece.row / height_].push_back(piece); });
    job.watch(array_->source);
    for (auto& entry : by_band) {
      job.add(
          [this, target, number = entry.first, own = std::move(entry.second)](Scratch& scratch) {
            const Band band = decode(number, scratch.traffic);
            for (const Run& run : own) {
              for (int64_t i = 0; i < run.count; ++i) {
                naming([&] { return fmt::format("{}: row {}", origin(), run.row + i); },
                       [&] { write_row(band, run.row + i, run.slot + i, target); });
                scratch.traffic.used += target.rows.length(run.slot + i) * item_bytes_;
              }
            }
          });
    }
  }

 private:
  int64_t band_rows() const { return std::clamp<int64_t>(rows(), 1, height_); }

  Band decode(int64_t number, Traffic& traffic) const {
    Band band{std::vector<Scratch>(tiles_.size())};
    for (Shape origin : tiles_) {
      origin[row_axis_] = number * height_;
      Scratch& memory = band.memory[band.tiles.size()];
      auto& values = band.tiles.emplace_back();
      const ChunkPlace place = array_->index->locate_whole({&origin, 1})[0];
      if (!place.source) continue;
      const codec::Output stored = memory.stored.take(place.range.size);
      place.source->read(place.range.address, stored);
      naming([&] { return array_->chunk_text(origin, row_axis_); },
             [&] {
               const codec::Input plain =
                   codec::decode_unsized(array_->filters, stored, kMostChunkBytes, memory);
               values = parse_variable_values(plain, product(array_->chunk), item_bytes_);
               traffic += {.read = place.range.size, .decoded = std::ssize(plain)};
             });
    }
    return band;
  }

  codec::Input value_at(const Band& band, int64_t row, const Cell& cell) const {
    const std::vector<codec::Input>& values = band.tiles[cell.tile];
    if (values.empty()) return array_->fill_value;
    return values[row % height_ * array_->metadata().strides[row_axis_] + cell.offset];
  }

  int64_t length_of(const Band& band, int64_t row) const {
    int64_t bytes = 0;
    for (const Cell& cell : cells_) bytes += std::ssize(value_at(band, row, cell));
    return field().kind == Kind::String ? string_row_bytes(field(), bytes) : bytes / item_bytes_;
  }

  void write_row(const Band& band, int64_t row, int64_t slot, const Target& target) const {
    if (length_of(band, row) != target.rows.length(slot)) {
      fail<Damage>("its chunk was changed after the store was opened; open it again");
    }
    if (field().kind == Kind::String) {
      StringWriter writer(field(), target.rows, slot);
      for (const Cell& cell : cells_) {
        const codec::Input text = value_at(band, row, cell);
        writer.add({reinterpret_cast<const char*>(text.data()), text.size()});
      }
      return;
    }
    codec::Input items = value_at(band, row, cells_[0]);
    if (items.empty()) return;
    std::vector<std::byte> native;
    if (array_->type.parts[0].swapped) {
      native.assign(items.begin(), items.end());
      swap_bytes(native.data(), field().dtype, target.rows.length(slot));
      items = native;
    }
    target.put(target.rows.offsets()[slot], items.data(), field().dtype, target.rows.length(slot));
  }

  std::vector<int64_t> unmeasured_bands(std::span<const int64_t> rows) const {
    std::set<int64_t> unknown;
    const std::lock_guard lock(mutex_);
    for (int64_t band = -1; const int64_t row : rows) {
      if (std::exchange(band, row / height_) != row / height_ && !lengths_.contains(band)) {
        unknown.insert(band);
      }
    }
    return {unknown.begin(), unknown.end()};
  }

  const Lengths& lengths_of(int64_t number) const {
    if (const std::lock_guard lock(mutex_); lengths_.contains(number)) return lengths_.at(number);
    Traffic traffic;
    const Band band = decode(number, traffic);
    Lengths lengths{.decoded_bytes = traffic.decoded};
    const int64_t first = number * height_;
    lengths.rows.resize(traffic.decoded == 0 ? 1 : std::min(height_, rows() - first));
    for (int64_t row = first; std::uint32_t& length : lengths.rows) {
      const int64_t exact = length_of(band, row++);
      if (exact > kMostChunkBytes) {
        fail<FormatError>("{}: row {} is over the limit of {}", origin(), row - 1,
                          bytes_text(kMostChunkBytes));
      }
      length = static_cast<std::uint32_t>(exact);
    }
    const std::lock_guard lock(mutex_);
    return lengths_.try_emplace(number, std::move(lengths)).first->second;
  }

  std::shared_ptr<const Array> array_;
  Identity cut_;
  size_t row_axis_;
  int64_t height_;
  int64_t item_bytes_;
  // The origins of the chunks that hold the first row, and the values of a row in order.
  std::vector<Shape> tiles_;
  std::vector<Cell> cells_;
  mutable Mutex mutex_;
  // Only decoding tells them, so they are kept.
  mutable std::map<int64_t, Lengths> lengths_;
};

}  // namespace

ColumnPtr Array::variable_column(Selection selection) const {
  require_readable();
  if (!selection.ranges.empty()) {
    fail<FormatError>("{}: expected numbers, found a {}", origin, type.text);
  }
  // A loader asks for the length of every row.
  const int64_t rows = shape[selection.row_axis];
  if (is_implausible(rows)) refuse_implausible(origin, rows);
  const RowCut cut = RowCut::of(*this, selection);
  if (product(cut.shape) > kMostRowValues) {
    fail<FormatError>("{}: its rows of {} strings are over the limit of {}", origin,
                      count_text(product(cut.shape)), count_text(kMostRowValues));
  }
  Field field{.kind = Kind::String, .shape = cut.shape};
  if (type.kind == Type::Class::Sequence) {
    field = {.kind = Kind::Ragged, .dtype = type.parts[0].dtype, .shape = {kRaggedAxis}};
  }
  return std::make_shared<VariableColumn>(std::move(field),
                                          std::static_pointer_cast<const Array>(shared_from_this()),
                                          cut, selection.row_axis);
}

}  // namespace batchmill::zarr
