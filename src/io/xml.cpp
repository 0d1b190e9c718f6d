#include "io/xml.h"

#include <charconv>

#include "core/base.h"

namespace batchmill {
namespace {

std::string utf8(std::uint32_t code) {
  if (code < 0x80) return {static_cast<char>(code)};
  const int more = code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  std::string bytes{static_cast<char>(0xFF80 >> more | code >> 6 * more)};
  for (int i = more; i-- > 0;) bytes += static_cast<char>(0x80 | (code >> 6 * i & 0x3F));
  return bytes;
}

// What "&name;" stands for.
std::string entity(std::string_view name) {
  for (const auto& [known, text] :
       {std::pair{"amp", "&"}, {"lt", "<"}, {"gt", ">"}, {"quot", "\""}, {"apos", "'"}}) {
    if (name == known) return text;
  }
  std::uint32_t code = 0;
  if (name.starts_with('#')) {
    const bool hex = name.starts_with("#x");
    std::from_chars(name.data() + (hex ? 2 : 1), name.data() + name.size(), code, hex ? 16 : 10);
  }
  return code > 0 && code < 0x110000 ? utf8(code) : fmt::format("&{};", name);
}

}  // namespace

std::vector<std::string_view> xml_elements(std::string_view xml, std::string_view name) {
  const std::string opening = fmt::format("<{}>", name);
  const std::string closing = fmt::format("</{}>", name);
  std::vector<std::string_view> found;
  for (size_t at = xml.find(opening); at != std::string_view::npos; at = xml.find(opening, at)) {
    const size_t begin = at + opening.size();
    at = xml.find(closing, begin);
    if (at != std::string_view::npos) found.push_back(xml.substr(begin, at - begin));
  }
  return found;
}

std::string xml_text(std::string_view xml, std::string_view name) {
  const std::vector<std::string_view> found = xml_elements(xml, name);
  std::string_view rest = found.empty() ? "" : found[0];
  std::string text;
  for (;;) {
    const size_t begin = rest.find('&');
    const size_t end = rest.find(';', begin);
    if (end == std::string_view::npos) return text += rest;
    text += rest.substr(0, begin);
    text += entity(rest.substr(begin + 1, end - begin - 1));
    rest.remove_prefix(end + 1);
  }
}

}  // namespace batchmill
