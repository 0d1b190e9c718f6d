#include "containers/hdf5/driver.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <set>

#include "containers/hdf5/misses.h"
#include "io/file_source.h"

namespace batchmill::hdf5 {
namespace {

// An open file of either driver: the one that reads has a source, and the other a transaction.
struct DriverFile : H5FD_t {
  SourcePtr source;
  Transaction* bytes = nullptr;
  haddr_t least_end = 0;
  haddr_t end_of_addresses = 0;
};

const DriverFile& self(const H5FD_t* file) { return *static_cast<const DriverFile*>(file); }

Transaction* opening_to_write = nullptr;
SourcePtr opening;
haddr_t opening_least_end = 0;
Recording* recording = nullptr;

std::set<const ByteSource*>& spoiled() {
  static auto* const sources = new std::set<const ByteSource*>;
  return *sources;
}

H5FD_t* open_file(const char* name, unsigned flags, hid_t /*access*/, haddr_t /*most*/) {
  if ((flags & (H5F_ACC_RDWR | H5F_ACC_CREAT)) != 0) return nullptr;
  try {
    // libhdf5 itself opens the sources of a virtual dataset, which were checked beforehand. It
    // tries several places in turn, and the working directory must not be one of them.
    if (!opening && name[0] != '/') return nullptr;
    if (opening) return new DriverFile{{}, opening, nullptr, opening_least_end};
    return new DriverFile{{}, file_source(name)};
  } catch (...) {
    return nullptr;
  }
}

herr_t read_file(H5FD_t* file, H5FD_mem_t kind, hid_t /*transfer*/, haddr_t address, size_t size,
                 void* buffer) {
  if (recording && kind == H5FD_MEM_DRAW) {
    recording->range = ByteRange{static_cast<int64_t>(address), static_cast<int64_t>(size)};
    return recording->then_fail ? -1 : 0;
  }
  const SourcePtr& source = self(file).source;
  try {
    // libhdf5 reads ahead past the end, and expects zeros there. It refuses a truncated file when
    // it opens it.
    const auto end = static_cast<haddr_t>(source->size());
    const size_t present = address < end ? std::min<haddr_t>(size, end - address) : 0;
    auto* out = static_cast<std::byte*>(buffer);
    const auto offset = static_cast<int64_t>(address);
    std::fill(out + present, out + size, std::byte{0});
    if (present == 0) return 0;
    if (!source->remote()) {
      source->read(offset, {out, present});
    } else if (!read_remote(source, offset, {out, present}, kind == H5FD_MEM_DRAW)) {
      fail<Error>("{}: the bytes at {} have yet to be fetched", source->name(), offset);
    }
    return 0;
  } catch (...) {
    spoiled().insert(source.get());
    defer(std::current_exception());
    return -1;
  }
}

// `number` is from the range that is left for unregistered drivers.
H5FD_class_t basic_driver(const char* name, [[maybe_unused]] int number) {
  H5FD_class_t driver{};
#if H5_VERSION_GE(1, 13, 2)
  driver.version = H5FD_CLASS_VERSION;
  driver.value = number;
#endif
  driver.name = name;
  driver.maxaddr = INT64_MAX;
  driver.fc_degree = H5F_CLOSE_WEAK;
  driver.close = [](H5FD_t* file) {
    spoiled().erase(self(file).source.get());
    delete &self(file);
    return 0;
  };
  driver.get_eoa = [](const H5FD_t* file, H5FD_mem_t) {
    return std::max(self(file).end_of_addresses, self(file).least_end);
  };
  driver.set_eoa = [](H5FD_t* file, H5FD_mem_t, haddr_t end) {
    static_cast<DriverFile*>(file)->end_of_addresses = end;
    return 0;
  };
  driver.get_eof = [](const H5FD_t* file, H5FD_mem_t) {
    const DriverFile& own = self(file);
    return static_cast<haddr_t>(own.bytes ? own.bytes->size() : own.source->size());
  };
  return driver;
}

hid_t register_reader() {
  H5FD_class_t driver = basic_driver("batchmill", 489);
  driver.open = open_file;
  driver.cmp = [](const H5FD_t* a, const H5FD_t* b) {
    return static_cast<int>(self(a).source > self(b).source) -
           static_cast<int>(self(a).source < self(b).source);
  };
  driver.query = [](const H5FD_t*, unsigned long* features) {
    *features = H5FD_FEAT_DATA_SIEVE;
    return 0;
  };
  driver.read = read_file;
  driver.write = [](H5FD_t*, H5FD_mem_t, hid_t, haddr_t, size_t, const void*) { return -1; };
  return check(H5FDregister(&driver), "register the file driver");
}

template <class Work>
herr_t guarded(const Work& work) {
  try {
    work();
    return 0;
  } catch (...) {
    defer(std::current_exception());
    return -1;
  }
}

hid_t register_writer() {
  H5FD_class_t driver = basic_driver("batchmill_write", 490);
  driver.open = [](const char*, unsigned, hid_t, haddr_t) -> H5FD_t* {
    return opening_to_write ? new (std::nothrow) DriverFile{{}, {}, opening_to_write} : nullptr;
  };
  driver.read = [](H5FD_t* file, H5FD_mem_t, hid_t, haddr_t address, size_t size, void* buffer) {
    return guarded([&] {
      self(file).bytes->read(static_cast<int64_t>(address),
                             {static_cast<std::byte*>(buffer), size});
    });
  };
  driver.write = [](H5FD_t* file, H5FD_mem_t, hid_t, haddr_t address, size_t size,
                    const void* buffer) {
    return guarded([&] {
      self(file).bytes->write(static_cast<int64_t>(address),
                              {static_cast<const std::byte*>(buffer), size});
    });
  };
  driver.truncate = [](H5FD_t* file, hid_t, hbool_t) {
    self(file).bytes->resize(static_cast<int64_t>(self(file).end_of_addresses));
    return 0;
  };
  return check(H5FDregister(&driver), "register the file driver");
}

// An image of a file whose dataset "x" has `values` as its second chunk.
SourcePtr trial_file(std::span<const std::byte> values) {
  const Handle access(H5Pcreate(H5P_FILE_ACCESS), "make a file");
  check(H5Pset_fapl_core(access, 4096, false), "make a file");
  const Handle file(H5Fcreate("batchmill-trial", H5F_ACC_TRUNC, H5P_DEFAULT, access),
                    "make a file");
  const Handle creation(H5Pcreate(H5P_DATASET_CREATE), "make a dataset");
  const hsize_t chunk = values.size();
  check(H5Pset_chunk(creation, 1, &chunk), "make a dataset");
  const Handle dataset(H5Dcreate2(file, "x", H5T_NATIVE_UINT8, make_space({2 * std::ssize(values)}),
                                  H5P_DEFAULT, creation, H5P_DEFAULT),
                       "make a dataset");
  check(H5Dwrite_chunk(dataset, H5P_DEFAULT, 0, &chunk, values.size(), values.data()), "write");
  check(H5Fflush(file, H5F_SCOPE_LOCAL), "write");
  const Array image =
      Array::empty(DType::UInt8, {check(H5Fget_file_image(file, nullptr, 0), "write")});
  check(H5Fget_file_image(file, image.data.get(), image.size()), "write");
  return memory_source(image.data, image.size());
}

bool try_locating() {
  using Chunk = std::array<std::byte, 16>;
  Chunk values{};
  std::memcpy(values.data(), "a chunk to find.", values.size());
  const SourcePtr source = trial_file(values);
  const Handle file = open_through_driver(source);
  const Handle dataset(H5Dopen2(file, "x", H5P_DEFAULT), "open a dataset");
  Recording trial;
  Chunk found{};
  std::uint32_t skipped = 0;
  if (read_stored_chunk(dataset, {std::ssize(values)}, skipped, found.data(), found.size()) < 0) {
    return false;
  }
  // The buffer has to be untouched, because later calls pass one that is too small.
  const auto range = trial.range;
  if (found != Chunk{} || !range || range->size != std::ssize(values)) return false;
  source->read(range->address, found);
  return found == values;
}

}  // namespace

Handle open_through_driver(const SourcePtr& source, bool is_growing) {
  static const hid_t driver = register_reader();
  const Handle access(H5Pcreate(H5P_FILE_ACCESS), "open the file");
  check(H5Pset_driver(access, driver, nullptr), "open the file");

  // Many files may be open at once, and each one's cache would otherwise grow to 32 MiB.
  H5AC_cache_config_t cache{};
  cache.version = H5AC__CURR_CACHE_CONFIG_VERSION;
  check(H5Pget_mdc_config(access, &cache), "open the file");
  cache.set_initial_size = true;
  cache.min_size = cache.initial_size = 64 * kKiB;
  cache.max_size = kMiB;
  check(H5Pset_mdc_config(access, &cache), "open the file");

  opening = source;
  opening_least_end = is_growing ? source->size() : 0;
  const hid_t file = H5Fopen("/source", H5F_ACC_RDONLY, access);
  opening = nullptr;
  return {file, "open it as HDF5"};
}

Handle open_for_writing(Transaction& bytes) {
  constexpr std::string_view kAction = "open it for writing";
  static const hid_t driver = register_writer();
  const Handle access(H5Pcreate(H5P_FILE_ACCESS), kAction);
  check(H5Pset_driver(access, driver, nullptr), kAction);
  // From the format of HDF5 1.8 on, links and attributes are indexed, so that an edit does not have
  // to load all those of its group. An existing file keeps the format that it has.
  const bool is_new = bytes.size() == 0;
  check(H5Pset_libver_bounds(access, is_new ? H5F_LIBVER_V18 : H5F_LIBVER_EARLIEST,
                             H5F_LIBVER_LATEST),
        kAction);
  const Handle creation(H5Pcreate(H5P_FILE_CREATE), kAction);
  check(H5Pset_obj_track_times(creation, false), kAction);
  opening_to_write = &bytes;
  const hid_t file = is_new ? H5Fcreate("/target", H5F_ACC_TRUNC, creation, access)
                            : H5Fopen("/target", H5F_ACC_RDWR, access);
  opening_to_write = nullptr;
  return {file, kAction};
}

bool is_spoiled(const ByteSource& source) { return spoiled().contains(&source); }

Recording::Recording(bool fail) : then_fail(fail) { recording = this; }

Recording::~Recording() { recording = nullptr; }

bool can_locate_chunks() {
  static const bool works = [] {
    try {
      return try_locating();
    } catch (const Error&) {
      return false;
    }
  }();
  return works;
}

herr_t read_stored_chunk(hid_t dataset, const Shape& origin, std::uint32_t& skipped_filters,
                         void* buffer, [[maybe_unused]] size_t capacity) {
  std::array<hsize_t, H5S_MAX_RANK> offset{};
  std::ranges::copy(origin, offset.begin());
#if H5_VERSION_GE(2, 0, 0)
  return H5Dread_chunk2(dataset, H5P_DEFAULT, offset.data(), &skipped_filters, buffer, &capacity);
#else
  return H5Dread_chunk(dataset, H5P_DEFAULT, offset.data(), &skipped_filters, buffer);
#endif
}

}  // namespace batchmill::hdf5
