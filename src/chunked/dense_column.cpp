#include <algorithm>
#include <deque>
#include <set>

#include "chunked/chunk_work.h"
#include "chunked/cropped_column.h"
#include "chunked/row_cut.h"
#include "core/text.h"

namespace batchmill {
namespace chunked {
namespace {

// Each task has a few words of bookkeeping for each chunk and piece.
constexpr int64_t kLeastWorkBytes = 128;
// A task holds the files of its chunks open together. Each remote one gets a task of its own.
constexpr int64_t kMostLocalFiles = 16;

class ChunkCollector final : public ReadJob::Collector {
 public:
  explicit ChunkCollector(const auto& /*shared_by*/) {}

  void request(const Reader& reader, const View& view, std::span<const Run> runs,
               const Target& target, int64_t read_bytes) {
    reader_ = &reader;
    const Request& request = requests_.emplace_back(Request{&view, target});
    const int64_t height = chunk_rows();
    const int64_t most =
        in_part() ? std::max<int64_t>(1, read_bytes / (chunk_bytes() / height)) : height;
    for_each_piece(
        runs, [&](int64_t row) { return std::min(height - row % height, most); },
        [&](Run run) { pieces_.push_back({run.row, run.count, run.slot, &request}); });
  }

  void add_tasks(ReadJob& job) override {
    if (!std::ranges::is_sorted(pieces_, {}, &Piece::row)) {
      std::ranges::sort(pieces_, {}, &Piece::row);
    }
    std::set<const View*> views;
    std::set<Shape> tiles;
    int64_t used = 0;
    for (const Request& request : requests_) {
      if (!views.insert(request.view).second) continue;
      for (Shape& tile : tiles_of(*request.view, reader_->array->chunk)) tiles.insert(tile);
    }
    tiles_.assign(tiles.begin(), tiles.end());
    for (const Piece& piece : pieces_) used += piece.count * row_bytes(*piece.request);
    group_pieces(job.read_bytes());

    // A task takes a stretch of the (group, tile) pairs. Remote reads are sized as they are stored,
    // at a guess of their compression, since a request costs much more than its bytes.
    const bool remote = reader_->array->source->remote();
    const int64_t task_bytes = job.read_bytes() * (remote && !in_part() ? 4 : 1);
    const int64_t most_chunks = reader_->array->chunks_in_file * (remote ? 1 : kMostLocalFiles);
    const int64_t least_bytes =
        std::max(kLeastWorkBytes, most_chunks > 0 ? task_bytes / most_chunks : 0);
    const int64_t pairs = std::ssize(groups_) * std::ssize(tiles_);
    const bool interleaves = interleaved_planes(*reader_->array) > 1;
    const auto splits_pixels = [&](int64_t pair) {
      const int64_t tile = pair % std::ssize(tiles_);
      return interleaves && tile > 0 && tiles_[tile].back() > tiles_[tile - 1].back();
    };
    for (int64_t begin = 0, end = 0; begin < pairs; begin = end) {
      for (int64_t bytes = 0; end < pairs && (bytes < task_bytes || splits_pixels(end)); ++end) {
        const Group& group = groups_[end / std::ssize(tiles_)];
        // Distant chunks are separate requests, which should not wait for each other.
        if (remote && end > begin && end % std::ssize(tiles_) == 0 && group.follows_gap) break;
        bytes += std::max(group.bytes, least_bytes);
      }
      job.add([this, begin, end, read_bytes = job.read_bytes(),
               used = std::exchange(used, 0)](Scratch& scratch) {
        run(begin, end, read_bytes, scratch);
        scratch.traffic.used += used;
      });
    }
  }

 private:
  // Pieces of one row of chunks, and about what each of its chunks costs to read for them.
  struct Group {
    std::span<const Piece> pieces;
    int64_t bytes;
    bool follows_gap;
  };

  static int64_t row_bytes(const Request& request) {
    return request.target.rows.width * item_size(request.view->leaf.type.dtype);
  }
  int64_t chunk_rows() const { return reader_->array->chunk[reader_->row_axis]; }
  int64_t chunk_bytes() const { return product(reader_->array->chunk) * reader_->array->type.size; }
  // Whether some rows of a chunk can be read without the others.
  bool in_part() const { return reader_->array->filters.empty() && reader_->row_axis == 0; }

  void group_pieces(int64_t read_bytes) {
    const int64_t height = chunk_rows();
    const int64_t whole = chunk_bytes();
    const bool partial = in_part();
    for (size_t begin = 0, end = 0; begin < pieces_.size(); begin = end) {
      const int64_t first = pieces_[begin].row;
      const int64_t chunk_end = (first / height + 1) * height;
      int64_t bytes = 0;
      for (; end < pieces_.size() && pieces_[end].row < chunk_end; ++end) {
        if (partial && end > begin && (pieces_[end].row - first) * (whole / height) >= read_bytes)
          break;
        bytes += std::max(pieces_[end].count * (whole / height), kLeastWorkBytes);
      }
      const Piece* last = begin > 0 ? &pieces_[begin - 1] : nullptr;
      const bool gap = last && (first - last->row - last->count) * (whole / height) >
                                   (partial ? 64 * kKiB : std::max(whole, 64 * kKiB));
      groups_.push_back(
          {std::span(pieces_).subspan(begin, end - begin), partial ? bytes : whole, gap});
    }
  }

  void run(int64_t begin, int64_t end, int64_t read_bytes, Scratch& scratch) const {
    std::vector<ChunkWork> work;
    for (int64_t pair = begin; pair < end; ++pair) {
      const auto pieces = groups_[pair / std::ssize(tiles_)].pieces;
      work.push_back({tiles_[pair % std::ssize(tiles_)], pieces});
      work.back().origin[reader_->row_axis] = pieces[0].row / chunk_rows() * chunk_rows();
    }
    read_chunks(*reader_, work, read_bytes, scratch);
  }

