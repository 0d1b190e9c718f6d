#include "io/remote_source.h"

#include <algorithm>
#include <cstring>

#include "core/executor.h"
#include "core/memory.h"
#include "core/sync.h"
#include "io/block_cache.h"
#include "io/ranges.h"
#include "io/s3.h"

namespace batchmill {
namespace {

using Outlook = HttpError::Outlook;

// Formats are told by their first bytes, and most keep metadata there.
constexpr int64_t kHeadBytes = 2 * kCacheBlockBytes;
// One connection does not fill a fast link, so a long read is cut into parts.
constexpr int64_t kPartBytes = 8 * kMiB;
constexpr int kPartsAtOnce = 8;

// A range came with no word of the object's size.
struct SizeUntold : std::exception {};

class RemoteSource final : public ByteSource, public std::enable_shared_from_this<RemoteSource> {
 public:
  RemoteSource(ObjectPtr object, std::optional<int64_t> size)
      : object_(std::move(object)),
        name_(public_name(object_->location())),
        size_(size.value_or(kUnknown)) {}

  const RemoteObject& object() const { return *object_; }
  std::string name() const override { return name_; }
  std::string location() const override { return name_; }
  int64_t size() const override { return size_; }
  bool remote() const override { return true; }

  void read(int64_t offset, std::span<std::byte> out) const override {
    const int64_t count = std::ssize(out);
    if (offset < 0 || count > size_ - offset) {
      fail<FormatError>("{}: the file is truncated: {} bytes at {} lie past its end at {}", name_,
                        count, offset, size());
    }
    check_unchanged();
    if (offset < held_bytes_) {
      const int64_t part = std::min(count, held_bytes_ - offset);
      std::copy_n(held_.get() + offset, part, out.data());
      if (part < count) read(held_bytes_, out.subspan(part));
      return;
    }
    if (read_from_cache(*this, offset, out)) return;
    if (offset + count <= kHeadBytes) {
      std::copy_n(read_head().data() + offset, count, out.data());
    } else if (count < 2 * kPartBytes) {
      fetch(offset, out);
    } else {
      parallel_for(ceil_div(count, kPartBytes), kPartsAtOnce, [&](int64_t part) {
        const int64_t at = part * kPartBytes;
        fetch(offset + at, out.subspan(at, std::min(kPartBytes, count - at)));
      });
    }
  }

  // Every answer is checked as it comes, so there is nothing to ask the server.
  void check_unchanged() const override {
    const std::lock_guard lock(mutex_);
    if (!change_.empty()) fail_changed();
  }

  std::string validator() const override {
    if (!public_name_is_whole(object_->location())) return {};
    std::unique_lock lock(mutex_);
    if (!first_ && size() > 0) {
      lock.unlock();
      std::byte first{};
      fetch(0, {&first, 1});
      lock.lock();
    }
    if (!first_) return {};
    return first_->header(first_->headers.contains("etag") ? "etag" : "last-modified");
  }

  std::vector<std::byte> read_head() const {
    std::vector<std::byte> head(kHeadBytes);
    fetch(0, head);
    head.resize(std::min(kHeadBytes, size()));
    add_to_cache(shared_from_this(), 0, head);
    return head;
  }

  void hold(int64_t first_bytes) {
    held_ = heap().allocate(first_bytes);
    fetch(0, {held_.get(), static_cast<size_t>(first_bytes)});
    held_bytes_ = std::min(first_bytes, size());
  }

 private:
  static constexpr int64_t kUnknown = INT64_MAX;

