#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "io/text_lines.h"

namespace batchmill::cells {

struct MarketHeader {
  int64_t height = 0;
  int64_t width = 0;
  int64_t entries = 0;
  /// Int32 or Float64.
  DType dtype = DType::Int32;
  /// Without them, each entry is 1.
  bool has_values = true;
};

/// A Matrix Market file in coordinate form, as Cell Ranger, R, a spreadsheet or Windows saved it.
/// It throws Damage, and takes no memory for what the file claims. A copy goes on by itself.
class MarketReader {
 public:
  /// Both count from 0, and lie within the matrix.
  struct Entry {
    std::int32_t row;
    std::int32_t column;
    double value;
  };

  explicit MarketReader(const ByteSource& file);

  const MarketHeader& header() const { return header_; }

  /// Unset at the end, if the file had as many entries as it claims.
  std::optional<Entry> next();

  int64_t entries_read() const { return entries_read_; }
  bool is_cheap_to_copy() const { return lines_.is_cheap_to_copy(); }

 private:
  struct Line {
    std::string_view text;
    std::array<std::string_view, 5> words;
    size_t count = 0;
  };

  // These two pass over lines with no words, and the second over comments too.
  bool next_words(Line& line);
  bool next_numbers(Line& line);

  void read_banner();
  double real(const Line& line, size_t word) const;
  int64_t whole(const Line& line, size_t word, int64_t least, int64_t most, const char* what) const;
  [[noreturn]] void refuse(const Line& line, std::string_view wanted) const;

  TextLines lines_;
  MarketHeader header_;
  int64_t entries_read_ = 0;
};

}  // namespace batchmill::cells
