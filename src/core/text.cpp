#include "core/text.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <cerrno>
#include <numeric>
#include <system_error>

#include "core/utf8.h"

namespace batchmill {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }

int fold(char c) { return std::tolower(static_cast<unsigned char>(c)); }

size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), size_t{0});
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j <= b.size(); ++j) {
      const size_t replaced = diagonal + (fold(letter) == fold(b[j - 1]) ? 0 : 1);
      diagonal = std::exchange(row[j], std::min({replaced, row[j] + 1, row[j - 1] + 1}));
    }
  }
  return row.back();
}

// Removes the leading number from `text` and returns it without leading zeros.
std::string_view take_digits(std::string_view& text) {
  const size_t length = std::ranges::find_if_not(text, is_digit) - text.begin();
  std::string_view number = text.substr(0, length);
  text.remove_prefix(length);
  number.remove_prefix(std::min(number.find_first_not_of('0'), number.size()));
  return number;
}

// The length of the well-formed, printable UTF-8 character that starts `text`, or 0.
size_t printable_prefix(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return lead >= 0x20 && lead != 0x7f ? 1 : 0;
  const std::string_view character = text.substr(0, lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2);
  if (!is_utf8(character)) return 0;
  const bool is_c1_control = lead == 0xc2 && static_cast<unsigned char>(character[1]) < 0xa0;
  return is_c1_control ? 0 : character.size();
}

}  // namespace

std::string shape_text(std::span<const int64_t> shape) {
  std::vector<std::string> sizes;
  for (const int64_t size : shape) sizes.push_back(size == -1 ? "?" : std::to_string(size));
  return "(" + join(sizes, ", ", sizes.size()) + ")";
}

std::string bytes_text(int64_t bytes) {
  if (bytes < kKiB) return fmt::format("{} B", bytes);
  constexpr std::array kUnits{"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  double size = static_cast<double>(bytes) / kKiB;
  size_t unit = 0;
  for (; size >= kKiB; ++unit) size /= kKiB;
  return fmt::format("{:.1f} {}", size, kUnits[unit]);
}

std::string count_text(int64_t count) {
  std::string text = std::to_string(count);
  for (int64_t at = std::ssize(text) - 3; at > (count < 0 ? 1 : 0); at -= 3)
    text.insert(at, 1, ',');
  return text;
}

std::string join(const std::vector<std::string>& items, std::string_view separator, size_t most) {
  std::string text;
  for (size_t i = 0; i < std::min(most, items.size()); ++i) {
    if (i > 0) text += separator;
    text += items[i];
  }
  if (items.size() > most) text += fmt::format("{}and {} more", separator, items.size() - most);
  return text;
}

std::string unknown_name(std::string_view what, std::string_view name,
                         const std::vector<std::string>& choices) {
  // A second URL is easily passed in the place of the fields, and may hold a password.
  const size_t scheme = name.find("://");
  std::string text =
      fmt::format("there is no {} '{}{}'", what, abridged(name.substr(0, scheme), 200),
                  scheme == name.npos ? "" : "://...");
  if (choices.empty()) return text;
  const auto distance = [&](std::string_view choice) {
    // A group stands for its first member, as Hugging Face's "image" does for "image/bytes".
    if (choice.starts_with(name) && choice.substr(name.size()).starts_with('/')) return size_t{0};
    // A name given without its group is as near as one with a typing slip.
    const std::string_view leaf = choice.substr(choice.rfind('/') + 1);
    return std::min(edit_distance(name, choice), edit_distance(name, leaf) + 1);
  };
  const std::string& nearest = *std::ranges::min_element(choices, {}, distance);
  text += distance(nearest) <= std::max<size_t>(2, name.size() / 2)
              ? fmt::format("; did you mean '{}'?", nearest)
              : ".";
  return fmt::format("{} The choices are {}", text, join(choices));
}

std::string lower_case(std::string text) {
  for (char& letter : text) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return text;
}

std::string last_error() { return std::generic_category().message(errno); }

bool natural_less(std::string_view a, std::string_view b) {
  std::string_view left = a;
  std::string_view right = b;
  while (!left.empty() && !right.empty()) {
    if (is_digit(left[0]) && is_digit(right[0])) {
      const std::string_view x = take_digits(left);
      const std::string_view y = take_digits(right);
      if (x != y) return std::pair(x.size(), x) < std::pair(y.size(), y);
    } else if (left[0] != right[0]) {
      return left < right;
    } else {
      left.remove_prefix(1);
      right.remove_prefix(1);
    }
  }
  return left.empty() == right.empty() ? a < b : left.empty();
}

bool is_within(std::string_view path, std::string_view group) {
  return group.empty() ||
         (path.starts_with(group) && (path.size() == group.size() || path[group.size()] == '/'));
}

std::string_view trim_slashes(std::string_view path) {
  while (path.starts_with('/')) path.remove_prefix(1);
  while (path.ends_with('/')) path.remove_suffix(1);
  return path;
}

std::string printable(std::string_view text) {
  std::string out;
  while (!text.empty()) {
    const size_t length = printable_prefix(text);
    if (length == 0) out += fmt::format("\\x{:02x}", static_cast<unsigned char>(text[0]));
    out += text.substr(0, length);
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return out;
}

std::string printable_lines(std::string_view text) {
  std::string lines;
  for (size_t end = text.find('\n'); end != std::string_view::npos; end = text.find('\n')) {
    lines += printable(text.substr(0, end)) + '\n';
    text.remove_prefix(end + 1);
  }
  return lines + printable(text);
}

std::string abridged(std::string_view text, size_t most) {
  if (text.size() <= most) return std::string(text);
  constexpr std::string_view kGap = " [...] ";
  const size_t kept = std::max(most, kGap.size()) - kGap.size();
  const auto is_inside_character = [&](size_t at) {
    return at < text.size() && (text[at] & 0xc0) == 0x80;
  };
  size_t head = kept / 2;
  size_t tail = text.size() - (kept - head);
  while (head > 0 && is_inside_character(head)) --head;
  while (is_inside_character(tail)) ++tail;
  return fmt::format("{}{}{}", text.substr(0, head), kGap, text.substr(tail));
}

std::string message_text(std::string_view message) { return abridged(printable_lines(message)); }

Error::Error(const std::string& message) : std::runtime_error(abridged(message)) {}

}  // namespace batchmill
