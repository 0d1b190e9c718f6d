#include "command.h"

#include <algorithm>

#include "batchmill/loader.h"
#include "core/text.h"

namespace batchmill::cli {

std::int64_t at_least(std::string_view option, std::int64_t value, std::int64_t least) {
  if (value < least) fail<UsageError>("expected {} or more for {}, found {}", least, option, value);
  return value;
}

std::int64_t byte_size(std::string_view option, const std::string& text) {
  try {
    return parse_bytes(text);
  } catch (const ValueError& error) {
    fail<UsageError>("{}: {}", option, error.what());
  }
}

void print_json(const Json& json) {
  fmt::print("{}\n", json.dump(2, ' ', true, Json::error_handler_t::replace));
}

void print_table(const std::vector<std::vector<std::string>>& rows) {
  std::vector<size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i)
      widths[i] = std::max(widths[i], printable(row[i]).size());
  }
  for (const auto& row : rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i)
      line += fmt::format("{:{}}", printable(row[i]), widths[i] + 2);
    fmt::print("{}\n", line.erase(line.find_last_not_of(' ') + 1));
  }
}

}  // namespace batchmill::cli
