#include "containers/hdf5/dataset.h"

#include <algorithm>
#include <array>

#include "containers/hdf5/datatypes.h"
#include "containers/hdf5/driver.h"
#include "containers/hdf5/misses.h"
#include "core/text.h"

namespace batchmill::hdf5 {
namespace {

constexpr std::string_view kReadingMetadata = "read its metadata";

codec::Filter filter_at(hid_t creation, unsigned index) {
  std::array<unsigned, 32> parameters{};
  std::array<char, 64> name{};
  size_t count = parameters.size();
  unsigned flags = 0;
  const int id = check(H5Pget_filter2(creation, index, &flags, &count, parameters.data(),
                                      name.size() - 1, name.data(), nullptr),
                       kReadingMetadata);
  return {id, name.data(), {parameters.begin(), parameters.begin() + std::min<size_t>(count, 32)}};
}

}  // namespace

Dataset::Dataset(Object object, std::string name, Shape scalar_shape) : object_(std::move(object)) {
  origin = std::move(name);
  source = file().source();
  file_bytes = source->size();
  const Handle dataset = open();
  const Handle space(H5Dget_space(dataset), kReadingMetadata);
  const Handle stored_type(H5Dget_type(dataset), kReadingMetadata);
  const Handle creation(H5Dget_create_plist(dataset), kReadingMetadata);
  shape = extent_of(space);
  if (shape.empty()) shape = std::move(scalar_shape);
  is_null = H5Sget_simple_extent_type(space) == H5S_NULL;
  type = describe_type(stored_type, file().id());
  // Throws if the size overflows.
  product(Shape{product(shape), type.size});
  describe_storage(dataset, creation);
  if (!type.has_known_size) library_reason_ = "its type holds a reference";
  if (library_reason_.empty()) describe_fill(creation, stored_type);
  if (!library_reason_.empty()) index = nullptr;
}

void Dataset::describe_storage(hid_t dataset, hid_t creation) {
  const H5D_layout_t layout = check(H5Pget_layout(creation), kReadingMetadata);
  if (layout == H5D_CHUNKED) return describe_chunks(creation);
  is_virtual = layout == H5D_VIRTUAL;
  if (layout != H5D_CONTIGUOUS || check(H5Pget_external_count(creation), kReadingMetadata) > 0) {
    cut_into_slabs(is_virtual ? 2 * kMiB : 512 * kKiB);
    draws_on_others_ = layout != H5D_COMPACT;
    if (draws_on_others_) file().note_reaching_out();
    storage_text = is_virtual ? "virtual" : layout == H5D_COMPACT ? "compact" : "external";
    library_reason_ = fmt::format("its storage is {}", storage_text);
    return;
  }
  // Behind a user block, H5Dget_offset gives a plausible address for data that has none.
  H5D_space_status_t status{};
  check(H5Dget_space_status(dataset, &status), kReadingMetadata);
  const int64_t bytes = product(shape) * type.size;
  if (status == H5D_SPACE_STATUS_NOT_ALLOCATED || bytes == 0 || is_null) return store_flat({}, 0);
  const auto address = static_cast<int64_t>(H5Dget_offset(dataset));
  if (address < 0 || (type.has_known_size && bytes > file_bytes - address)) {
    fail<Damage>("its {} bytes at {} lie outside the file, which has {}", bytes, address,
                 file_bytes);
  }
  store_flat(source, address);
}

void Dataset::describe_chunks(hid_t creation) {
  std::array<hsize_t, H5S_MAX_RANK> dims{};
  const int rank = check(H5Pget_chunk(creation, dims.size(), dims.data()), kReadingMetadata);
  chunk.assign(dims.begin(), dims.begin() + rank);
  if (chunk.size() != shape.size() || product(Shape{product(chunk), type.size}) == 0) {
    fail<Damage>("its chunks {} do not suit its shape {}", shape_text(chunk), shape_text(shape));
  }
  storage_text = "chunks " + shape_text(chunk);
  for (int i = 0; i < check(H5Pget_nfilters(creation), kReadingMetadata); ++i) {
    const codec::Filter& filter = filters.emplace_back(filter_at(creation, i));
    storage_text += ", " + filter.name();
    if (!filter.is_native()) library_reason_ = fmt::format("it uses the {} filter", filter.name());
  }
  unsigned options = 0;
  check(H5Pget_chunk_opts(creation, &options), kReadingMetadata);
  index = chunk_index(*this, (options & H5D_CHUNK_DONT_FILTER_PARTIAL_CHUNKS) != 0);
  if (!can_locate_chunks()) library_reason_ = "this libhdf5 does not reveal where chunks lie";
}

void Dataset::describe_fill(hid_t creation, hid_t stored_type) {
  if (type.size > kMostChunkBytes || batchmill::is_implausible(type.size, file_bytes)) {
    fail<Damage>("one element has {}, which is over the limit for a file of {}",
                 bytes_text(type.size), bytes_text(file_bytes));
  }
  fill_value.resize(type.size);
  H5D_fill_value_t kind{};
  check(H5Pfill_value_defined(creation, &kind), kReadingMetadata);
  if (kind != H5D_FILL_VALUE_USER_DEFINED) return;
  if (type.is_variable()) {
    library_reason_ = "it has a variable-length fill value";
  } else {
    check(H5Pget_fill_value(creation, stored_type, fill_value.data()), "read its fill value");
  }
}

std::vector<SourcePtr> Dataset::require_readable() const {
  std::vector<SourcePtr> sources = StoredArray::require_readable();
  for (const codec::Filter& filter : filters) {
    if (!filter.is_native() && locked([&] { return H5Zfilter_avail(filter.id); }) <= 0) {
      fail<FormatError>(
          "{}: it needs the {} filter (id {}), which is not built in; set HDF5_PLUGIN_PATH to a "
          "folder that holds its HDF5 plugin",
          origin, filter.name(), filter.id);
    }
  }
  if (!draws_on_others_) return sources;
  locked_naming([&] { return origin; },
                [&] {
                  sources = {source};
                  add_outside_sources(sources);
                });
  return sources;
}

Identity Dataset::identity() const {
  return Identity::of("hdf5", source, object_.hard_path(), require_readable());
}

std::string Dataset::library_note() const {
  return fmt::format("{}; read through libhdf5, one thread at a time, because {}", storage_text,
                     library_reason_.empty() ? "its numbers have unusual bits" : library_reason_);
}

ArrayPtr Dataset::as_one_row() const {
  return locked_naming([&] { return origin; },
                       [&] { return std::make_shared<const Dataset>(object_, origin, Shape{1}); });
}

ColumnPtr Dataset::variable_column(Selection selection) const {
  const Leaf leaf = leaf_of(type, selection.members);
  if (index && (leaf.type.kind != Type::Class::Sequence || leaf.item().type.standard)) {
    return heap_column(*this, leaf, dense_column(shared_from_this(), std::move(selection)));
  }
  if (selection.row_axis != 0 || !selection.ranges.empty()) {
    fail<FormatError>("{}: expected numbers, found a {}", member_name(origin, selection.members),
                      leaf.type.text);
  }
  return library_heap_column(shared_from_this(), selection);
}

void Dataset::read_through_library(const std::vector<std::string>& members, const Shape& start,
                                   const Shape& count, const Shape& out_shape,
                                   const Shape& start_in_out, std::byte* out) const {
  // A read that failed halfway would leak the values that libhdf5 had allocated, so this rare kind
  // waits for remote bytes under the lock.
  std::optional<Lock> throughout;
  if (type.is_variable()) throughout.emplace();
  locked([&] {
    const Handle dataset = open();
    const Handle memory_type =
        leaf_memory_type(Handle(H5Dget_type(dataset), kReadingMetadata), type, members);
    const Handle file_space(H5Dget_space(dataset), kReadingMetadata);
    const Handle memory_space = make_space(out_shape);
    if (H5Sget_simple_extent_type(file_space) != H5S_SCALAR) select_box(file_space, start, count);
    select_box(memory_space, start_in_out, count);
    // With the fill time "never", libhdf5 leaves unwritten elements as it finds them.
    std::fill_n(out, product(out_shape) * H5Tget_size(memory_type), std::byte{0});
    check(H5Dread(dataset, memory_type, memory_space, file_space, H5P_DEFAULT, out), "read it");
  });
}

}  // namespace batchmill::hdf5
