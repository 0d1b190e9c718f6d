// Each row has a View of its own here, so chunks are listed row by row. A dense column has one for
// all rows, and lists its tiles once.

#include "chunked/cropped_column.h"

#include <algorithm>
#include <deque>
#include <map>

#include "chunked/chunk_work.h"

namespace batchmill::chunked {
namespace {

// A smaller plain row is read whole about as quickly as in part.
constexpr int64_t kLeastCroppedBytes = 32 * kKiB;
// The largest `cheap_gap`.
constexpr int64_t kWidestGap = 64 * kKiB;
// A task holds the files of its chunks open together.
constexpr size_t kMostChunksInTask = 16;

bool is_plain(const Reader& reader) { return reader.direct && reader.array->filters.empty(); }

// The bytes of a plain chunk from the first to the last of a row's items along the axes from
// `first` on.
int64_t span_bytes(const View& view, const Shape& chunk, size_t first) {
  int64_t span = view.element_bytes;
  int64_t step = view.element_bytes;
  for (size_t axis = chunk.size(); axis-- > first; step *= chunk[axis]) {
    const AxisRange& range = view.ranges[axis];
    if (axis != view.row_axis)
      span += std::min((range.count - 1) * range.step, chunk[axis] - 1) * step;
  }
  return span;
}

// The planes of a box lie far apart in a plain chunk. Returns along how many of the first axes it
// is read index by index.
size_t axes_apart(const Reader& reader, const View& view, int64_t gap) {
  if (!is_plain(reader)) return 0;
  const Shape& chunk = reader.array->chunk;
  size_t apart = 0;
  int64_t step = view.element_bytes;
  for (size_t axis = chunk.size(); axis-- > 0 && apart == 0; step *= chunk[axis]) {
    if (axis == view.row_axis || chunk[axis] == 1 || view.ranges[axis].count == 1) continue;
    if (step * view.ranges[axis].step - span_bytes(view, chunk, axis + 1) > gap) apart = axis + 1;
  }
  return apart;
}

class BoxCollector final : public ReadJob::Collector {
 public:
  explicit BoxCollector(const Reader& reader) : reader_(reader) {}

  // The run lies in one row of chunks, and is one row unless `apart` is 0.
  // Each index along the first `apart` axes becomes a row of its own, of a target with more slots.
  void request(View view, size_t apart, const Run& run, const Target& target, size_t axis = 0) {
    if (axis == view.row_axis) ++axis;
    if (axis < apart) {
      const AxisRange range = view.ranges[axis];
      for (int64_t i = 0; i < range.count; ++i) {
        view.ranges[axis] = {range.start + i * range.step, 1};
        request(view, apart, {run.row, 1, run.slot * range.count + i}, target, axis + 1);
      }
      return;
    }
    const Shape& chunk = reader_.array->chunk;
    const View& kept = views_.emplace_back(std::move(view));
    const Request& own = requests_.emplace_back(Request{&kept, target});
    for (Shape& origin : tiles_of(kept, chunk)) {
      origin[kept.row_axis] = run.row / chunk[kept.row_axis] * chunk[kept.row_axis];
      chunks_[std::move(origin)].push_back({run.row, run.count, run.slot, &own});
    }
  }

  void count_as_used(int64_t bytes) { used_ += bytes; }

  void add_tasks(ReadJob& job) override {
    const StoredArray& array = *reader_.array;
    const int64_t chunk_bytes = product(array.chunk) * array.type.size;
    // Requests to a server should not wait for each other.
    const size_t most_chunks = array.source->remote() ? 1 : kMostChunksInTask;
    std::vector<ChunkWork> work;
    int64_t bytes = 0;
    const auto add_task = [&] {
      job.add([this, own = std::exchange(work, {}), read_bytes = job.read_bytes(),
               used = std::exchange(used_, 0)](Scratch& scratch) {
        read_chunks(reader_, own, read_bytes, scratch);
        scratch.traffic.used += used;
      });
      bytes = 0;
    };
    for (auto& [origin, pieces] : chunks_) {
      std::ranges::stable_sort(pieces, {}, &Piece::row);
      for (std::span<const Piece> rest = pieces; !rest.empty();) {
        size_t count = is_plain(reader_) ? 0 : rest.size();
        bytes += count > 0 ? chunk_bytes : 0;
        for (; count < rest.size() && bytes < job.read_bytes(); ++count) {
          bytes += std::max(span_bytes(*rest[count].request->view, array.chunk, 0),
                            cheap_gap(*array.source));
        }
        work.push_back({origin, rest.first(count)});
        rest = rest.subspan(count);
        if (bytes >= job.read_bytes() || work.size() == most_chunks) add_task();
      }
    }
    if (!work.empty()) add_task();
  }

