#include "containers/hdf5/write_driver.h"

namespace batchmill::hdf5 {
namespace {

struct DriverFile : H5FD_t {
  Transaction* bytes;
  haddr_t end_of_addresses = 0;
};

const DriverFile& self(const H5FD_t* file) { return *static_cast<const DriverFile*>(file); }

Transaction* opening = nullptr;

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

hid_t register_driver() {
  H5FD_class_t driver{};
#if H5_VERSION_GE(1, 13, 2)
  driver.version = H5FD_CLASS_VERSION;
  driver.value = 490;  // From the range that is left for unregistered drivers.
#endif
  driver.name = "batchmill_write";
  driver.maxaddr = INT64_MAX;
  driver.fc_degree = H5F_CLOSE_WEAK;
  driver.open = [](const char*, unsigned, hid_t, haddr_t) -> H5FD_t* {
    return opening ? new (std::nothrow) DriverFile{{}, opening} : nullptr;
  };
  driver.close = [](H5FD_t* file) {
    delete &self(file);
    return 0;
  };
  driver.get_eoa = [](const H5FD_t* file, H5FD_mem_t) { return self(file).end_of_addresses; };
  driver.set_eoa = [](H5FD_t* file, H5FD_mem_t, haddr_t end) {
    static_cast<DriverFile*>(file)->end_of_addresses = end;
    return 0;
  };
  driver.get_eof = [](const H5FD_t* file, H5FD_mem_t) {
    return static_cast<haddr_t>(self(file).bytes->size());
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

}  // namespace

Handle open_for_writing(Transaction& bytes) {
  constexpr std::string_view kAction = "open it for writing";
  static const hid_t driver = register_driver();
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
  opening = &bytes;
  const hid_t file = is_new ? H5Fcreate("/target", H5F_ACC_TRUNC, creation, access)
                            : H5Fopen("/target", H5F_ACC_RDWR, access);
  opening = nullptr;
  return {file, kAction};
}

}  // namespace batchmill::hdf5
