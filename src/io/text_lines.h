#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "io/archives/gzip_stream.h"

namespace batchmill {

/// The lines of a text file, plain or gzip, with any system's line ends. After a byte order mark of
/// UTF-16 they come as UTF-8, and else as they are. It throws Damage.
class TextLines {
 public:
  explicit TextLines(const ByteSource& source);

  /// It goes on from the same place by itself, so a copy that is kept is a way back there.
  TextLines(const TextLines& other);
  TextLines& operator=(const TextLines&) = delete;
  ~TextLines() = default;

  /// Passes over empty lines. The view lasts until the next call.
  std::optional<std::string_view> next();

  /// That of the last line given, from 1.
  int64_t number() const { return number_; }

  /// Whether a copy would hold next to no text.
  bool is_cheap_to_copy() const { return text_.size() - at_ < 256; }

 private:
  bool refill();
  void convert();

  const ByteSource& source_;
  std::optional<GzipStream> gzip_;
  // The name of its encoding, if that is UTF-16.
  const char* wide_ = nullptr;
  int64_t offset_ = 0;
  // Read, but not yet converted.
  std::string stored_;
  std::string text_;
  size_t at_ = 0;
  int64_t number_ = 0;
  bool after_return_ = false;
};

}  // namespace batchmill