  const Reader* reader_ = nullptr;
  std::deque<Request> requests_;
  std::vector<Piece> pieces_;
  std::vector<Group> groups_;
  std::vector<Shape> tiles_;
};

class DenseColumn final : public Column, public Croppable {
 public:
  DenseColumn(Field field, std::string origin, Reader reader, View view)
      : Column(std::move(field), reader.array->shape[view.row_axis], std::move(origin)),
        reader_(std::move(reader)),
        view_(std::move(view)),
        sources_(reader_.array->require_readable()) {}

  Layout layout() const override {
    const StoredArray& array = *reader_.array;
    const int64_t chunk_bytes =
        product(array.chunk) * std::max(array.type.size, view_.element_bytes);
    const auto filters = std::ssize(array.filters);
    Layout layout;
    layout.chunk_rows = static_cast<double>(chunk_rows());
    layout.remote = array.source->remote();
    layout.implausible = array.is_implausible(rows());
    if (filters > 0) {
      // These two decode through buffers of their own.
      const int id = array.filters[0].id;
      const bool staged = id == codec::kBitshuffle || id == codec::kBlosc2;
      layout.scratch_bytes = chunk_bytes * (filters > 1 || staged || !reader_.direct ? 3 : 2);
      if (const int64_t planes = interleaved_planes(array); planes > 1) {
        layout.scratch_bytes += 2 * planes * chunk_bytes;
      }
    } else {
      layout.scratch_bytes = chunk_bytes / (view_.row_axis == 0 ? array.chunk[0] : 1);
    }
    layout.notes.push_back(reader_.direct ? array.storage_text + "; read directly on all threads"
                                          : array.library_note());
    return layout;
  }

  Blocks blocks(int64_t block_rows) const override {
    // A shape costs a file nothing, but each block takes memory.
    if (rows() / block_rows > 16 * kMiB) require_plausible(*this, rows());
    return Blocks::regular(rows(), chunk_rows(), block_rows);
  }

  void read(std::span<const Run> runs, const Target& target, ReadJob& job) const override {
    if (width_of(field()) == 0) return;
    for (const SourcePtr& source : sources_) job.watch(source);
    auto& collector = reader_.direct && view_.row_axis == 0
                          ? job.collector<ChunkCollector>(*reader_.array)
                          : job.collector<ChunkCollector>(reader_);
    collector.request(reader_, view_, runs, target, job.read_bytes());
  }

  Identity identity() const override {
    return Identity::of("dense", reader_.array->identity(), reader_.members, view_.row_axis,
                        identity_of(view_.ranges));
  }

  ColumnPtr cropped(Cropping& cropping) const override {
    return cropped_column(*this, reader_, view_, cropping);
  }

 private:
  int64_t chunk_rows() const {
    const StoredArray& array = *reader_.array;
    // A row that is spread over many plain chunks takes a read for each, so it is no cheaper alone.
    const bool by_row = reader_.direct && array.filters.empty() && view_.row_axis == 0 &&
                        array.chunks_hold_whole_rows();
    return by_row ? 1 : std::clamp<int64_t>(rows(), 1, array.chunk[view_.row_axis]);
  }

  Reader reader_;
  View view_;
  std::vector<SourcePtr> sources_;
};

// A library hands over the leaf alone, with no padding between its items.
void pack(View& view) {
  view.leaf.offset = 0;
  view.element_bytes = item_size(view.leaf.type.dtype);
  for (size_t axis = view.leaf.dims.size(); axis-- > 0;) {
    view.leaf.steps[axis] = view.element_bytes;
    view.element_bytes *= view.leaf.dims[axis];
  }
}

ColumnPtr ranged_column(ArrayPtr array, Selection selection) {
  std::string origin = member_name(array->origin, selection.members);
  const Shape& shape = array->shape;
  if (selection.row_axis >= shape.size()) {
    fail<FormatError>("{}: expected at least {} axes, found the shape {}", origin,
                      selection.row_axis + 1, shape_text(shape));
  }
  View view{std::move(selection.ranges), selection.row_axis, array->type.size,
            leaf_of(array->type, selection.members)};
  for (size_t axis = view.ranges.size(); axis < shape.size(); ++axis) {
    view.ranges.push_back({0, shape[axis]});
  }
  const Type& type = view.leaf.type;
  if (type.kind != Type::Class::Number) {
    view.leaf.dims.push_back(type.size);
    view.leaf.steps.push_back(1);
  }
  const bool direct = array->index && type.standard;
  if (!direct) pack(view);

  Field field;
  field.dtype = type.dtype;
  field.enum_values = type.enum_values;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (axis != view.row_axis) field.shape.push_back(view.ranges[axis].count);
  }
  field.shape.insert(field.shape.end(), view.leaf.dims.begin(), view.leaf.dims.end());
  Reader reader{std::move(array), view.row_axis, direct, std::move(selection.members)};
  return std::make_shared<DenseColumn>(std::move(field), std::move(origin), std::move(reader),
                                       std::move(view));
}

}  // namespace

}  // namespace chunked

ColumnPtr dense_column(ArrayPtr array, Selection selection) {
  if (selection.slices.empty())
    return chunked::ranged_column(std::move(array), std::move(selection));
  RowCut cut = RowCut::of(*array, selection);
  selection.ranges = cut.delegate(array->shape.size() - 1);
  selection.ranges.insert(selection.ranges.begin() + static_cast<int64_t>(selection.row_axis),
                          {0, array->shape[selection.row_axis]});
  return cut_column(chunked::ranged_column(std::move(array), std::move(selection)), std::move(cut));
}

}  // namespace batchmill
