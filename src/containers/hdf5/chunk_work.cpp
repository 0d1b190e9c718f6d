#include "containers/hdf5/chunk_work.h"

#include <algorithm>
#include <map>

#include "core/text.h"

namespace batchmill::hdf5 {
namespace {

// One chunk, with a TileCopy for each view that wants a part of it.
class Tile {
 public:
  Tile(const StoredArray& array, const Shape& shape, const ChunkWork& work,
       bool one_element = false)
      : array_(&array), shape_(&shape), work_(&work), one_element_(one_element) {}

  const ChunkWork& work() const { return *work_; }
  size_t row_axis() const { return work_->pieces[0].request->view->row_axis; }
  int64_t row_of(const Piece& piece) const { return piece.row - work_->origin[row_axis()]; }

  const TileCopy& copier(const Piece& piece) {
    const View* view = piece.request->view;
    return copiers_.try_emplace(view, *view, *shape_, work_->origin, one_element_).first->second;
  }

  // `bytes` holds the chunk from its byte `first`.
  void copy(std::span<const Piece> pieces, const std::byte* bytes, int64_t first = 0) {
    for (const Piece& piece : pieces) {
      const TileCopy& own = copier(piece);
      if (own.empty()) continue;
      own.copy(bytes + (own.begin(row_of(piece)) - first), piece.count, piece.slot,
               piece.request->target);
    }
  }

  template <class Work>
  void named(const Work& run) const {
    naming(
        [&] {
          const int64_t row = work_->origin[row_axis()];
          const int64_t end =
              std::min(row + array_->chunk()[row_axis()], array_->shape()[row_axis()]);
          return fmt::format("{}: the chunk of rows {} to {}", array_->node().origin(), row,
                             end - 1);
        },
        run);
  }

