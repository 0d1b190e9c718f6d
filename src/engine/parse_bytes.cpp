#include <cctype>
#include <charconv>
#include <cmath>

#include "batchmill/loader.h"
#include "core/base.h"

namespace batchmill {

int64_t parse_bytes(std::string_view text) {
  double number = 0;
  const char* end = text.data() + text.size();
  const auto [rest, error] = std::from_chars(text.data(), end, number);
  std::string unit;
  for (const char letter : std::string_view(rest, end)) {
    if (letter != ' ') unit += static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  }
  if (unit.ends_with('b')) unit.pop_back();
  const size_t power = unit.empty() ? 0 : std::string_view("kmgt").find(unit[0]) + 1;
  const bool binary = unit.size() == 2 && unit[1] == 'i';
  const double bytes = number * std::pow(binary ? 1024 : 1000, power);
  if (error != std::errc{} || (!unit.empty() && (power == 0 || (unit.size() > 1 && !binary))) ||
      !(bytes >= 1 && bytes < 0x1p62)) {
    fail<ValueError>("expected a size such as \"512MiB\" or \"2GB\", found \"{}\"", text);
  }
  return static_cast<int64_t>(bytes);
}

}  // namespace batchmill
