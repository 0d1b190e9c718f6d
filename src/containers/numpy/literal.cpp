#include "containers/numpy/literal.h"

#include <algorithm>
#include <charconv>

#include "core/text.h"

namespace batchmill::numpy {
namespace {

using Kind = Literal::Kind;

// A record within a record takes two levels.
constexpr int kMostLevels = 64;

void append_utf8(std::uint32_t code, std::string& out) {
  const int more = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  out += static_cast<char>((more == 0 ? 0 : 0xFF80U >> more) | code >> 6 * more);
  for (int i = more; i-- > 0;) out += static_cast<char>(0x80U | (code >> 6 * i & 0x3FU));
}

class Parser {
 public:
  Parser(std::string_view source, Encoding encoding) : rest_(source), encoding_(encoding) {}

  Literal whole() {
    Literal literal = value(0);
    skip_spaces();
    if (!rest_.empty()) refuse("its end");
    return literal;
  }

 private:
  [[noreturn]] void refuse(std::string_view wanted) const {
    fail<Damage>("its header is damaged: expected {}, found \"{}\"", wanted,
                 printable(rest_.substr(0, 20)));
  }

  void skip_spaces() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
  }

  bool take(std::string_view word) {
    skip_spaces();
    if (!rest_.starts_with(word)) return false;
    rest_.remove_prefix(word.size());
    return true;
  }

  char next_character() {
    if (rest_.empty()) refuse("the end of a string");
    const char character = rest_.front();
    rest_.remove_prefix(1);
    return character;
  }

  Literal value(int level) {
    if (level > kMostLevels) fail<Damage>("its header nests over {} levels deep", kMostLevels);
    if (take("{")) return collection(Kind::Dict, "}", level);
    if (take("[")) return collection(Kind::List, "]", level);
    if (take("(")) return collection(Kind::Tuple, ")", level);
    if (take("True")) return {.kind = Kind::Bool, .number = 1};
    if (take("False")) return {.kind = Kind::Bool};
    // Python 2 wrote u'name' and 3L.
    if (take("'") || take("u'")) return text('\'');
    if (take("\"") || take("u\"")) return text('"');
    Literal integer{.kind = Kind::Integer};
    const auto [end, error] =
        std::from_chars(rest_.data(), rest_.data() + rest_.size(), integer.number);
    if (error != std::errc{}) refuse("a value");
    rest_.remove_prefix(end - rest_.data());
    take("L");
    return integer;
  }

  Literal collection(Kind kind, std::string_view closing, int level) {
    Literal all{.kind = kind};
    while (!take(closing)) {
      all.items.push_back(value(level + 1));
      if (kind == Kind::Dict) {
        if (!take(":")) refuse("a colon");
        all.items.push_back(value(level + 1));
      }
      if (!take(",") && !rest_.starts_with(closing)) refuse("a comma");
    }
    return all;
  }

  std::uint32_t escaped() {
    const char letter = next_character();
    if (const size_t at = std::string_view("\\'\"nrt").find(letter); at != std::string_view::npos) {
      return static_cast<unsigned char>("\\'\"\n\r\t"[at]);
    }
    const size_t digits = letter == 'x' ? 2 : letter == 'u' ? 4 : letter == 'U' ? 8 : 0;
    if (digits == 0 || digits > rest_.size()) refuse("an escaped character");
    std::uint32_t code = 0;
    const char* end = rest_.data() + digits;
    if (std::from_chars(rest_.data(), end, code, 16).ptr != end || code > 0x10FFFF) {
      refuse("the number of a character");
    }
    rest_.remove_prefix(digits);
    return code;
  }

  Literal text(char quote) {
    Literal string;
    for (char character = next_character(); character != quote; character = next_character()) {
      if (character == '\\') {
        append_utf8(escaped(), string.text);
      } else if (encoding_ == Encoding::Latin1) {
        append_utf8(static_cast<unsigned char>(character), string.text);
      } else {
        string.text += character;
      }
    }
    return string;
  }

  std::string_view rest_;
  Encoding encoding_;
};

}  // namespace

Literal parse_literal(std::string_view source, Encoding encoding) {
  return Parser(source, encoding).whole();
}

}  // namespace batchmill::numpy
