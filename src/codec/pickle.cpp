#include "codec/pickle.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstring>
#include <functional>
#include <numeric>

#include "codec/item_filters.h"
#include "codec/pickle_graph.h"
#include "core/dtype.h"
#include "core/text.h"

namespace batchmill::pickle {
namespace {

using Kind = Node::Kind;

// NumPy's own limit.
constexpr size_t kMostAxes = 64;

void expect(bool holds, std::string_view what) {
  if (!holds) fail<Damage>("the pickle is corrupt: expected {}", what);
}

bool is_string(const Node& node) { return node.kind == Kind::Text || node.kind == Kind::Bytes; }
bool is_call(const Node& node, Global to) { return node.kind == Kind::Call && node.global == to; }

const std::vector<const Node*>& tuple_of(const Node& node, size_t least, std::string_view what) {
  expect(node.kind == Kind::Tuple && node.items.size() >= least, what);
  return node.items;
}

const std::vector<const Node*>& state_of(const Node& call, size_t least, std::string_view what) {
  expect(call.items.size() == 2, what);
  return tuple_of(*call.items[1], least, what);
}

Shape sizes_of(const Node& node) {
  Shape sizes;
  for (const Node* size : tuple_of(node, 0, "a shape")) {
    expect(size->kind == Kind::Integer && size->number >= 0 && sizes.size() < kMostAxes, "a shape");
    sizes.push_back(size->number);
  }
  return sizes;
}

// The inverse of decoding bytes as Latin-1 and writing that text as UTF-8.
std::string latin1_of(std::string_view utf8) {
  std::string bytes;
  bytes.reserve(utf8.size());
  for (size_t i = 0; i < utf8.size(); ++i) {
    const auto lead = static_cast<unsigned char>(utf8[i]);
    if (lead < 0x80) {
      bytes += utf8[i];
      continue;
    }
    ++i;
    if ((lead & 0xfe) != 0xc2 || i == utf8.size() || (utf8[i] & 0xc0) != 0x80) {
      expect(false, "Latin-1 text");
    }
    bytes += static_cast<char>(lead << 6 | (utf8[i] & 0x3f));
  }
  return bytes;
}

struct ItemType {
  DType dtype = DType::UInt8;
  bool strings = false;
  /// Values of `dtype` in an item: the length of a string, else 1.
  int64_t units = 1;
  bool big_endian = false;
};

ItemType item_type_of(const Node& node) {
  expect(is_call(node, Global::Dtype), "a NumPy dtype");
  const Node& name = *tuple_of(*node.items[0], 1, "the name of a dtype")[0];
  const Node& order = *state_of(node, 2, "the byte order of a dtype")[1];
  expect(is_string(name) && !name.bytes.empty() && is_string(order), "a NumPy dtype");
  const bool big_endian = order.bytes == ">";
  const char letter = name.bytes[0];
  const char* end = name.bytes.data() + name.bytes.size();
  int size = 0;
  const auto [stop, error] = std::from_chars(name.bytes.data() + 1, end, size);
  if (error == std::errc{} && stop == end && size >= 0) {
    if (letter == 'S') return {DType::UInt8, true, size};
    if (letter == 'U') return {DType::UInt32, true, size, big_endian};
    constexpr std::string_view kLetters = "biiiiuuuufffcc";
    for (size_t i = 0; i < kLetters.size(); ++i) {
      const auto dtype = static_cast<DType>(i);
      if (kLetters[i] == letter && item_size(dtype) == size) return {dtype, false, 1, big_endian};
    }
  }
  fail<Damage>("the pickle holds NumPy values of dtype '{}'; expected numbers or strings",
               printable(name.bytes.substr(0, 20)));
}

// Copies C-ordered items of `shape` so that axis i of `out` is their axis `axes[i]`.
void transpose(const char* in, const Shape& shape, const Shape& axes, int64_t item_bytes,
               std::byte* out) {
  Shape sizes;
  Shape strides;
  for (const int64_t axis : axes) {
    if (shape[axis] == 1) continue;  // It would cost a call for each item.
    sizes.push_back(shape[axis]);
    strides.push_back(product(std::span(shape).subspan(axis + 1)));
  }
  if (std::ranges::is_sorted(strides, std::greater{})) {
    std::memcpy(out, in, product(shape) * item_bytes);
  } else {
    codec::copy_strided(reinterpret_cast<const std::byte*>(in), sizes, strides, item_bytes, out);
  }
}

// Turns the graph into a tree, and pays for each node every time that it is reached.
class Builder {
 public:
  explicit Builder(int64_t pickle_bytes) : bytes_left_(pickle_bytes + kMostExtraBytes) {}

  Value build(const Node& node, int depth) {
    if (depth > kMostDepth) {
      fail<Damage>("the pickle is nested more than {} deep, or contains itself", kMostDepth);
    }
    switch (node.kind) {
      case Kind::None:
        return {};
      case Kind::Bool:
        return {node.number != 0};
      case Kind::Integer:
        return {node.number};
      case Kind::Float:
        return {std::bit_cast<double>(node.number)};
      case Kind::Text:
        return {Text{std::string(paid(node.bytes))}};
      case Kind::Bytes:
        return {Bytes{std::string(paid(node.bytes))}};
      case Kind::List:
      case Kind::Tuple:
        return {List{build_items(node, depth), node.kind == Kind::Tuple}};
      case Kind::Dict:
        return {Dict{build_items(node, depth)}};
      case Kind::Call:
        return build_call(node);
      case Kind::Global:
        break;
    }
    fail<Damage>("the pickle holds a class or a function; expected data");
  }

 private:
  void pay_values(int64_t count) {
    values_left_ -= count;
    if (values_left_ < 0) {
      fail<Damage>("the pickle expands to more than {} values", count_text(kMostValues));
    }
  }