  // Fills `out`, or as much of it as lies before the object's end.
  void fetch(int64_t offset, std::span<std::byte> out) const {
    int64_t at = offset;
    // Where the answer ends. Unset for a whole object whose length only its last chunk tells.
    std::optional<int64_t> promised;
    const auto end = [&] { return std::min(offset + std::ssize(out), size()); };
    const auto begin = [&](const Response& response) {
      if (response.status == 206) {
        const ContentRange range = range_of(response, at, end());
        compare(response, range.size);
        if (size_ == kUnknown) throw SizeUntold{};
        promised = range.end;
        return;
      }
      // An object that shrank may be answered whole, which is not the server's fault.
      if (response.status == 200) compare(response, std::nullopt);
      // A server may also answer plainly when the range takes in the whole object. Unless the
      // answer says where it ends, it cannot be told from one that was cut.
      const std::optional<int64_t> length = response.number("content-length");
      const bool ends = length || response.headers.contains("transfer-encoding");
      if (response.status != 200 || offset > 0 || !ends || length > end()) fail_no_ranges();
      compare(response, length);
      at = 0;
      promised = length;
    };
    const auto take = [&](std::string_view bytes) {
      if (std::ssize(bytes) > promised.value_or(end()) - at) {
        if (!promised) fail_no_ranges();
        throw HttpError("the server sent more bytes than it announced", Outlook::Final);
      }
      std::memcpy(out.data() + (at - offset), bytes.data(), bytes.size());
      at += std::ssize(bytes);
    };
    const auto attempt = [&] {
      if (size_ == kUnknown) at = offset;
      while (at < end()) {
        try {
          object_->get(fmt::format("{}-{}", at, end() - 1), {begin, take});
        } catch (const SizeUntold&) {
          size_ = find_size(*object_);
          continue;
        }
        if (!promised) compare({}, at);
        if (at < promised.value_or(0))
          throw HttpError("the connection was cut", Outlook::Transient);
      }
    };
    try {
      object_->retrying(attempt, [&] { return at; });
    } catch (const HttpError& error) {
      if (error.status != 416) fail_remote(*object_, error);
      // No range fits an empty object.
      if (size_ != kUnknown) note_change("it has become shorter");
      size_ = 0;
    }
  }

  // The first answer sets what all later ones are held to.
  void compare(const Response& response, std::optional<int64_t> size) const {
    const std::lock_guard lock(mutex_);
    if (size && size_ == kUnknown) size_ = *size;
    if (size && *size != size_) {
      change_ = fmt::format("it had {} bytes and has {}", size_.load(), *size);
    }
    if (!first_) first_ = response;
    const bool by_tag = first_->headers.contains("etag") && response.headers.contains("etag");
    const auto version = [&](const Response& one) {
      const std::string value = one.header(by_tag ? "etag" : "last-modified");
      return value.substr(value.starts_with("W/") ? 2 : 0);
    };
    const std::string old = version(*first_);
    const std::string now = version(response);
    if (!old.empty() && !now.empty() && old != now) {
      change_ = fmt::format("its {} was {} and is {}", by_tag ? "ETag" : "date", old, now);
    }
    if (!change_.empty()) fail_changed();
  }

  [[noreturn]] void note_change(std::string change) const {
    const std::lock_guard lock(mutex_);
    change_ = std::move(change);
    fail_changed();
  }

  [[noreturn]] void fail_changed() const {
    fail<FormatError>(
        "{}: the object was changed or replaced after it was opened ({}); open it again", name_,
        change_);
  }

  ObjectPtr object_;
  std::string name_;
  Buffer held_;
  int64_t held_bytes_ = 0;
  mutable std::atomic<int64_t> size_;
  mutable Mutex mutex_;
  mutable std::optional<Response> first_;
  mutable std::string change_;
};

}  // namespace

ObjectPtr remote_object(const std::string& url, const RemoteOptions& options) {
  const std::string scheme = scheme_of(url);
  if (is_bucket_scheme(scheme)) return s3_object(S3Path::parse(url, options));
  if (scheme == "http" || scheme == "https") return http_object(url);
  fail<ValueError>(
      "{}: expected a path, or a URL that starts with gs://, http://, https:// or s3://",
      public_name(url));
}

SourcePtr remote_source(ObjectPtr object, std::optional<int64_t> size) {
  auto source = std::make_shared<RemoteSource>(std::move(object), size);
  if (!size) source->read_head();
  return source;
}

SourcePtr remote_source_holding(ObjectPtr object, int64_t first_bytes) {
  auto source = std::make_shared<RemoteSource>(std::move(object), std::nullopt);
  source->hold(first_bytes);
  return source;
}

RemoteOptions remote_options(const ByteSource& source) {
  const auto* remote = dynamic_cast<const RemoteSource*>(&source);
  return remote ? remote->object().options() : RemoteOptions{};
}

std::string private_location(const ByteSource& source) {
  const auto* remote = dynamic_cast<const RemoteSource*>(&source);
  return remote ? remote->object().location() : source.location();
}

}  // namespace batchmill
