#include "containers/hdf5/packed_value.h"

#include <algorithm>
#include <cstring>

#include "containers/hdf5/datatypes.h"
#include "core/dtype.h"
#include "core/text.h"

namespace batchmill::hdf5 {
namespace {

constexpr std::string_view kMakingType = "make its datatype";

Handle number_type(DType dtype) {
  if (dtype == DType::Bool) {
    Handle type(H5Tenum_create(H5T_NATIVE_INT8), kMakingType);
    for (const std::int8_t value : {0, 1}) {
      check(H5Tenum_insert(type, value != 0 ? "TRUE" : "FALSE", &value), kMakingType);
    }
    return type;
  }
  if (is_complex(dtype)) {
    const hid_t part = dtype == DType::Complex64 ? H5T_NATIVE_FLOAT : H5T_NATIVE_DOUBLE;
    Handle type(H5Tcreate(H5T_COMPOUND, item_size(dtype)), kMakingType);
    check(H5Tinsert(type, "r", 0, part), kMakingType);
    check(H5Tinsert(type, "i", item_size(dtype) / 2, part), kMakingType);
    return type;
  }
  if (dtype != DType::Float16) return {H5Tcopy(native_type(dtype)), kMakingType};
  Handle type(H5Tcopy(H5T_NATIVE_FLOAT), kMakingType);
  check(H5Tset_fields(type, 15, 10, 5, 0, 10), kMakingType);
  check(H5Tset_size(type, 2), kMakingType);
  check(H5Tset_ebias(type, 15), kMakingType);
  return type;
}

PackedValue zeroed(Handle type, Shape shape) {
  const Array bytes =
      Array::empty(DType::UInt8, {product(shape), static_cast<int64_t>(H5Tget_size(type))});
  std::fill_n(bytes.data.get(), bytes.size(), std::byte{0});
  return {std::move(type), std::move(shape), bytes.data};
}

PackedValue packed(const Array& array) {
  if (!array.data && array.size() > 0) fail<ValueError>("the array has no data");
  return {number_type(array.dtype), array.shape, array.data};
}

PackedValue packed(const Text& text) {
  if (product(text.shape) != std::ssize(text.items) || text.width < 0) {
    fail<ValueError>("{} strings of width {} do not make the shape {}", text.items.size(),
                     text.width, shape_text(text.shape));
  }
  Handle type(H5Tcopy(H5T_C_S1), kMakingType);
  check(H5Tset_size(type, text.width > 0 ? text.width : H5T_VARIABLE), kMakingType);
  check(H5Tset_cset(type, text.utf8 ? H5T_CSET_UTF8 : H5T_CSET_ASCII), kMakingType);
  if (text.width > 0) check(H5Tset_strpad(type, H5T_STR_NULLPAD), kMakingType);
  PackedValue out = zeroed(std::move(type), text.shape);
  for (int64_t i = 0; i < std::ssize(text.items); ++i) {
    const std::string& item = text.items[i];
    if (text.width > 0 ? item.ends_with('\0') : item.find('\0') != std::string::npos) {
      fail<ValueError>("HDF5 would cut a string at its null byte; store it as an array of uint8");
    }
    if (text.width == 0) {
      reinterpret_cast<const char**>(out.bytes.get())[i] = item.c_str();
    } else if (std::ssize(item) <= text.width) {
      std::memcpy(out.bytes.get() + i * text.width, item.data(), item.size());
    } else {
      fail<ValueError>("a string of {} bytes is over the width of {}", item.size(), text.width);
    }
  }
  return out;
}

PackedValue packed(const Ragged& ragged) {
  const auto offsets = ragged.offsets.values<const int64_t>();
  const Array& values = ragged.values;
  if (values.shape.size() != 1 || offsets.empty() || offsets.front() < 0 ||
      offsets.back() > values.size() || !std::ranges::is_sorted(offsets)) {
    fail<ValueError>("expected ragged rows of one axis, with rising offsets within their values");
  }
  PackedValue out =
      zeroed({H5Tvlen_create(number_type(values.dtype)), kMakingType}, {std::ssize(offsets) - 1});
  for (size_t row = 0; row + 1 < offsets.size(); ++row) {
    reinterpret_cast<hvl_t*>(out.bytes.get())[row] = {
        static_cast<size_t>(offsets[row + 1] - offsets[row]),
        values.data.get() + offsets[row] * item_size(values.dtype)};
  }
  return out;
}

PackedValue packed(const Opaque& opaque) {
  const Array& bytes = opaque.bytes;
  if (bytes.dtype != DType::UInt8 || bytes.shape.empty() || bytes.shape.back() == 0) {
    fail<ValueError>("expected at least one byte in each opaque element");
  }
  return {{H5Tcreate(H5T_OPAQUE, bytes.shape.back()), kMakingType},
          {bytes.shape.begin(), bytes.shape.end() - 1},
          packed(bytes).bytes};
}

// A member's axes past those of its records become an array type.
PackedValue packed_member(const Records& records, size_t index) {
  PackedValue member = pack(records.members[index]);
  const auto [outer, inner] = std::ranges::mismatch(records.shape, member.shape);
  if (outer != records.shape.end()) {
    fail<ValueError>("the member '{}' has the shape {}, but its records have {}",
                     records.names[index], shape_text(member.shape), shape_text(records.shape));
  }
  if (const std::vector<hsize_t> dims(inner, member.shape.end()); !dims.empty()) {
    member.type = {H5Tarray_create2(member.type, dims.size(), dims.data()), kMakingType};
  }
  return member;
}

PackedValue packed(const Records& records) {
  if (records.names.empty() || records.names.size() != records.members.size()) {
    fail<ValueError>("expected at least one member, and a name for each");
  }
  std::vector<PackedValue> members;
  size_t stride = 0;
  for (size_t i = 0; i < records.members.size(); ++i) {
    stride += H5Tget_size(members.emplace_back(packed_member(records, i)).type);
  }
  PackedValue out = zeroed({H5Tcreate(H5T_COMPOUND, stride), kMakingType}, records.shape);
  const int64_t count = product(records.shape);
  for (size_t i = 0, offset = 0; i < members.size(); ++i) {
    const size_t size = H5Tget_size(members[i].type);
    check(H5Tinsert(out.type, records.names[i].c_str(), offset, members[i].type), kMakingType);
    for (int64_t at = 0; at < count; ++at) {
      std::memcpy(out.bytes.get() + at * stride + offset, members[i].bytes.get() + at * size, size);
    }
    offset += size;
  }
  return out;
}

}  // namespace

PackedValue pack(const StoredValue& value) {
  if (const Shape shape = shape_of(value); shape.size() > H5S_MAX_RANK) {
    fail<ValueError>("it has {} axes, and HDF5 allows {}", shape.size(), H5S_MAX_RANK);
  }
  return std::visit([](const auto& form) { return packed(form); }, value);
}

}  // namespace batchmill::hdf5
