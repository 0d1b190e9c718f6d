#include "containers/numpy/header.h"

#include <algorithm>

#include "chunked/numpy_type.h"
#include "containers/numpy/literal.h"
#include "core/text.h"

namespace batchmill::numpy {
namespace {

using Kind = Literal::Kind;

constexpr int64_t kMostHeaderBytes = kMiB;
constexpr size_t kMostAxes = 64;

const Literal& require(const Literal& literal, Kind kind, std::string_view what) {
  if (literal.kind != kind) fail<Damage>("its header is damaged: {} is of the wrong kind", what);
  return literal;  // NOLINT(bugprone-return-const-ref-from-parameter): it is part of the header.
}

const Literal& entry(const Literal& dict, std::string_view key) {
  for (size_t i = 0; i < dict.items.size(); i += 2) {
    if (dict.items[i].text == key) return dict.items[i + 1];
  }
  fail<Damage>("its header is damaged: it lacks '{}'", key);
}

Shape shape_of(const Literal& sizes) {
  if (require(sizes, Kind::Tuple, "a shape").items.size() > kMostAxes) {
    fail<Damage>("expected at most {} axes, found {}", kMostAxes, sizes.items.size());
  }
  Shape shape;
  for (const Literal& size : sizes.items) {
    shape.push_back(require(size, Kind::Integer, "a size").number);
    if (shape.back() < 0) fail<Damage>("its header has the size {}", shape.back());
  }
  return shape;
}

// A name such as '<f4', or a list of (name, type) and (name, type, shape).
Type type_of(const Literal& description) {
  if (description.kind == Kind::Text) {
    const std::string& name = description.text;
    return name.starts_with("|O") ? Type{.text = "pickled Python objects", .size = 1}
                                  : numpy_type(name);
  }
  std::vector<Type> members;
  for (const Literal& member : require(description, Kind::List, "the type").items) {
    const std::vector<Literal>& parts = require(member, Kind::Tuple, "a member").items;
    if (parts.size() != 2 && parts.size() != 3) {
      fail<Damage>("its header is damaged: a member has {} parts", parts.size());
    }
    Type type = array_type(type_of(parts[1]), parts.size() == 3 ? shape_of(parts[2]) : Shape());
    // A member with a title is named by (title, name).
    const Literal& name = parts[0].items.size() == 2 ? parts[0].items[1] : parts[0];
    type.name = require(name, Kind::Text, "a member's name").text;
    members.push_back(std::move(type));
  }
  return record_type(std::move(members));
}

std::string bytes_at(const ByteSource& file, int64_t address, int64_t size) {
  if (size > file.size() - address) fail<Damage>("the file is truncated: it ends in its header");
  std::string bytes(size, '\0');
  file.read(address, std::as_writable_bytes(std::span(bytes)));
  return bytes;
}

}  // namespace

Header read_header(const ByteSource& file) {
  const std::string start = bytes_at(file, 0, 12);
  if (!is_npy(start)) fail<Damage>("it does not start as a .npy file does");
  const int version = static_cast<unsigned char>(start[6]);
  if (version < 1 || version > 3) {
    fail<Damage>("expected version 1, 2 or 3 of the .npy format, found {}", version);
  }
  const int64_t begin = version == 1 ? 10 : 12;
  int64_t size = 0;
  for (int64_t i = begin; i-- > 8;) size = size << 8 | static_cast<unsigned char>(start[i]);
  if (size > kMostHeaderBytes) {
    fail<Damage>("its header of {} is over the limit of {}", bytes_text(size),
                 bytes_text(kMostHeaderBytes));
  }
  const Literal dict =
      parse_literal(bytes_at(file, begin, size), version == 3 ? Encoding::Utf8 : Encoding::Latin1);
  require(dict, Kind::Dict, "the whole");
  Header header{type_of(entry(dict, "descr")), shape_of(entry(dict, "shape")),
                require(entry(dict, "fortran_order"), Kind::Bool, "the order").number != 0,
                begin + size};
  // An axis of no length must not hide that the others overflow.
  Shape sizes{header.type.size};
  for (const int64_t one : header.shape) sizes.push_back(std::max<int64_t>(one, 1));
  const int64_t bytes = product(sizes) * (product(header.shape) > 0 ? 1 : 0);
  if (header.type.kind != Type::Class::Unsupported && bytes > file.size() - header.address) {
    fail<Damage>("the file is truncated: the shape {} of {} takes {} bytes, but it has {}",
                 shape_text(header.shape), header.type.text, count_text(bytes),
                 count_text(file.size() - header.address));
  }
  return header;
}

}  // namespace batchmill::numpy