  std::string_view paid(std::string_view bytes) {
    bytes_left_ -= std::ssize(bytes);
    if (bytes_left_ < 0) {
      fail<Damage>("the pickle expands by more than {}", bytes_text(kMostExtraBytes));
    }
    return bytes;
  }

  std::vector<Value> build_items(const Node& node, int depth) {
    pay_values(std::ssize(node.items));
    std::vector<Value> items;
    items.reserve(node.items.size());
    for (const Node* item : node.items) items.push_back(build(*item, depth + 1));
    return items;
  }

  // The result may lie in `decoded`.
  std::string_view bytes_of(const Node& node, std::string& decoded) {
    if (node.kind == Kind::Bytes) return paid(node.bytes);
    if (is_call(node, Global::EmptyBytes) && node.items[0]->items.empty()) return {};
    expect(is_call(node, Global::Encode), "bytes");
    const auto& arguments = tuple_of(*node.items[0], 2, "text and its encoding");
    expect(arguments[0]->kind == Kind::Text && arguments[1]->bytes == "latin1", "Latin-1 text");
    return decoded = latin1_of(paid(arguments[0]->bytes));
  }

  NumPy build_array(const ItemType& type, const Node& data, Shape stored, const Shape& axes) {
    // An array takes more memory than a plain value even if it is empty.
    pay_values(2 + std::ssize(stored) / 4);
    std::string decoded;
    const std::string_view bytes = bytes_of(data, decoded);
    const int64_t item_bytes = type.units * item_size(type.dtype);
    const int64_t wanted = product(Shape{product(stored), item_bytes});
    if (std::ssize(bytes) != wanted) {
      fail<Damage>("the pickle is corrupt: an array of shape {} needs {} bytes, but has {}",
                   shape_text(stored), wanted, bytes.size());
    }
    Shape shape;
    for (const int64_t axis : axes) shape.push_back(stored[axis]);
    if (type.strings) shape.push_back(type.units);
    const Array array = Array::empty(type.dtype, std::move(shape));
    if (wanted == 0) return {array, type.strings};
    std::byte* out = array.data.get();
    transpose(bytes.data(), stored, axes, item_bytes, out);
    if (type.big_endian) swap_bytes(out, type.dtype, array.size());
    if (type.dtype == DType::Bool) {
      std::replace_if(
          out, out + wanted, [](std::byte b) { return b > std::byte{1}; }, std::byte{1});
    }
    return {array, type.strings};
  }

  NumPy build_array(const ItemType& type, const Node& data, Shape shape, bool fortran) {
    Shape axes(shape.size());
    std::iota(axes.begin(), axes.end(), 0);
    if (fortran) {
      std::ranges::reverse(shape);
      std::ranges::reverse(axes);
    }
    return build_array(type, data, std::move(shape), axes);
  }

  // The state is (version, shape, dtype, is Fortran, data); the oldest has no version.
  NumPy reconstruct(const Node& call) {
    const auto state = std::span(state_of(call, 4, "the state of an array")).last(4);
    return build_array(item_type_of(*state[1]), *state[3], sizes_of(*state[0]),
                       state[2]->number != 0);
  }

  // The arguments are (data, dtype, shape, order), and for the order "K" a transposition.
  NumPy from_buffer(const Node& call) {
    const auto& arguments = tuple_of(*call.items[0], 4, "the parts of an array");
    const ItemType type = item_type_of(*arguments[1]);
    Shape shape = sizes_of(*arguments[2]);
    const std::string_view order = arguments[3]->bytes;
    if (order == "C" || order == "F") {
      return build_array(type, *arguments[0], std::move(shape), order == "F");
    }
    expect(order == "K" && arguments.size() == 5, "the memory order of an array");
    const Shape axes = sizes_of(*arguments[4]);
    Shape each(shape.size());
    std::iota(each.begin(), each.end(), 0);
    expect(std::ranges::is_permutation(axes, each), "an order of an array's axes");
    return build_array(type, *arguments[0], std::move(shape), axes);
  }

  Value build_call(const Node& call) {
    switch (call.global) {
      case Global::Reconstruct:
        return {reconstruct(call)};
      case Global::FromBuffer:
        return {from_buffer(call)};
      case Global::Scalar: {
        const auto& arguments = tuple_of(*call.items[0], 2, "the parts of a scalar");
        NumPy scalar = build_array(item_type_of(*arguments[0]), *arguments[1], {}, false);
        scalar.scalar = true;
        return {std::move(scalar)};
      }
      case Global::Encode:
      case Global::EmptyBytes: {
        std::string decoded;
        return {Bytes{std::string(bytes_of(call, decoded))}};
      }
      default:
        fail<Damage>("the pickle holds a NumPy object that is neither an array nor a scalar");
    }
  }

  int64_t values_left_ = kMostValues;
  int64_t bytes_left_;
};

}  // namespace

const std::string* Value::string() const {
  if (const auto* text = as<Text>()) return &text->text;
  if (const auto* bytes = as<Bytes>()) return &bytes->bytes;
  return nullptr;
}

const Value* Value::find(std::string_view key) const {
  const auto* dict = as<Dict>();
  // As in Python, the last of equal keys counts.
  for (size_t end = dict ? dict->entries.size() : 0; end > 0; end -= 2) {
    const std::string* name = dict->entries[end - 2].string();
    if (name && *name == key) return &dict->entries[end - 1];
  }
  return nullptr;
}

Value parse(std::span<const std::byte> bytes) {
  return Builder(std::ssize(bytes)).build(*read_graph(bytes).root, 0);
}

}  // namespace batchmill::pickle
