#pragma once

#include <algorithm>
#include <cstring>
#include <string_view>

#include "core/rows.h"

// How strings lie in the slots of Rows. A row that is one string is its bytes. In a row that is an
// array of strings, each one stands behind its size as an int32.
namespace batchmill {

/// The length of a row whose strings have `text_bytes` bytes in all.
inline int64_t string_row_bytes(const Field& field, int64_t text_bytes) {
  return text_bytes + (field.shape.empty() ? 0 : 4 * product(field.shape));
}

/// Fills one slot with its strings, in order.
class StringWriter {
 public:
  StringWriter(const Field& field, const Rows& rows, int64_t slot)
      : out_(rows.at(slot)),
        capacity_(rows.length(slot)),
        size_(&rows.sizes()[slot]),
        framed_(!field.shape.empty()) {
    *size_ = 0;
  }

  void add(std::string_view text) {
    if (std::ssize(text) + (framed_ ? 4 : 0) > capacity_ - *size_) {
      fail<Damage>("a string of {} bytes is longer than its recorded length", text.size());
    }
    const auto size = static_cast<std::int32_t>(text.size());
    if (framed_) append({reinterpret_cast<const char*>(&size), sizeof size});
    append(text);
  }

 private:
  void append(std::string_view bytes) {
    std::ranges::copy(bytes, reinterpret_cast<char*>(out_ + *size_));
    *size_ += std::ssize(bytes);
  }

  std::byte* out_;
  int64_t capacity_;
  int64_t* size_;
  bool framed_;
};

/// Calls `visit` with each string of a slot. A missing string is empty.
template <class Visitor>
void visit_strings(const Field& field, const Rows& rows, int64_t slot, const Visitor& visit) {
  const char* at = reinterpret_cast<const char*>(rows.at(slot));
  if (field.shape.empty())
    return visit(std::string_view(at, std::max<int64_t>(0, rows.sizes()[slot])));
  for (const char* end = at + rows.sizes()[slot]; at < end;) {
    std::int32_t size = 0;
    std::memcpy(&size, at, sizeof size);
    visit(std::string_view(at + sizeof size, size));
    at += sizeof size + size;
  }
}

}  // namespace batchmill
