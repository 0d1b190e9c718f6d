#include <algorithm>
#include <map>

#include "containers/hdf5/dataset.h"
#include "containers/hdf5/driver.h"
#include "containers/hdf5/misses.h"
#include "core/text.h"

namespace batchmill::hdf5 {
namespace {

constexpr std::string_view kFindingChunks = "read its metadata";
constexpr int64_t kPagePlaces = 128;
constexpr size_t kMostKeptPages = 4096;
constexpr int64_t kUnwritten = -1;
constexpr int64_t kUnknown = -2;

// A ChunkPlace in the 16 bytes in which it is remembered.
struct Place {
  int64_t address = kUnknown;
  std::uint32_t size = 0;
  std::uint32_t skipped_filters = 0;
};

class LibraryIndex final : public ChunkIndex {
 public:
  LibraryIndex(const Dataset& array, bool raw_edges) : array_(array), raw_edges_(raw_edges) {}

  std::vector<ChunkPlace> locate(std::span<const Shape> origins) const override {
    std::vector<ChunkPlace> places;
    places.reserve(origins.size());
    locked([&] {
      places.clear();
      Handle dataset;
      for (const Shape& origin : origins) {
        Place& place = place_at(origin);
        if (place.address == kUnknown) {
          naming(
              [&] { return fmt::format("{}: the chunk at {}", array_.origin, shape_text(origin)); },
              [&] {
                if (dataset < 0) dataset = array_.open();
                place = find_chunk_if_fetched(dataset, origin);
                locate_neighbours(dataset, origin);
              });
        }
        places.push_back({place.address == kUnwritten ? nullptr : array_.source,
                          {place.address, place.size},
                          place.skipped_filters});
      }
    });
    return places;
  }

 private:
  Place find_chunk(hid_t dataset, const Shape& origin) const {
    Place place;
    std::optional<ByteRange> range;
    {
      Recording recording;
      std::byte unused{};
      if (read_stored_chunk(dataset, origin, place.skipped_filters, &unused, INT64_MAX) >= 0) {
        range = recording.range;
      }
    }
    if (!range) {
      throw_deferred();
      // The call fails alike for a chunk never written and for a damaged index. Reading one element
      // tells them apart: only the first succeeds without touching raw data.
      const Handle type(H5Dget_type(dataset), kFindingChunks);
      const Handle space(H5Dget_space(dataset), kFindingChunks);
      select_box(space, origin, Shape(origin.size(), 1));
      std::vector<std::byte> element(H5Tget_size(type));
      Recording recording(true);
      check(H5Dread(dataset, type, make_space({1}), space, H5P_DEFAULT, element.data()), "find it");
      return {kUnwritten};
    }
    const int64_t plain = product(array_.chunk) * array_.type.size;
    if (range->address < 0 || range->size > array_.file_bytes - range->address ||
        (array_.filters.empty() ? range->size < plain : range->size > UINT32_MAX)) {
      fail<Damage>("its {} bytes at {} are not possible for a chunk of {} in a file of {}",
                   range->size, range->address, plain, array_.file_bytes);
    }
    place.address = range->address;
    place.size = static_cast<std::uint32_t>(range->size);
    for (size_t axis = 0; raw_edges_ && axis < origin.size(); ++axis) {
      if (origin[axis] + array_.chunk[axis] > array_.shape[axis])
        place.skipped_filters = UINT32_MAX;
    }
    return place;
  }

  // A chunk whose index node is still on the server stays unknown. Going on to the others lets all
  // their nodes be fetched at once.
  Place find_chunk_if_fetched(hid_t dataset, const Shape& origin) const {
    const size_t before = misses_so_far();
    try {
      const Place place = find_chunk(dataset, origin);
      if (misses_so_far() == before) return place;
    } catch (const Error&) {
      if (misses_so_far() == before) throw;
    }
    return {};
  }

  Place& place_at(const Shape& origin) const {
    int64_t index = 0;
    int64_t chunks = 1;
    for (size_t axis = 0; axis < origin.size(); ++axis) {
      const int64_t along = ceil_div(array_.shape[axis], array_.chunk[axis]);
      index = index * along + origin[axis] / array_.chunk[axis];
      chunks *= along;
    }
    if (places_.size() > kMostKeptPages) places_.clear();
    const int64_t page_size = std::min(chunks, kPagePlaces);
    return places_.try_emplace(index / kPagePlaces, page_size).first->second[index % kPagePlaces];
  }

  // Shuffled rows would load a node of the index for each chunk, as libhdf5's cache is kept small.
  // So the neighbours of a row's chunk are found while their node is at hand, if all places can be
  // kept.
  void locate_neighbours(hid_t dataset, Shape origin) const {
    constexpr int64_t kNeighbours = 16;
    if (array_.chunk[0] != 1 || !array_.chunks_hold_whole_rows() || array_.source->remote() ||
        array_.shape[0] / kPagePlaces >= std::int64_t{kMostKeptPages})
      return;
    const int64_t first = origin[0] / kNeighbours * kNeighbours;
    try {
      for (origin[0] = first; origin[0] < std::min(first + kNeighbours, array_.shape[0]);
           ++origin[0]) {
        Place& place = place_at(origin);
        if (place.address == kUnknown) place = find_chunk(dataset, origin);
      }
    } catch (const Damage&) {
      return;  // The read that needs that chunk will report it.
    }
  }

  const Dataset& array_;
  bool raw_edges_;
  // Pages of located chunks, guarded by the library's lock.
  mutable std::map<int64_t, std::vector<Place>> places_;
};

}  // namespace

std::unique_ptr<ChunkIndex> chunk_index(const Dataset& dataset, bool raw_edges) {
  return std::make_unique<LibraryIndex>(dataset, raw_edges);
}

}  // namespace batchmill::hdf5
