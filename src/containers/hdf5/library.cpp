#include "containers/hdf5/library.h"

#include <cstdlib>
#include <mutex>
#include <vector>

#include "core/sync.h"

namespace batchmill::hdf5 {
namespace {

Mutex& library_mutex() {
  static auto* const mutex = new Mutex;
  return *mutex;
}

thread_local int lock_depth = 0;
thread_local std::exception_ptr deferred;
bool started = false;
bool ended = false;

// Exit handlers run in reverse order, so this one stops our threads before libhdf5 shuts down.
void end_library() {
  const std::lock_guard lock(library_mutex());
  ended = true;
  // libhdf5 loses track of a few bytes when it fails to load an object header, and would report
  // that on stderr as an "infinite loop closing library".
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
}

herr_t keep_innermost(unsigned /*index*/, const H5E_error2_t* error, void* out) {
  auto& reason = *static_cast<std::string*>(out);
  if (reason.empty() && error->desc) reason = error->desc;
  return 0;
}

// libhdf5 has no error code of its own for these, so its words have to tell.
bool is_newer_format(std::string_view reason) {
  return H5_VERS_MAJOR < 2 && (reason.starts_with("bad version number for layout message") ||
                               reason.starts_with("bad version number for datatype message"));
}

std::vector<hsize_t> as_sizes(const Shape& shape) { return {shape.begin(), shape.end()}; }

}  // namespace

Lock::Lock() {
  if (lock_depth > 0) {
    ++lock_depth;
    return;
  }
  std::unique_lock lock(library_mutex());
  if (ended) fail<Error>("cannot read HDF5 while the program is exiting");
  H5open();
  H5Eget_auto2(H5E_DEFAULT, &printer_, &printer_data_);
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  if (!std::exchange(started, true)) {
    std::atexit(end_library);
    register_plugin_filters();
  }
  lock.release();
  lock_depth = 1;
}

Lock::~Lock() {
  if (--lock_depth > 0) return;
  deferred = nullptr;
  H5Eclear2(H5E_DEFAULT);
  H5Eset_auto2(H5E_DEFAULT, printer_, printer_data_);
  library_mutex().unlock();
}

bool Lock::is_held() { return lock_depth > 0; }

void defer(std::exception_ptr error) {
  if (!deferred) deferred = std::move(error);
}

void throw_deferred() {
  if (deferred) std::rethrow_exception(std::exchange(deferred, nullptr));
}

void fail_call(std::string_view action) {
  throw_deferred();
  std::string reason;
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_innermost, &reason);
  if (is_newer_format(reason)) {
    fail<Damage>(
        "cannot {}: it seems to be in a format of HDF5 2, which h5py 3.16 and later write with "
        "libver=\"latest\", but this batchmill is built on libhdf5 {}.{}.{} ({}). Install "
        "batchmill's wheel, which carries HDF5 2, or build it against HDF5 2, such as "
        "conda-forge's; or write the file with libver=(\"earliest\", \"v110\")",
        action, H5_VERS_MAJOR, H5_VERS_MINOR, H5_VERS_RELEASE, reason);
  }
  fail<Damage>("cannot {}: {}", action, reason.empty() ? "libhdf5 gives no reason" : reason);
}

Handle::~Handle() {
  if (id_ < 0) return;
  try {
    const Lock lock;
    H5Idec_ref(id_);
  } catch (const Error&) {
    return;  // The program is exiting, and libhdf5 closes its identifiers itself.
  }
}

Shape extent_of(hid_t space) {
  std::vector<hsize_t> sizes(check(H5Sget_simple_extent_ndims(space), "read the shape"));
  check(H5Sget_simple_extent_dims(space, sizes.data(), nullptr), "read the shape");
  Shape shape(sizes.begin(), sizes.end());
  // Throws if the size overflows.
  product(shape);
  return shape;
}

void select_box(hid_t space, const Shape& start, const Shape& count) {
  if (start.empty()) return;
  check(H5Sselect_hyperslab(space, H5S_SELECT_SET, as_sizes(start).data(), nullptr,
                            as_sizes(count).data(), nullptr),
        "select rows");
}

Handle make_space(const Shape& shape) {
  return {H5Screate_simple(static_cast<int>(shape.size()), as_sizes(shape).data(), nullptr),
          "make a dataspace"};
}

}  // namespace batchmill::hdf5
