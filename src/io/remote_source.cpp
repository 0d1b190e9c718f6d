#include "io/remote_source.h"

#include <algorithm>
#include <cstring>

#include "core/executor.h"
#include "core/sync.h"
#include "io/block_cache.h"
#include "io/s3.h"

namespace batchmill {
namespace {

using Outlook = HttpError::Outlook;

// Formats are told by their first bytes, and most keep metadata there.
constexpr int64_t kHeadBytes = 2 * kCacheBlockBytes;
// One connection does not fill a fast link, so a long read is cut into parts.
constexpr int64_t kPartBytes = 8 * kMiB;
constexpr int kPartsAtOnce = 8;

// What a successful answer to a request for `wanted` holds.
ContentRange range_of(const Response& response, ByteRange wanted) {
  if (response.status == 206) {
    const ContentRange range = ContentRange::of(response, wanted.address);
    if (range.size && range.end <= std::min(wanted.end(), *range.size)) return range;
    throw HttpError("the server sent a range that does not fit the request", Outlook::Final);
  }
  // A server may answer plainly when the range takes in the whole object.
  const auto size = response.number("content-length");
  if (response.status == 200 && wanted.address == 0 && size && *size <= wanted.size) {
    return {0, *size, size};
  }
  throw HttpError(
      "the server does not support range requests; download the file, and open the copy",
      Outlook::Final);
}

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

 private:
  static constexpr int64_t kUnknown = INT64_MAX;

  // Fills `out`, or as much of it as lies before the object's end.
  void fetch(int64_t offset, std::span<std::byte> out) const {
    int64_t at = offset;
    int64_t promised = 0;
    const auto end = [&] { return std::min(offset + std::ssize(out), size()); };
    const auto begin = [&](const Response& response) {
      // An object that shrank may be answered whole, which is not the server's fault.
      if (response.status == 200) compare(response, std::nullopt);
      const ContentRange range = range_of(response, {at, end() - at});
      compare(response, range.size);
      promised = range.end;
    };
    const auto take = [&](std::string_view bytes) {
      if (std::ssize(bytes) > promised - at) {
        throw HttpError("the server sent more bytes than it announced", Outlook::Final);
      }
      std::memcpy(out.data() + (at - offset), bytes.data(), bytes.size());
      at += std::ssize(bytes);
    };
    const auto attempt = [&] {
      while (at < end()) {
        object_->get(fmt::format("{}-{}", at, end() - 1), {begin, take});
        if (at < promised) throw HttpError("the connection was cut", Outlook::Transient);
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
  mutable std::atomic<int64_t> size_;
  mutable Mutex mutex_;
  mutable std::optional<Response> first_;
  mutable std::string change_;
};

}  // namespace

ObjectPtr remote_object(const std::string& url) {
  const std::string scheme = scheme_of(url);
  if (scheme == "s3") return s3_object(S3Path::parse(url));
  if (scheme == "http" || scheme == "https") return http_object(url);
  fail<ValueError>("{}: expected a path, or a URL that starts with http://, https:// or s3://",
                   public_name(url));
}

SourcePtr remote_source(ObjectPtr object, std::optional<int64_t> size) {
  auto source = std::make_shared<RemoteSource>(std::move(object), size);
  if (!size) source->read_head();
  return source;
}

std::string private_location(const ByteSource& source) {
  const auto* remote = dynamic_cast<const RemoteSource*>(&source);
  return remote ? remote->object().location() : source.location();
}

}  // namespace batchmill