 private:
  const Reader& reader_;
  std::deque<View> views_;
  std::deque<Request> requests_;
  std::map<Shape, std::vector<Piece>> chunks_;
  int64_t used_ = 0;
};

class CroppedColumn final : public Column {
 public:
  /// `axes` has the array's axis for each cut.
  CroppedColumn(Field field, const Column& whole, Reader reader, View view, Cropping cropping,
                std::vector<size_t> axes)
      : Column(std::move(field), whole.rows(), whole.origin()),
        reader_(std::move(reader)),
        view_(std::move(view)),
        cropping_(std::move(cropping)),
        axes_(std::move(axes)),
        apart_(axes_apart(reader_, box(std::nullopt), cheap_gap(*reader_.array->source))),
        layout_(whole.layout()),
        sources_(reader_.array->require_readable()) {
    if (is_plain(reader_)) {
      // It shapes the order, which must not depend on where the file lies.
      const View middle = box(std::nullopt);
      layout_.scratch_bytes =
          span_bytes(middle, reader_.array->chunk, axes_apart(reader_, middle, kWidestGap));
    }
    layout_.notes.emplace_back("only the chunks that a patch touches");
  }

  Layout layout() const override { return layout_; }

  Blocks blocks(int64_t block_rows) const override {
    return Blocks::regular(rows(), static_cast<int64_t>(layout_.chunk_rows), block_rows);
  }

  void read(std::span<const Run> runs, const Target& target, ReadJob& job) const override {
    if (width_of(field()) == 0) return;
    for (const SourcePtr& source : sources_) job.watch(source);
    const View view = box(cropping_.random ? seed_in(job) : std::nullopt);
    const int64_t height = is_plain(reader_) ? 1 : reader_.array->chunk[view.row_axis];
    auto& collector = job.collector<BoxCollector>(reader_);
    for_each_piece(
        runs, [&](int64_t row) { return height - row % height; },
        [&](Run piece) { collector.request(view, apart_, piece, target); });
    collector.count_as_used(decoded_bytes(field(), rows_in(runs), 0));
  }

  Identity identity() const override {
    if (cropping_.random) return {};
    return Identity::of("cropped", reader_.array->identity(), reader_.members, view_.row_axis,
                        identity_of(box(std::nullopt).ranges));
  }

 private:
  View box(std::optional<uint64_t> seed) const {
    View view = view_;
    for (size_t i = 0; i < axes_.size(); ++i) {
      AxisRange& range = view.ranges[axes_[i]];
      range.start += cropping_.cuts[i].start(range.count, seed) * range.step;
      range.count = cropping_.cuts[i].size;
    }
    return view;
  }

  Reader reader_;
  View view_;
  Cropping cropping_;
  std::vector<size_t> axes_;
  size_t apart_;
  Layout layout_;
  std::vector<SourcePtr> sources_;
};

}  // namespace

ColumnPtr cropped_column(const Column& whole, Reader reader, View view, Cropping& cropping) {
  const Shape& chunk = reader.array->chunk;
  const bool is_large = decoded_bytes(whole.field(), 1, 0) >= kLeastCroppedBytes;
  std::vector<size_t> axes;
  for (const AxisCut& cut : cropping.cuts) {
    size_t axis = whole.field().shape.size() - 1 - cut.from_end;
    if (axis >= view.row_axis) ++axis;
    if (axis >= chunk.size() || cut.size > view.ranges[axis].count) return nullptr;
    axes.push_back(axis);
    cropping.saves |= cut.size < view.ranges[axis].count &&
                      (chunk[axis] < reader.array->shape[axis] || (is_plain(reader) && is_large));
  }
  return std::make_shared<CroppedColumn>(cropping.applied_to(whole.field()).value(), whole,
                                         std::move(reader), std::move(view), cropping,
                                         std::move(axes));
}

}  // namespace batchmill::chunked
