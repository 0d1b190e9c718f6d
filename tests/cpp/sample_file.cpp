#include "sample_file.h"

#include <algorithm>
#include <numeric>

#include "containers/hdf5/library.h"

namespace batchmill {

SourcePtr counting_file(const Shape& shape, const Shape& chunk, SampleOptions options) {
  using hdf5::check;
  using hdf5::Handle;
  const hdf5::Lock lock;
  const Handle access(H5Pcreate(H5P_FILE_ACCESS), "make a file");
  check(H5Pset_fapl_core(access, 1 << 20, false), "make a file");
  const Handle file(H5Fcreate("counting", H5F_ACC_TRUNC, H5P_DEFAULT, access), "make a file");
  const Handle creation(H5Pcreate(H5P_DATASET_CREATE), "make a dataset");
  if (!chunk.empty()) {
    const std::vector<hsize_t> dims(chunk.begin(), chunk.end());
    check(H5Pset_chunk(creation, static_cast<int>(dims.size()), dims.data()), "set chunks");
    if (options.needs_library) check(H5Pset_nbit(creation), "set a filter");
    if (options.raw_edges) {
      check(H5Pset_chunk_opts(creation, H5D_CHUNK_DONT_FILTER_PARTIAL_CHUNKS), "set chunks");
    }
    check(H5Pset_shuffle(creation), "set a filter");
    check(H5Pset_deflate(creation, 1), "set a filter");
    check(H5Pset_fletcher32(creation), "set a filter");
  }
  const std::int32_t fill = -1;
  check(H5Pset_fill_value(creation, H5T_NATIVE_INT32, &fill), "set the fill value");
  const Handle dataset(H5Dcreate2(file, "x", H5T_STD_I32BE, hdf5::make_space(shape), H5P_DEFAULT,
                                  creation, H5P_DEFAULT),
                       "make a dataset");
  std::vector<std::int32_t> values(product(shape));
  std::iota(values.begin(), values.end(), 0);
  Shape written = shape;
  written[0] = std::min(shape[0], options.written_rows);
  if (written[0] > 0) {
    const Handle space = hdf5::make_space(shape);
    hdf5::select_box(space, Shape(shape.size()), written);
    check(H5Dwrite(dataset, H5T_NATIVE_INT32, space, space, H5P_DEFAULT, values.data()), "write");
  }
  check(H5Fflush(file, H5F_SCOPE_LOCAL), "write");
  const Array image = Array::empty(DType::UInt8, {H5Fget_file_image(file, nullptr, 0)});
  check(H5Fget_file_image(file, image.data.get(), image.size()), "write");
  return memory_source(image.data, image.size(), "counting.h5");
}

Array bytes_of(const ByteSource& source) {
  Array bytes = Array::empty(DType::UInt8, {source.size()});
  source.read(0, {bytes.data.get(), static_cast<size_t>(source.size())});
  return bytes;
}

}  // namespace batchmill