 private:
  const StoredArray* array_;
  const Shape* shape_;
  const ChunkWork* work_;
  bool one_element_;
  std::map<const View*, TileCopy> copiers_;
};

// Bytes of the file: a whole filtered chunk, or the part of a plain one that one piece needs.
struct Extent {
  int64_t address;
  int64_t size;
  Tile* tile;
  const ChunkPlace* place;
  const Piece* piece;
};

std::byte* destination(const Extent& extent) {
  const Piece* piece = extent.piece;
  if (!piece) return nullptr;
  return extent.tile->copier(*piece).destination(piece->count, piece->slot, piece->request->target);
}

void unpack(const StoredArray& array, const Extent& extent, codec::Input stored, Scratch& scratch) {
  Tile& tile = *extent.tile;
  tile.named([&] {
    if (extent.piece) {
      return tile.copy({extent.piece, 1}, stored.data(), extent.address - extent.place->address);
    }
    const int64_t plain_bytes = product(array.chunk()) * array.type().size;
    // A chunk that is wanted whole and as it is can be decoded in its final place.
    const Piece& first = tile.work().pieces[0];
    const TileCopy& copier = tile.copier(first);
    const int64_t row = tile.row_of(first);
    std::byte* out = nullptr;
    if (tile.work().pieces.size() == 1 && !copier.empty() &&
        copier.end(row, first.count) - copier.begin(row) == plain_bytes) {
      out = copier.destination(first.count, first.slot, first.request->target);
    }
    const codec::Input plain = codec::decode_chunk(array.filters(), extent.place->skipped_filters,
                                                   stored, plain_bytes, scratch, out);
    scratch.traffic.decoded += plain_bytes;
    if (plain.data() != out) tile.copy(tile.work().pieces, plain.data());
  });
}

void announce(const ByteSource& source, std::span<const Extent> extents) {
  const int64_t gap = cheap_gap(source);
  std::vector<ByteRange> ranges;
  for (const Extent& extent : extents) {
    if (ranges.empty() || extent.address > ranges.back().end() + gap)
      ranges.push_back({extent.address});
    ranges.back().size =
        std::max(ranges.back().size, extent.address + extent.size - ranges.back().address);
  }
  source.will_read(ranges);
}

void fetch(const StoredArray& array, std::span<const Extent> extents, int64_t read_bytes,
           Scratch& scratch) {
  const ByteSource& source = *array.source();
  const int64_t gap = cheap_gap(source);
  // A large local read that can go straight to its place is cheaper alone than merged.
  const auto stands_alone = [&](const Extent& extent) {
    return !source.remote() && extent.size >= gap && destination(extent);
  };
  while (!extents.empty()) {
    const int64_t begin = extents[0].address;
    int64_t end = begin + extents[0].size;
    size_t count = 1;
    for (; count < extents.size() && !stands_alone(extents[0]); ++count) {
      const Extent& next = extents[count];
      const int64_t next_end = std::max(end, next.address + next.size);
      if (next.address > end + gap || next_end > std::max(end, begin + read_bytes)) break;
      if (stands_alone(next)) break;
      end = next_end;
    }
    scratch.traffic.read += end - begin;
    if (extents[0].piece) scratch.traffic.decoded += end - begin;
    if (std::byte* out = count == 1 ? destination(extents[0]) : nullptr) {
      source.read(begin, {out, static_cast<size_t>(end - begin)});
    } else {
      const codec::Output stored = scratch.stored.take(end - begin);
      source.read(begin, stored);
      for (const Extent& extent : extents.first(count)) {
        unpack(array, extent, stored.subspan(extent.address - begin, extent.size), scratch);
      }
    }
    extents = extents.subspan(count);
  }
}

// Whether these are the written tiles of all channels of the same pixels.
bool make_pixels(std::span<const ChunkWork> work, std::span<const ChunkPlace> places) {
  const Shape& first = work[0].origin;
  for (size_t i = 0; i < work.size(); ++i) {
    const Shape& own = work[i].origin;
    if (places[i].address == ChunkPlace::kUnwritten || std::cmp_not_equal(own.back(), i) ||
        !std::equal(own.begin(), own.end() - 1, first.begin()) ||
        work[i].pieces.data() != work[0].pieces.data()) {
      return false;
    }
  }
  return true;
}

void read_woven(const StoredArray& array, const ChunkWork& first,
                std::span<const ChunkPlace> places, Scratch& scratch) {
  Shape shape = array.chunk();
  const int64_t plane_bytes = product(shape);
  shape.back() = std::ssize(places);
  const int64_t bytes = product(shape);
  const codec::Output both = scratch.joined.take(2 * bytes);
  Tile tile(array, shape, first);
  tile.named([&] {
    std::byte* plane = both.data();
    for (const ChunkPlace& place : places) {
      const codec::Output stored = scratch.stored.take(place.size);
      array.source()->read(place.address, stored);
      const codec::Input plain = codec::decode_chunk(array.filters(), place.skipped_filters, stored,
                                                     plane_bytes, scratch, plane);
      if (plain.data() != plane) std::ranges::copy(plain, plane);
      plane += plane_bytes;
      scratch.traffic += {.read = place.size, .decoded = plane_bytes};
    }
    codec::unshuffle(both.first(bytes), shape.back(), both.subspan(bytes));
    tile.copy(first.pieces, both.data() + bytes);
  });
}

}  // namespace

int64_t woven_planes(const StoredArray& array) {
  const Shape& chunk = array.chunk();
  if (chunk.size() < 3 || chunk.back() != 1 || array.type().size != 1 || array.filters().empty()) {
    return 1;
  }
  // Larger tiles would leave the cache between the steps.
  const int64_t planes = array.shape().back();
  return planes >= 2 && planes <= 4 && planes * product(chunk) <= kMiB ? planes : 1;
}

void read_chunks_directly(const StoredArray& array, std::span<const ChunkWork> work,
                          int64_t read_bytes, Scratch& scratch) {
  std::vector<Shape> origins;
  origins.reserve(work.size());
  for (const ChunkWork& chunk : work) origins.push_back(chunk.origin);
  const std::vector<ChunkPlace> places = array.locate(origins);

  std::vector<Tile> tiles;
  tiles.reserve(work.size());
  std::vector<Extent> extents;
  // Remote tiles are fetched with their neighbours instead, since requests cost more than copies.
  const size_t planes = array.source()->remote() ? 1 : woven_planes(array);
  for (size_t i = 0; i < work.size(); ++i) {
    if (planes > 1 && i + planes <= work.size() &&
        make_pixels(work.subspan(i, planes), std::span(places).subspan(i, planes))) {
      read_woven(array, work[i], std::span(places).subspan(i, planes), scratch);
      i += planes - 1;
      continue;
    }
    const ChunkPlace& place = places[i];
    const bool unwritten = place.address == ChunkPlace::kUnwritten;
    Tile& tile = tiles.emplace_back(array, array.chunk(), work[i], unwritten);
    if (unwritten) {
      tile.named([&] { tile.copy(work[i].pieces, array.fill_value().data()); });
    } else if (!array.filters().empty()) {
      extents.push_back({place.address, place.size, &tile, &place, nullptr});
    } else {
      for (const Piece& piece : work[i].pieces) {
        const TileCopy& copier = tile.copier(piece);
        if (copier.empty()) continue;
        const int64_t begin = copier.begin(tile.row_of(piece));
        const int64_t end = copier.end(tile.row_of(piece), piece.count);
        extents.push_back({place.address + begin, end - begin, &tile, &place, &piece});
      }
    }
  }
  if (!std::ranges::is_sorted(extents, {}, &Extent::address)) {
    std::ranges::sort(extents, {}, &Extent::address);
  }
  announce(*array.source(), extents);
  fetch(array, extents, read_bytes, scratch);
}

void read_chunks_through_library(const StoredArray& array, const std::vector<std::string>& members,
                                 std::span<const ChunkWork> work, Scratch& scratch) {
  const Shape& chunk = array.chunk();
  for (const ChunkWork& one : work) {
    Tile tile(array, chunk, one);
    const size_t row_axis = tile.row_axis();
    Shape start = one.origin;
    Shape count(chunk.size());
    for (size_t axis = 0; axis < chunk.size(); ++axis) {
      count[axis] = std::min(chunk[axis], array.shape()[axis] - start[axis]);
    }
    start[row_axis] = one.pieces[0].row;
    count[row_axis] = 0;
    for (const Piece& piece : one.pieces) {
      count[row_axis] = std::max(count[row_axis], piece.row + piece.count - start[row_axis]);
    }
    // Along the first axis, the buffer need not hold more of the chunk than is read.
    Shape out_shape = chunk;
    out_shape[0] = count[0];
    Shape start_in_out(chunk.size());
    if (row_axis != 0) start_in_out[row_axis] = start[row_axis] - one.origin[row_axis];
    const int64_t element_bytes = one.pieces[0].request->view->element_bytes;
    const int64_t step = product(std::span(chunk).subspan(1)) * element_bytes;
    const codec::Output plain = scratch.decoded.take(count[0] * step);
    tile.named([&] {
      array.read_through_library(members, start, count, out_shape, start_in_out, plain.data());
      tile.copy(one.pieces, plain.data(), (start[0] - one.origin[0]) * step);
    });
    const int64_t bytes = product(array.filters().empty() ? count : chunk) * array.type().size;
    scratch.traffic.read += bytes;
    scratch.traffic.decoded += bytes;
  }
}

}  // namespace batchmill::hdf5
