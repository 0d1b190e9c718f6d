#include "containers/hdf5/stored_array.h"

#include <algorithm>
#include <array>

#include "containers/hdf5/datatypes.h"
#include "containers/hdf5/driver.h"
#include "containers/hdf5/file.h"
#include "containers/hdf5/limits.h"
#include "containers/hdf5/locked_naming.h"
#include "containers/hdf5/misses.h"
#include "containers/hdf5/outside_data.h"
#include "core/column.h"
#include "core/text.h"

namespace batchmill::hdf5 {
namespace {

constexpr std::string_view kAction = "read its metadata";
constexpr int64_t kPagePlaces = 128;
constexpr size_t kMostPages = 4096;

codec::Filter filter_at(hid_t creation, unsigned index) {
  std::array<unsigned, 32> parameters{};
  std::array<char, 64> name{};
  size_t count = parameters.size();
  unsigned flags = 0;
  const int id = check(H5Pget_filter2(creation, index, &flags, &count, parameters.data(),
                                      name.size() - 1, name.data(), nullptr),
                       kAction);
  return {id, name.data(), {parameters.begin(), parameters.begin() + std::min<size_t>(count, 32)}};
}

Shape slab_of(Shape shape, int64_t element_bytes, int64_t slab_bytes) {
  if (shape.empty()) return shape;
  for (int64_t& size : shape) size = std::max<int64_t>(size, 1);
  const int64_t rows = std::exchange(shape[0], 1);
  const int64_t row_bytes = product(Shape{product(shape), element_bytes});
  shape[0] = std::clamp<int64_t>(slab_bytes / row_bytes, 1, rows);
  return shape;
}

}  // namespace

StoredArray::StoredArray(Node node) : node_(std::move(node)) {
  const Lock lock;
  const Handle dataset = node_.file().object(node_.hard_path());
  const Handle space(H5Dget_space(dataset), kAction);
  const Handle type(H5Dget_type(dataset), kAction);
  const Handle creation(H5Dget_create_plist(dataset), kAction);
  shape_ = extent_of(space);
  is_null_ = H5Sget_simple_extent_type(space) == H5S_NULL;
  type_ = describe_type(type, node_.file().id());
  product(Shape{product(shape_), type_.size});
  describe_storage(dataset, creation);
  if (!type_.has_known_size) library_reason_ = "its type holds a reference";
  if (library_reason_.empty()) describe_fill(creation, type);
}

const SourcePtr& StoredArray::source() const { return node_.file().source(); }

void StoredArray::describe_storage(hid_t dataset, hid_t creation) {
  const H5D_layout_t layout = check(H5Pget_layout(creation), kAction);
  if (layout == H5D_CHUNKED) return describe_chunks(creation);
  is_virtual_ = layout == H5D_VIRTUAL;
  chunk_ = slab_of(shape_, type_.size, is_virtual_ ? 2 * kMiB : 512 * kKiB);
  if (layout != H5D_CONTIGUOUS || check(H5Pget_external_count(creation), kAction) > 0) {
    storage_text_ = is_virtual_ ? "virtual" : layout == H5D_COMPACT ? "compact" : "external";
    library_reason_ = fmt::format("its storage is {}", storage_text_);
    return;
  }
  storage_text_ = "contiguous";
  // Behind a user block, H5Dget_offset gives a plausible address for data that has none.
  H5D_space_status_t status{};
  check(H5Dget_space_status(dataset, &status), kAction);
  const int64_t bytes = product(shape_) * type_.size;
  if (status == H5D_SPACE_STATUS_NOT_ALLOCATED || bytes == 0 || is_null_) return;
  address_ = static_cast<int64_t>(H5Dget_offset(dataset));
  if (address_ < 0 || (type_.has_known_size && bytes > source()->size() - address_)) {
    fail<Damage>("its {} bytes at {} lie outside the file, which has {}", bytes, address_,
                 source()->size());
  }
}

void StoredArray::describe_chunks(hid_t creation) {
  std::array<hsize_t, H5S_MAX_RANK> dims{};
  const int rank = check(H5Pget_chunk(creation, dims.size(), dims.data()), kAction);
  is_chunked_ = true;
  chunk_.assign(dims.begin(), dims.begin() + rank);
  if (chunk_.size() != shape_.size() || product(Shape{product(chunk_), type_.size}) == 0) {
    fail<Damage>("its chunks {} do not suit its shape {}", shape_text(chunk_), shape_text(shape_));
  }
  storage_text_ = "chunks " + shape_text(chunk_);
  for (int i = 0; i < check(H5Pget_nfilters(creation), kAction); ++i) {
    const codec::Filter& filter = filters_.emplace_back(filter_at(creation, i));
    storage_text_ += ", " + filter.name();
    if (!filter.is_native()) library_reason_ = fmt::format("it uses the {} filter", filter.name());
  }
  unsigned options = 0;
  check(H5Pget_chunk_opts(creation, &options), kAction);
  raw_edge_chunks_ = (options & H5D_CHUNK_DONT_FILTER_PARTIAL_CHUNKS) != 0;
  if (!can_locate_chunks()) library_reason_ = "this libhdf5 does not reveal where chunks lie";
}

void StoredArray::describe_fill(hid_t creation, hid_t type) {
  if (type_.size > kMostChunkBytes) fail<Damage>("one element has {}", bytes_text(type_.size));
  fill_.resize(type_.size);
  H5D_fill_value_t kind{};
  check(H5Pfill_value_defined(creation, &kind), kAction);
  if (kind != H5D_FILL_VALUE_USER_DEFINED) return;
  if (type_.uses_heap()) {
    library_reason_ = "it has a variable-length fill value";
  } else {
    check(H5Pget_fill_value(creation, type, fill_.data()), "read its fill value");
  }
}

std::vector<SourcePtr> StoredArray::require_readable() const {
  const int64_t chunk_bytes = product(chunk_) * type_.size;
  if (!filters_.empty() && chunk_bytes > kMostChunkBytes) {
    fail<FormatError>("{}: its chunks of {} are over the limit of {}", node_.origin(),
                      bytes_text(chunk_bytes), bytes_text(kMostChunkBytes));
  }
  for (const codec::Filter& filter : filters_) {
    if (!filter.is_native() && locked([&] { return H5Zfilter_avail(filter.id); }) <= 0) {
      fail<FormatError>(
          "{}: it needs the {} filter (id {}), which is not built in; set HDF5_PLUGIN_PATH to a "
          "folder that holds its HDF5 plugin",
          node_.origin(), filter.name(), filter.id);
    }
  }
  if (is_chunked_ || library_reason_.empty()) return {source()};
  return locked_naming([&] { return node_.origin(); },
                       [&] {
                         std::vector<SourcePtr> sources{source()};
                         add_outside_sources(node_, sources);
                         return sources;
                       });
}

std::string StoredArray::reading_text(bool direct) const {
  if (direct) return storage_text_ + "; read directly on all threads";
  return fmt::format("{}; read through libhdf5, one thread at a time, because {}", storage_text_,
                     library_reason_.empty() ? "its numbers have unusual bits" : library_reason_);
}

bool StoredArray::is_unbacked(int64_t rows) const {
  if (!batchmill::is_unbacked(rows, source()->size())) return false;
  int64_t bytes = 0;
  for (const SourcePtr& one : require_readable()) bytes += one->size();
  return batchmill::is_unbacked(rows, bytes);
}

ChunkPlace StoredArray::find_chunk(hid_t dataset, const Shape& origin) const {
  ChunkPlace place;
  std::optional<ByteRange> range;
  {
    const Recording recording;
    std::byte unused{};
    if (read_stored_chunk(dataset, origin, place.skipped_filters, &unused, INT64_MAX) >= 0) {
      range = recording.range();
    }
  }
  if (!range) {
    throw_deferred();
    // The call fails alike for a chunk never written and for a damaged index. Reading one element
    // tells them apart: only the first succeeds without touching raw data.
    const Handle type(H5Dget_type(dataset), kAction);
    const Handle space(H5Dget_space(dataset), kAction);
    select_box(space, origin, Shape(origin.size(), 1));
    std::vector<std::byte> element(H5Tget_size(type));
    const Recording recording(true);
    check(H5Dread(dataset, type, make_space({1}), space, H5P_DEFAULT, element.data()), "find it");
    return {ChunkPlace::kUnwritten};
  }
  const int64_t plain = product(chunk_) * type_.size;
  if (range->address < 0 || range->size > source()->size() - range->address ||
      (filters_.empty() ? range->size < plain : range->size > UINT32_MAX)) {
    fail<Damage>("its {} bytes at {} are not possible for a chunk of {} in a file of {}",
                 range->size, range->address, plain, source()->size());
  }
  place.address = range->address;
  place.size = static_cast<std::uint32_t>(range->size);
  for (size_t axis = 0; raw_edge_chunks_ && axis < origin.size(); ++axis) {
    if (origin[axis] + chunk_[axis] > shape_[axis]) place.skipped_filters = UINT32_MAX;
  }
  return place;
}

// A chunk whose index node is still on the server stays unknown. Going on to the others lets all
// their nodes be fetched at once.
ChunkPlace StoredArray::find_chunk_if_fetched(hid_t dataset, const Shape& origin) const {
  const size_t before = misses_so_far();
  try {
    const ChunkPlace place = find_chunk(dataset, origin);
    if (misses_so_far() == before) return place;
  } catch (const Error&) {
    if (misses_so_far() == before) throw;
  }
  return {};
}

ChunkPlace& StoredArray::place_at(const Shape& origin) const {
  int64_t index = 0;
  for (size_t axis = 0; axis < origin.size(); ++axis) {
    index = index * ceil_div(shape_[axis], chunk_[axis]) + origin[axis] / chunk_[axis];
  }
  if (places_.size() > kMostPages) places_.clear();
  return places_.try_emplace(index / kPagePlaces, kPagePlaces).first->second[index % kPagePlaces];
}

// Shuffled rows would load a node of the index for each chunk, as libhdf5's cache is kept small. So
// the neighbours of a row's chunk are found while their node is at hand, if all places can be kept.
void StoredArray::locate_neighbours(hid_t dataset, Shape origin) const {
  constexpr int64_t kNeighbours = 16;
  const bool whole_rows =
      std::equal(chunk_.begin() + 1, chunk_.end(), shape_.begin() + 1, std::greater_equal{});
  if (chunk_[0] != 1 || !whole_rows || source()->remote() ||
      shape_[0] / kPagePlaces >= std::int64_t{kMostPages})
    return;
  const int64_t first = origin[0] / kNeighbours * kNeighbours;
  try {
    for (origin[0] = first; origin[0] < std::min(first + kNeighbours, shape_[0]); ++origin[0]) {
      ChunkPlace& place = place_at(origin);
      if (place.address == ChunkPlace::kUnknown) place = find_chunk(dataset, origin);
    }
  } catch (const Damage&) {
    return;  // The read that needs that chunk will report it.
  }
}

std::vector<ChunkPlace> StoredArray::locate(std::span<const Shape> origins) const {
  std::vector<ChunkPlace> places;
  places.reserve(origins.size());
  if (!is_chunked_) {
    const int64_t row_bytes = product(std::span(shape_).subspan(1)) * type_.size;
    for (const Shape& origin : origins) {
      places.push_back({address_ < 0 ? address_ : address_ + origin[0] * row_bytes});
    }
    return places;
  }
  locked([&] {
    places.clear();
    Handle dataset;
    for (const Shape& origin : origins) {
      ChunkPlace& place = place_at(origin);
      if (place.address == ChunkPlace::kUnknown) {
        naming(
            [&] { return fmt::format("{}: the chunk at {}", node_.origin(), shape_text(origin)); },
            [&] {
              if (dataset < 0) dataset = node_.file().object(node_.hard_path());
              place = find_chunk_if_fetched(dataset, origin);
              locate_neighbours(dataset, origin);
            });
      }
      places.push_back(place);
    }
  });
  return places;
}

void StoredArray::read_through_library(const std::vector<std::string>& members, const Shape& start,
                                       const Shape& count, const Shape& out_shape,
                                       const Shape& start_in_out, std::byte* out) const {
  // A read that failed halfway would leak the values that libhdf5 had allocated, so this rare kind
  // waits for remote bytes under the lock.
  std::optional<Lock> throughout;
  if (type_.uses_heap()) throughout.emplace();
  locked([&] {
    const Handle dataset = node_.file().object(node_.hard_path());
    const Handle memory_type =
        leaf_memory_type(Handle(H5Dget_type(dataset), kAction), type_, members);
    const Handle file_space(H5Dget_space(dataset), kAction);
    const Handle memory_space = make_space(out_shape);
    select_box(file_space, start, count);
    select_box(memory_space, start_in_out, count);
    // With the fill time "never", libhdf5 leaves unwritten elements as it finds them.
    std::fill_n(out, product(out_shape) * H5Tget_size(memory_type), std::byte{0});
    check(H5Dread(dataset, memory_type, memory_space, file_space, H5P_DEFAULT, out), "read it");
  });
}

}  // namespace batchmill::hdf5
