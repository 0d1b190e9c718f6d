#include <algorithm>
#include <charconv>
#include <optional>
#include <ranges>

#include "core/text.h"
#include "io/patterns.h"
#include "io/url.h"

namespace batchmill {
namespace {

constexpr int64_t kMostNames = 1'000'000;

std::optional<int64_t> number_in(std::string_view text) {
  std::uint32_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc{} || end != text.data() + text.size()) return std::nullopt;
  return number;
}

[[noreturn]] void refuse_many(const std::string& pattern) {
  fail<ValueError>("{}: its braces stand for over {} names", public_name(pattern),
                   count_text(kMostNames));
}

// What stands between two braces gives these; none if it is neither a range nor a list.
std::vector<std::string> choices_in(std::string_view text, const std::string& pattern) {
  std::vector<std::string> choices;
  if (text.find(',') != text.npos) {
    for (const auto part : std::views::split(text, ','))
      choices.emplace_back(part.begin(), part.end());
    return choices;
  }
  const size_t dots = text.find("..");
  if (dots == text.npos) return {};
  const std::string_view from = text.substr(0, dots);
  const std::string_view to = text.substr(dots + 2);
  const std::optional<int64_t> first = number_in(from);
  const std::optional<int64_t> last = number_in(to);
  if (!first || !last) return {};
  if (std::abs(*last - *first) >= kMostNames) refuse_many(pattern);
  const auto is_padded = [](std::string_view end) { return end.size() > 1 && end[0] == '0'; };
  const size_t width = is_padded(from) || is_padded(to) ? std::max(from.size(), to.size()) : 1;
  const int64_t step = *first <= *last ? 1 : -1;
  for (int64_t number = *first; number != *last + step; number += step) {
    choices.push_back(fmt::format("{:0{}}", number, width));
  }
  return choices;
}

}  // namespace

std::vector<std::string> expand_braces(const std::string& pattern) {
  const size_t end = scheme_of(pattern).starts_with("http") ? pattern.find('?') : pattern.npos;
  std::vector<std::string> names{""};
  size_t done = 0;
  for (size_t close = pattern.find('}'); close < end; close = pattern.find('}', close + 1)) {
    const size_t open = pattern.rfind('{', close);
    if (open == pattern.npos || open < done) continue;
    const std::vector<std::string> choices =
        choices_in(std::string_view(pattern).substr(open + 1, close - open - 1), pattern);
    if (choices.empty()) continue;
    if (std::ssize(names) * std::ssize(choices) > kMostNames) refuse_many(pattern);
    std::vector<std::string> longer;
    for (const std::string& name : names) {
      const std::string start = name + pattern.substr(done, open - done);
      for (const std::string& choice : choices) longer.push_back(start + choice);
    }
    names = std::move(longer);
    done = close + 1;
  }
  for (std::string& name : names) name += pattern.substr(done);
  return names;
}

}  // namespace batchmill
