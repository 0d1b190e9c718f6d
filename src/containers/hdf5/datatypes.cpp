#include "containers/hdf5/datatypes.h"

#include <algorithm>
#include <array>
#include <bit>

#include "containers/node.h"
#include "core/dtype.h"

namespace batchmill::hdf5 {
namespace {

using Class = Type::Class;

constexpr std::string_view kReadingType = "read the datatype";

std::string owned_text(char* raw) {
  if (!raw) fail_call(kReadingType);
  std::string text = raw;
  H5free_memory(raw);
  return text;
}

std::string name_of_member(hid_t type, unsigned index) {
  return owned_text(H5Tget_member_name(type, index));
}

void set_number(Type& out, hid_t type, DType dtype, bool usual_fields) {
  const H5T_order_t order = H5Tget_order(type);
  out.kind = Class::Number;
  out.dtype = dtype;
  out.text = dtype_name(dtype);
  out.standard = usual_fields && out.size == item_size(dtype) && H5Tget_offset(type) == 0 &&
                 std::cmp_equal(H5Tget_precision(type), 8 * out.size) && order != H5T_ORDER_VAX;
  out.swapped = out.standard && out.size > 1 &&
                (order == H5T_ORDER_BE) != (std::endian::native == std::endian::big);
}

void describe_integer(Type& out, hid_t type, bool is_signed) {
  out.text = fmt::format("{}-bit integer, wider than 64 bits", 8 * out.size);
  if (out.size > 8) return;
  const int step = std::bit_width(static_cast<unsigned>(out.size - 1));
  const auto first = static_cast<int>(is_signed ? DType::Int8 : DType::UInt8);
  set_number(out, type, static_cast<DType>(first + step), true);
}

void describe_float(Type& out, hid_t type) {
  out.text = fmt::format("{}-bit float, wider than 64 bits", 8 * out.size);
  size_t sign_at = 0;
  size_t exponent_at = 0;
  size_t exponent = 0;
  size_t mantissa_at = 0;
  size_t mantissa = 0;
  check(H5Tget_fields(type, &sign_at, &exponent_at, &exponent, &mantissa_at, &mantissa),
        kReadingType);
  struct Ieee {
    DType dtype;
    size_t exponent;
    size_t mantissa;
  };
  for (const Ieee form :
       {Ieee{DType::Float16, 5, 10}, Ieee{DType::Float32, 8, 23}, Ieee{DType::Float64, 11, 52}}) {
    if (exponent > form.exponent || mantissa > form.mantissa) continue;
    set_number(out, type, form.dtype,
               exponent == form.exponent && mantissa == form.mantissa && mantissa_at == 0 &&
                   exponent_at == mantissa && H5Tget_norm(type) == H5T_NORM_IMPLIED &&
                   H5Tget_ebias(type) == (size_t{1} << (exponent - 1)) - 1);
    // Older libhdf5 has no float16 to convert an unusual float to.
    if (out.standard || form.dtype != DType::Float16) return;
  }
}

void describe_enum(Type& out, hid_t type) {
  const Handle base(H5Tget_super(type), kReadingType);
  describe_integer(out, base, H5Tget_sign(base) == H5T_SGN_2);
  if (out.kind != Class::Number) return;
  for (int i = 0; i < check(H5Tget_nmembers(type), kReadingType); ++i) {
    int64_t value = 0;
    check(H5Tget_member_value(type, i, &value), kReadingType);
    const hid_t wide = is_signed(out.dtype) ? H5T_NATIVE_INT64 : H5T_NATIVE_UINT64;
    check(H5Tconvert(base, wide, 1, &value, nullptr, H5P_DEFAULT), kReadingType);
    out.enum_values.emplace_back(name_of_member(type, i), value);
  }
  const decltype(out.enum_values) h5py_bool{{"FALSE", 0}, {"TRUE", 1}};
  if (out.size == 1 && out.standard && std::ranges::is_permutation(out.enum_values, h5py_bool)) {
    out.dtype = DType::Bool;
    out.enum_values.clear();
  }
  out.text = out.dtype == DType::Bool ? "bool" : "enum of " + out.text;
}

void set_complex(Type& out, const Type& part) {
  if (part.kind != Class::Number || !part.standard || out.size != 2 * part.size) return;
  if (part.dtype != DType::Float32 && part.dtype != DType::Float64) return;
  out.kind = Class::Number;
  out.dtype = part.dtype == DType::Float32 ? DType::Complex64 : DType::Complex128;
  out.swapped = part.swapped;
  out.text = dtype_name(out.dtype);
}

Type describe(hid_t type, int64_t heap_record, int depth);

// libhdf5 reports the sizes that variable-length members have in memory, and shifts the later
// members to match. This shifts them back.
void describe_compound(Type& out, hid_t type, int64_t heap_record, int depth) {
  out.kind = Class::Compound;
  std::vector<std::pair<int64_t, int64_t>> growth_at;
  for (int i = 0; i < check(H5Tget_nmembers(type), kReadingType); ++i) {
    const Handle member(H5Tget_member_type(type, i), kReadingType);
    Type& part = out.parts.emplace_back(describe(member, heap_record, depth + 1));
    part.name = name_of_member(type, i);
    part.offset = static_cast<int64_t>(H5Tget_member_offset(type, i));
    out.has_known_size &= part.has_known_size;
    const int64_t growth = part.size - static_cast<int64_t>(H5Tget_size(member));
    if (growth != 0) growth_at.emplace_back(part.offset, growth);
    out.size += growth;
  }
  for (Type& part : out.parts) {
    const int64_t reported = part.offset;
    for (const auto& [offset, growth] : growth_at) part.offset += offset < reported ? growth : 0;
    if (part.offset < 0 || part.offset > out.size - part.size) {
      fail<Damage>("the member '{}' lies outside its compound type", part.name);
    }
  }
  out.text = fmt::format("compound of {} members", out.parts.size());
  const auto& parts = out.parts;
  if (parts.size() == 2 && parts[0].name == "r" && parts[1].name == "i" && parts[0].offset == 0 &&
      parts[0].text == parts[1].text && parts[0].swapped == parts[1].swapped && parts[1].standard) {
    set_complex(out, parts[0]);
    if (out.kind == Class::Number) out.parts.clear();
  }
}

void describe_string(Type& out, hid_t type, int64_t heap_record) {
  out.utf8 = H5Tget_cset(type) == H5T_CSET_UTF8;
  if (check(H5Tis_variable_str(type), kReadingType) > 0) {
    out.kind = Class::VariableString;
    out.size = heap_record;
    out.text = "string";
    return;
  }
  out.kind = Class::FixedString;
  out.text = fmt::format("string of {} bytes", out.size);
  const H5T_str_t padding = H5Tget_strpad(type);
  if (padding == H5T_STR_NULLTERM) out.padding = Type::Padding::Terminator;
  if (padding == H5T_STR_SPACEPAD) out.padding = Type::Padding::Spaces;
}

// h5py stores the NumPy types that HDF5 lacks as opaque, with a tag such as "NUMPY:<M8[s]".
void describe_opaque(Type& out, hid_t type) {
  const std::string tag = owned_text(H5Tget_tag(type));
  const std::string_view code =
      tag.starts_with("NUMPY:") && tag.size() > 7 ? std::string_view(tag).substr(7) : "";
  out.kind = code.starts_with('S') ? Class::FixedString : Class::Opaque;
  out.text = fmt::format("{} opaque bytes", out.size);
  if (!tag.empty()) out.text += fmt::format(" tagged '{}'", tag);
  if (out.size == 8 && (code.starts_with("M8") || code.starts_with("m8"))) {
    out.kind = Class::Number;
    out.dtype = DType::Int64;
    out.swapped = (tag[6] == '>') != (std::endian::native == std::endian::big);
  }
}

Type describe(hid_t type, int64_t heap_record, int depth) {
  if (depth > kMostDepth) fail<Damage>("the type is nested over {} levels deep", kMostDepth);
  Type out;
  out.size = static_cast<int64_t>(H5Tget_size(type));
  if (out.size <= 0) fail_call(kReadingType);
  const auto base = [&] {
    return describe(Handle(H5Tget_super(type), kReadingType), heap_record, depth + 1);
  };
  switch (H5Tget_class(type)) {
    case H5T_INTEGER:
      describe_integer(out, type, H5Tget_sign(type) == H5T_SGN_2);
      break;
    case H5T_BITFIELD:
      describe_integer(out, type, false);
      break;
    case H5T_FLOAT:
      describe_float(out, type);
      break;
    case H5T_ENUM:
      describe_enum(out, type);
      break;
    case H5T_STRING:
      describe_string(out, type, heap_record);
      break;
    case H5T_COMPOUND:
      describe_compound(out, type, heap_record, depth);
      break;
    case H5T_ARRAY: {
      std::array<hsize_t, H5S_MAX_RANK> dims{};
      const int rank = check(H5Tget_array_dims2(type, dims.data()), kReadingType);
      out.kind = Class::Array;
      out.dims.assign(dims.begin(), dims.begin() + rank);
      const Type& item = out.parts.emplace_back(base());
      out.size = product(Shape{product(out.dims), item.size});
      out.has_known_size = item.has_known_size;
      out.text = "array of " + item.text;
      break;
    }
    case H5T_VLEN:
      out.kind = Class::Sequence;
      out.size = heap_record;
      out.text = "sequence of " + out.parts.emplace_back(base()).text;
      out.has_known_size = out.parts[0].has_known_size;
      break;
    case H5T_OPAQUE:
      describe_opaque(out, type);
      break;
#if H5_VERSION_GE(2, 0, 0)
    case H5T_COMPLEX:
      out.text = "complex number of unusual width";
      set_complex(out, base());
      break;
#endif
    case H5T_REFERENCE:
      out.text = "reference";
      out.has_known_size = false;
      break;
    default:
      out.text = "time";
  }
  return out;
}

}  // namespace

Type describe_type(hid_t type, hid_t file) {
  size_t address_bytes = 0;
  check(H5Pget_sizes(Handle(H5Fget_create_plist(file), kReadingType), &address_bytes, nullptr),
        kReadingType);
  return describe(type, static_cast<int64_t>(address_bytes) + 8, 0);
}

Handle leaf_memory_type(hid_t type, const Type& described, std::span<const std::string> members) {
  if (described.kind == Class::Array || described.kind == Class::Sequence) {
    const Handle base(H5Tget_super(type), kReadingType);
    const Handle item = leaf_memory_type(base, described.parts[0], members);
    if (described.kind == Class::Sequence) return {H5Tvlen_create(item), kReadingType};
    const std::vector<hsize_t> dims(described.dims.begin(), described.dims.end());
    return {H5Tarray_create2(item, dims.size(), dims.data()), kReadingType};
  }
  if (members.empty()) {
    return {H5Tcopy(described.standard ? type : native_type(described.dtype)), kReadingType};
  }
  const int index = check(H5Tget_member_index(type, members[0].c_str()), kReadingType);
  const Handle member(H5Tget_member_type(type, index), kReadingType);
  const Type& part = *std::ranges::find(described.parts, members[0], &Type::name);
  const Handle inner = leaf_memory_type(member, part, members.subspan(1));
  Handle outer(H5Tcreate(H5T_COMPOUND, H5Tget_size(inner)), kReadingType);
  check(H5Tinsert(outer, members[0].c_str(), 0, inner), kReadingType);
  return outer;
}

hid_t native_type(DType dtype) {
  if (dtype == DType::Float32) return H5T_NATIVE_FLOAT;
  if (dtype == DType::Float64) return H5T_NATIVE_DOUBLE;
  const std::array<hid_t, 8> integers{H5T_NATIVE_INT8,   H5T_NATIVE_INT16, H5T_NATIVE_INT32,
                                      H5T_NATIVE_INT64,  H5T_NATIVE_UINT8, H5T_NATIVE_UINT16,
                                      H5T_NATIVE_UINT32, H5T_NATIVE_UINT64};
  return integers.at(static_cast<size_t>(dtype) - static_cast<size_t>(DType::Int8));
}

void reclaim(hid_t memory_type, hid_t space, void* buffer) {
#if H5_VERSION_GE(1, 12, 0)
  H5Treclaim(memory_type, space, H5P_DEFAULT, buffer);
#else
  H5Dvlen_reclaim(memory_type, space, H5P_DEFAULT, buffer);
#endif
}

}  // namespace batchmill::hdf5
