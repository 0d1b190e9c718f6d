#include "io/archives/gzip_stream.h"

#include <algorithm>
#include <new>

namespace batchmill {

GzipStream::GzipStream(const ByteSource& source) : source_(source) {
  constexpr int kGzipWrapper = 16;
  if (inflateInit2(&state_, MAX_WBITS + kGzipWrapper) != Z_OK) throw std::bad_alloc();
}

GzipStream::GzipStream(const GzipStream& other)
    : source_(other.source_),
      offset_(other.offset_ - other.state_.avail_in),
      first_offset_(offset_),
      between_members_(other.between_members_) {
  if (inflateCopy(&state_, const_cast<z_stream*>(&other.state_)) != Z_OK) throw std::bad_alloc();
  state_.avail_in = 0;
}

bool GzipStream::refill() {
  // Reads start small, since most callers only want to know what the file holds.
  const int64_t wanted = std::clamp(offset_ - first_offset_, 64 * kKiB, 8 * kMiB);
  block_.resize(std::min(source_.size() - offset_, wanted));
  if (block_.empty()) return false;
  source_.read(offset_, block_);
  offset_ += std::ssize(block_);
  state_.next_in = reinterpret_cast<Bytef*>(block_.data());
  state_.avail_in = static_cast<uInt>(block_.size());
  return true;
}

int64_t GzipStream::read(std::span<std::byte> out) {
  state_.next_out = reinterpret_cast<Bytef*>(out.data());
  state_.avail_out = static_cast<uInt>(out.size());
  while (state_.avail_out > 0) {
    if (state_.avail_in == 0 && !refill()) {
      if (between_members_) break;
      fail<Damage>("the gzip data is cut short");
    }
    // A gzip file is any number of members, and may be padded with zeros.
    if (between_members_ && *state_.next_in == 0) {
      ++state_.next_in;
      --state_.avail_in;
      continue;
    }
    const int status = inflate(&state_, Z_NO_FLUSH);
    if (status != Z_OK && status != Z_STREAM_END) {
      fail<Damage>("the gzip data is damaged: {}", state_.msg ? state_.msg : zError(status));
    }
    between_members_ = status == Z_STREAM_END;
    if (between_members_) inflateReset(&state_);
  }
  return std::ssize(out) - state_.avail_out;
}

}  // namespace batchmill
