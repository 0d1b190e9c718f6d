#include "chunked/chunk_work.h"

#include <algorithm>
#include <map>
#include <tuple>

namespace batchmill::chunked {
namespace {

// One chunk, or the planes that are interleaved to make one of `shape`, with a TileCopy for each
// view that wants a part of it.
class Tile {
 public:
  Tile(const StoredArray& array, const Shape& shape, const ChunkWork& work,
       std::span<const ChunkPlace> planes = {})
      : array_(&array), shape_(&shape), work_(&work), planes_(planes) {}

  std::span<const ChunkPlace> planes() const { return planes_; }
  const ChunkWork& work() const { return *work_; }
  size_t row_axis() const { return work_->pieces[0].request->view->row_axis; }
  int64_t row_of(const Piece& piece) const { return piece.row - work_->origin[row_axis()]; }

  const TileCopy& copier(const Piece& piece) {
    const View* view = piece.request->view;
    const bool unwritten = !planes_.empty() && !planes_[0].source;
    return copiers_.try_emplace(view, *view, *shape_, work_->origin, unwritten).first->second;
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
    naming([&] { return array_->chunk_text(work_->origin, row_axis()); }, run);
  }

  // The bytes at the chunk's start that hold all that is wanted, if they are worth decoding alone.
  // Else 0. A sparse row that crosses into a chunk needs no more of it.
  int64_t head_bytes() const {
    if (!array_->decodes_heads || row_axis() != 0 || planes_.size() > 1) return 0;
    int64_t rows = 0;
    for (const Piece& piece : work_->pieces) rows = std::max(rows, row_of(piece) + piece.count);
    const Shape& chunk = array_->chunk;
    if (rows > std::min(chunk[0], array_->shape[0] - work_->origin[0]) / 2) return 0;
    return rows * product(std::span(chunk).subspan(1)) * array_->type.size;
  }

 private:
  const StoredArray* array_;
  const Shape* shape_;
  const ChunkWork* work_;
  std::span<const ChunkPlace> planes_;
  std::map<const View*, TileCopy> copiers_;
};

// Bytes of a source: a filtered chunk or its head, or the part of a plain one that one piece needs.
struct Extent {
  ByteRange range;
  Tile* tile;
  const ChunkPlace* place;
  const Piece* piece = nullptr;

  const ByteSource& source() const { return *place->source; }

  // The order of the bytes, except that a tile's planes stay together: they share one buffer.
  auto order() const {
    const ChunkPlace& first = tile->planes()[0];
    return std::tuple(first.source.get(), piece ? range.address : first.range.address, place);
  }

