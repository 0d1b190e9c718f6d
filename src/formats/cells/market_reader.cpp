#include "formats/cells/market_reader.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "core/text.h"
#include "io/url.h"

namespace batchmill::cells {
namespace {

// A spreadsheet saves its own separator between the words, and may quote them.
constexpr bool is_gap(char letter) {
  return letter == ' ' || letter == '\t' || letter == ',' || letter == ';' || letter == '"';
}

template <class Number>
bool parse(std::string_view word, Number& number) {
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), number);
  return error == std::errc{} && end == word.data() + word.size();
}

}  // namespace

MarketReader::MarketReader(const ByteSource& file) : lines_(file) {
  read_banner();
  Line line;
  if (!next_numbers(line)) fail<Damage>("the file is truncated: it ends before its sizes");
  if (line.count != 3) refuse(line, "its rows, columns and number of values");
  header_.height = whole(line, 0, 0, INT32_MAX, "a number of rows");
  header_.width = whole(line, 1, 0, INT32_MAX, "a number of columns");
  header_.entries = whole(line, 2, 0, int64_t{1} << 53, "a number of values");
}

void MarketReader::read_banner() {
  Line line;
  if (!next_words(line)) fail<Damage>("the file is empty");
  const auto word = [&](size_t i) { return lower_case(std::string(line.words[i])); };
  if (!word(0).ends_with("%matrixmarket")) refuse(line, "\"%%MatrixMarket\"");
  const std::string kind = word(3);
  const bool is_real = kind == "real" || kind == "double";
  if (word(1) != "matrix" || word(2) != "coordinate" || word(4) != "general" ||
      (!is_real && kind != "integer" && kind != "pattern")) {
    refuse(line, "a general coordinate matrix that is integer, real or pattern");
  }
  header_.dtype = is_real ? DType::Float64 : DType::Int32;
  header_.has_values = kind != "pattern";
}

std::optional<MarketReader::Entry> MarketReader::next() {
  Line line;
  if (!next_numbers(line)) {
    if (entries_read_ == header_.entries) return std::nullopt;
    fail<Damage>("the file is truncated: it lists {} values, but has {}",
                 count_text(header_.entries), count_text(entries_read_));
  }
  if (entries_read_++ == header_.entries) {
    refuse(line, fmt::format("only {} values", count_text(header_.entries)));
  }
  if (line.count != (header_.has_values ? 3U : 2U)) {
    refuse(line, header_.has_values ? "a row, a column and a value, with no comma in a number"
                                    : "a row and a column");
  }
  Entry entry{static_cast<std::int32_t>(whole(line, 0, 1, header_.height, "a row") - 1),
              static_cast<std::int32_t>(whole(line, 1, 1, header_.width, "a column") - 1), 1};
  if (header_.dtype == DType::Float64) {
    entry.value = real(line, 2);
  } else if (header_.has_values) {
    entry.value = static_cast<double>(whole(line, 2, INT32_MIN, INT32_MAX, "an integer"));
  }
  return entry;
}

bool MarketReader::next_words(Line& line) {
  for (line.count = 0; line.count == 0;) {
    const std::optional<std::string_view> text = lines_.next();
    if (!text) return false;
    line.text = *text;
    const char* const end = text->data() + text->size();
    for (const char* at = text->data(); line.count < line.words.size(); ++line.count) {
      while (at < end && is_gap(*at)) ++at;
      const char* const begin = at;
      while (at < end && !is_gap(*at)) ++at;
      if (begin == at) break;
      line.words[line.count] = {begin, static_cast<size_t>(at - begin)};
    }
  }
  return true;
}

bool MarketReader::next_numbers(Line& line) {
  while (next_words(line)) {
    if (line.words[0][0] != '%') return true;
  }
  return false;
}

double MarketReader::real(const Line& line, size_t word) const {
  const std::string_view text = line.words[word];
  double value = 0;
  if (!parse(text.substr(text.starts_with('+') ? 1 : 0), value)) refuse(line, "a number");
  return value;
}

int64_t MarketReader::whole(const Line& line, size_t word, int64_t least, int64_t most,
                            const char* what) const {
  const std::string_view text = line.words[word];
  int64_t value = 0;
  if (!parse(text, value)) {
    // R writes 1e+05. But 1.000 is a thousand in much of the world.
    const double wide = real(line, word);
    const bool grouped = text.size() > 4 && text[text.size() - 4] == '.' &&
                         text.find_first_of("eE") == std::string_view::npos;
    if (grouped || wide != std::floor(wide)) refuse(line, fmt::format("{} in plain digits", what));
    value = static_cast<int64_t>(std::clamp(wide, -0x1p62, 0x1p62));
  }
  if (value < least || value > most)
    refuse(line, fmt::format("{} from {} to {}", what, least, most));
  return value;
}

void MarketReader::refuse(const Line& line, std::string_view wanted) const {
  fail<Damage>("line {}: expected {}, found \"{}\"", lines_.number(), wanted,
               printable(line.text.substr(0, 60)));
}

}  // namespace batchmill::cells
