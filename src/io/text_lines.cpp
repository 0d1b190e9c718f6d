#include "io/text_lines.h"

#include <iconv.h>

#include <algorithm>
#include <cerrno>

#include "core/host.h"
#include "core/text.h"
#include "io/archives/unpack.h"

namespace batchmill {
namespace {

constexpr int64_t kMostLineBytes = kMiB;

}  // namespace

TextLines::TextLines(const ByteSource& source) : source_(source) {
  std::string head(std::min<int64_t>(source.size(), 3), '\0');
  if (!head.empty()) source.read(0, std::as_writable_bytes(std::span(head)));
  if (is_gzip(head)) gzip_.emplace(source);
}

TextLines::TextLines(const TextLines& other)
    : source_(other.source_),
      gzip_(other.gzip_),
      wide_(other.wide_),
      offset_(other.offset_),
      stored_(other.stored_),
      text_(other.text_, other.at_),
      number_(other.number_),
      after_return_(other.after_return_) {}

void TextLines::convert() {
  const size_t before = text_.size();
  size_t left = stored_.size();
  size_t room = 2 * left;
  text_.resize(before + room);
  char* in = stored_.data();
  char* out = text_.data() + before;
  iconv_t converter = iconv_open("UTF-8", wide_);
  if (reinterpret_cast<std::intptr_t>(converter) == -1) {
    fail<Damage>("it is UTF-16, which this system cannot convert");
  }
  // EINVAL is a character that the next read completes.
  const bool failed = iconv(converter, &in, &left, &out, &room) == SIZE_MAX && errno != EINVAL;
  iconv_close(converter);
  if (failed) fail<Damage>("it starts as UTF-16, but is not");
  text_.resize(text_.size() - room);
  stored_.erase(0, stored_.size() - left);
}

bool TextLines::refill() {
  check_interrupt();
  text_.erase(0, std::exchange(at_, 0));
  if (std::ssize(text_) > kMostLineBytes) {
    fail<Damage>("line {} is over the limit of {}", number_ + 1, bytes_text(kMostLineBytes));
  }
  const int64_t wanted =
      std::clamp(offset_, 4 * kKiB, source_.remote() && !gzip_ ? kMiB : 64 * kKiB);
  const size_t before = stored_.size();
  int64_t count = gzip_ ? wanted : std::min(wanted, source_.size() - offset_);
  stored_.resize(before + count);
  const auto room = std::as_writable_bytes(std::span(stored_).subspan(before));
  if (gzip_) count = gzip_->read(room);
  if (!gzip_ && count > 0) source_.read(offset_, room);
  stored_.resize(before + count);
  if (count == 0) {
    if (before > 0) fail<Damage>("the file is truncated: it ends inside a character");
    source_.check_unchanged();
    return false;
  }
  if (offset_ == 0 && stored_.starts_with("\xEF\xBB\xBF")) stored_.erase(0, 3);
  if (offset_ == 0 && (stored_.starts_with("\xFF\xFE") || stored_.starts_with("\xFE\xFF"))) {
    wide_ = stored_[0] == '\xFF' ? "UTF-16LE" : "UTF-16BE";
    stored_.erase(0, 2);
  }
  offset_ += count;
  if (wide_) {
    convert();
  } else {
    text_ += stored_;
    stored_.clear();
  }
  return true;
}

std::optional<std::string_view> TextLines::next() {
  for (;;) {
    size_t end = at_;
    while (end < text_.size() && text_[end] != '\n' && text_[end] != '\r') ++end;
    if (end == text_.size()) {
      if (refill()) continue;
      if (text_.empty()) return std::nullopt;
      end = text_.size();
      text_ += '\n';
    }
    const std::string_view line(text_.data() + at_, end - at_);
    if (!line.empty() || !after_return_ || text_[end] == '\r') ++number_;
    after_return_ = text_[end] == '\r';
    at_ = end + 1;
    if (!line.empty()) return line;
  }
}

}  // namespace batchmill