  // Where the bytes can be put as they are, if anywhere.
  std::byte* destination() const {
    if (!piece) return nullptr;
    return tile->copier(*piece).destination(piece->count, piece->slot, piece->request->target);
  }
};

void unpack_chunk(const StoredArray& array, Tile& tile, codec::Input stored, Scratch& scratch) {
  const int64_t plain_bytes = product(array.chunk) * array.type.size;
  // A chunk that is wanted whole and as it is can be decoded in its final place.
  const Piece& first = tile.work().pieces[0];
  const TileCopy& copier = tile.copier(first);
  const int64_t row = tile.row_of(first);
  std::byte* out = nullptr;
  if (tile.work().pieces.size() == 1 && !copier.empty() &&
      copier.end(row, first.count) - copier.begin(row) == plain_bytes) {
    out = copier.destination(first.count, first.slot, first.request->target);
  }
  const codec::Input plain = codec::decode_chunk(array.filters, tile.planes()[0].skipped_filters,
                                                 stored, plain_bytes, scratch, out);
  scratch.traffic.decoded += plain_bytes;
  if (plain.data() != out) tile.copy(tile.work().pieces, plain.data());
}

// What zstd decodes for the sake of a head.
int64_t in_whole_blocks(int64_t head_bytes) {
  return ceil_div(head_bytes, codec::kZstdBlockBytes) * codec::kZstdBlockBytes;
}

// The stored bytes that are all but sure to hold a head: its share of them, and half as much again.
ByteRange stored_head(const StoredArray& array, ByteRange whole, int64_t head_bytes) {
  if (head_bytes == 0) return whole;
  const int64_t plain_bytes = product(array.chunk) * array.type.size;
  const int64_t usual = share(whole.size, in_whole_blocks(head_bytes), plain_bytes);
  return {whole.address, std::min(whole.size, usual + usual / 2 + 4 * kKiB)};
}

void unpack_head(const StoredArray& array, Tile& tile, codec::Input stored, Scratch& scratch) {
  const codec::Output head = scratch.decoded.take(tile.head_bytes());
  if (codec::decode_zstd_head(stored, head)) {
    scratch.traffic.decoded += in_whole_blocks(std::ssize(head));
    return tile.copy(tile.work().pieces, head.data());
  }
  // Too little was read, or there is a checksum to verify, or damage to report.
  const ChunkPlace& place = tile.planes()[0];
  const codec::Output whole = scratch.joined.take(place.range.size);
  place.source->read(place.range.address, whole);
  scratch.traffic.read += place.range.size;
  unpack_chunk(array, tile, whole, scratch);
}

// The planes collect in the first half of `scratch.joined`. The last has them interleaved.
void unpack_plane(const StoredArray& array, Tile& tile, const ChunkPlace& place,
                  codec::Input stored, Scratch& scratch) {
  const int64_t plane_bytes = product(array.chunk);
  const int64_t bytes = plane_bytes * std::ssize(tile.planes());
  const codec::Output both = scratch.joined.take(2 * bytes);
  std::byte* out = both.data() + (&place - tile.planes().data()) * plane_bytes;
  const codec::Input plain =
      codec::decode_chunk(array.filters, place.skipped_filters, stored, plane_bytes, scratch, out);
  if (plain.data() != out) std::ranges::copy(plain, out);
  scratch.traffic.decoded += plane_bytes;
  if (&place != &tile.planes().back()) return;
  codec::unshuffle(both.first(bytes), std::ssize(tile.planes()), both.subspan(bytes));
  tile.copy(tile.work().pieces, both.data() + bytes);
}

void unpack(const StoredArray& array, const Extent& extent, codec::Input stored, Scratch& scratch) {
  const auto& [range, tile, place, piece] = extent;
  if (piece) return tile->copy({piece, 1}, stored.data(), range.address - place->range.address);
  if (tile->head_bytes() > 0) return unpack_head(array, *tile, stored, scratch);
  if (tile->planes().size() == 1) return unpack_chunk(array, *tile, stored, scratch);
  unpack_plane(array, *tile, *place, stored, scratch);
}

// Grows `range` to take in `next`, if that starts in it or within `gap` behind, and the two come to
// no more than `most` bytes.
bool absorb(ByteRange& range, const ByteRange& next, int64_t gap, int64_t most = INT64_MAX) {
  const int64_t size = std::max(range.size, next.end() - range.address);
  const bool near = next.address >= range.address && next.address <= range.end() + gap;
  if (!near || size > std::max(range.size, most)) return false;
  range.size = size;
  return true;
}

void announce(std::span<const Extent> extents, int64_t gap) {
  std::vector<ByteRange> ranges;
  for (size_t i = 0; i < extents.size(); ++i) {
    const Extent& extent = extents[i];
    if (ranges.empty() || !absorb(ranges.back(), extent.range, gap)) ranges.push_back(extent.range);
    if (i + 1 < extents.size() && &extents[i + 1].source() == &extent.source()) continue;
    extent.source().will_read(ranges);
    ranges.clear();
  }
}

void fetch(const StoredArray& array, std::span<const Extent> extents, int64_t read_bytes,
           Scratch& scratch) {
  const int64_t gap = cheap_gap(*array.source);
  announce(extents, gap);
  // A large local read that can go straight to its place is cheaper alone than merged.
  const auto stands_alone = [&](const Extent& extent) {
    return extent.range.size >= gap && !extent.source().remote() && extent.destination();
  };
  while (!extents.empty()) {
    const ByteSource& source = extents[0].source();
    ByteRange range = extents[0].range;
    size_t count = 1;
    for (const bool alone = stands_alone(extents[0]); !alone && count < extents.size(); ++count) {
      const Extent& next = extents[count];
      if (&next.source() != &source || stands_alone(next)) break;
      if (!absorb(range, next.range, gap, read_bytes)) break;
    }
    scratch.traffic.read += range.size;
    if (extents[0].piece) scratch.traffic.decoded += range.size;
    if (std::byte* out = count == 1 ? extents[0].destination() : nullptr) {
      source.read(range.address, {out, static_cast<size_t>(range.size)});
    } else {
      const codec::Output stored = scratch.stored.take(range.size);
      source.read(range.address, stored);
      for (const Extent& extent : extents.first(count)) {
        const auto own = stored.subspan(extent.range.address - range.address, extent.range.size);
        extent.tile->named([&] { unpack(array, extent, own, scratch); });
      }
    }
    extents = extents.subspan(count);
  }
}

// Whether the first `planes` chunks are the written tiles of all channels of the same pixels.
bool make_pixels(std::span<const ChunkWork> work, const ChunkPlace* places, size_t planes) {
  if (work.size() < planes) return false;
  for (size_t i = 0; i < planes; ++i) {
    const Shape& own = work[i].origin;
    if (!places[i].source || std::cmp_not_equal(own.back(), i) ||
        !std::equal(own.begin(), own.end() - 1, work[0].origin.begin()) ||
        work[i].pieces.data() != work[0].pieces.data()) {
      return false;
    }
  }
  return true;
}

void read_chunks_directly(const StoredArray& array, std::span<const ChunkWork> work,
                          int64_t read_bytes, Scratch& scratch) {
  std::vector<Shape> origins;
  origins.reserve(work.size());
  for (const ChunkWork& chunk : work) origins.push_back(chunk.origin);
  const auto is_whole = [&](const ChunkWork& chunk) {
    if (!array.filters.empty()) return Tile(array, array.chunk, chunk).head_bytes() == 0;
    int64_t rows = 0;
    for (const Piece& piece : chunk.pieces) rows += piece.count;
    return 2 * rows > array.chunk[chunk.pieces[0].request->view->row_axis];
  };
  const std::vector<ChunkPlace> places =
      array.source->remote() && std::ranges::all_of(work, is_whole)
          ? array.index->locate_whole(origins)
          : array.index->locate(origins);

  // Remote planes are fetched in the file's order instead, since requests cost more than copies.
  const int64_t planes = array.source->remote() ? 1 : interleaved_planes(array);
  Shape pixels = array.chunk;
  pixels.back() *= planes;
  std::vector<Tile> tiles;
  tiles.reserve(work.size());
  std::vector<Extent> extents;
  for (size_t i = 0; i < work.size(); i += tiles.back().planes().size()) {
    const bool joined = planes > 1 && make_pixels(work.subspan(i), &places[i], planes);
    Tile& tile = tiles.emplace_back(array, joined ? pixels : array.chunk, work[i],
                                    std::span(places).subspan(i, joined ? planes : 1));
    if (!places[i].source) {
      tile.named([&] { tile.copy(work[i].pieces, array.fill_value.data()); });
    } else if (!array.filters.empty()) {
      for (const ChunkPlace& place : tile.planes()) {
        extents.push_back({stored_head(array, place.range, tile.head_bytes()), &tile, &place});
      }
    } else {
      for (const Piece& piece : work[i].pieces) {
        const TileCopy& copier = tile.copier(piece);
        if (copier.empty()) continue;
        const int64_t begin = copier.begin(tile.row_of(piece));
        const int64_t size = copier.end(tile.row_of(piece), piece.count) - begin;
        extents.push_back({{places[i].range.address + begin, size}, &tile, &places[i], &piece});
      }
    }
  }
  if (!std::ranges::is_sorted(extents, {}, &Extent::order)) {
    std::ranges::sort(extents, {}, &Extent::order);
  }
  fetch(array, extents, read_bytes, scratch);
}

void read_chunks_through_library(const StoredArray& array, const std::vector<std::string>& members,
                                 std::span<const ChunkWork> work, Scratch& scratch) {
  const Shape& chunk = array.chunk;
  for (const ChunkWork& one : work) {
    Tile tile(array, chunk, one);
    const size_t row_axis = tile.row_axis();
    Shape start = one.origin;
    Shape count(chunk.size());
    for (size_t axis = 0; axis < chunk.size(); ++axis) {
      count[axis] = std::min(chunk[axis], array.shape[axis] - start[axis]);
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
    const int64_t bytes = product(array.filters.empty() ? count : chunk) * array.type.size;
    scratch.traffic.read += bytes;
    scratch.traffic.decoded += bytes;
  }
}

}  // namespace

int64_t interleaved_planes(const StoredArray& array) {
  const Shape& chunk = array.chunk;
  if (chunk.size() < 3 || chunk.back() != 1 || array.type.size != 1 || array.filters.empty()) {
    return 1;
  }
  // Larger tiles would leave the cache between the steps.
  const int64_t planes = array.shape.back();
  return planes >= 2 && planes <= 4 && planes * product(chunk) <= kMiB ? planes : 1;
}

std::vector<Shape> tiles_of(const View& view, const Shape& chunk) {
  std::vector<Shape> origins{Shape(chunk.size())};
  for (size_t axis = 0; axis < chunk.size(); ++axis) {
    if (axis == view.row_axis) continue;
    const AxisRange& range = view.ranges[axis];
    std::vector<Shape> more;
    for (Shape& origin : origins) {
      for (int64_t i = 0; i < range.count;) {
        origin[axis] = (range.start + i * range.step) / chunk[axis] * chunk[axis];
        more.push_back(origin);
        i = ceil_div(origin[axis] + chunk[axis] - range.start, range.step);
      }
    }
    origins = std::move(more);
  }
  return origins;
}

void read_chunks(const Reader& reader, std::span<const ChunkWork> work, int64_t read_bytes,
                 Scratch& scratch) try {
  if (reader.direct) return read_chunks_directly(*reader.array, work, read_bytes, scratch);
  read_chunks_through_library(*reader.array, reader.members, work, scratch);
} catch (const FormatError&) {
  // A file that changed under us looks damaged, but the change is the cause to report.
  reader.array->source->check_unchanged();
  throw;
}

}  // namespace batchmill::chunked
