#pragma once

#include <string_view>

namespace batchmill {

/// Whether `text` is well-formed, as Arrow and JSON demand.
inline bool is_utf8(std::string_view text) {
  for (size_t at = 0; at < text.size();) {
    const auto lead = static_cast<unsigned char>(text[at++]);
    if (lead < 0x80) continue;
    const size_t more = lead < 0xe0 ? 1 : lead < 0xf0 ? 2 : 3;
    if (lead < 0xc2 || lead > 0xf4 || more > text.size() - at) return false;
    unsigned point = lead & (0x3fU >> more);
    for (const char next : text.substr(at, more)) {
      if ((next & 0xc0) != 0x80) return false;
      point = point << 6 | (next & 0x3fU);
    }
    const unsigned least = more == 1 ? 0x80 : more == 2 ? 0x800 : 0x10000;
    if (point < least || point > 0x10ffff || (point >= 0xd800 && point < 0xe000)) return false;
    at += more;
  }
  return true;
}

}  // namespace batchmill
