#include "io/archives/inflating_source.h"

#include <algorithm>
#include <deque>

#include "core/host.h"
#include "core/sync.h"
#include "io/archives/gzip_stream.h"
#include "io/archives/zip_folder.h"

namespace batchmill {
namespace {

void fill(GzipStream& stream, std::span<std::byte> out) {
  constexpr size_t kMostAtOnce = kGiB;
  for (size_t count = 0; !out.empty(); out = out.subspan(count)) {
    count = stream.read(out.first(std::min(out.size(), kMostAtOnce)));
    if (count == 0) fail<Damage>("it inflates to fewer bytes than the zip archive says");
  }
}

void skip(GzipStream& stream, int64_t bytes) {
  std::vector<std::byte> room(std::min(bytes, 64 * kKiB));
  for (; bytes > 0; bytes -= std::ssize(room)) {
    fill(stream, std::span(room).first(std::min(bytes, std::ssize(room))));
  }
}

class InflatingSource final : public ByteSource {
 public:
  InflatingSource(SourcePtr member, int64_t first, int64_t step)
      : member_(std::move(member)), packed_(as_gzip(member_)), first_(first), step_(step) {}

  std::string name() const override { return member_->name(); }
  int64_t size() const override { return member_->size(); }
  bool remote() const override { return member_->remote(); }
  void check_unchanged() const override { member_->check_unchanged(); }

  void read(int64_t offset, std::span<std::byte> out) const override {
    naming([&] { return name(); },
           [&] {
             if (offset < 0 || std::ssize(out) > size() - offset) {
               fail<Damage>("the file is truncated: it ends before byte {}",
                            offset + std::ssize(out));
             }
             if (out.empty()) return;
             while (offset + std::ssize(out) > first_ && !verified_) {
               check_interrupt();
               pass_one_step();
             }
             const int64_t steps = std::max<int64_t>(0, offset - first_) / step_;
             GzipStream stream = stream_at(steps);
             skip(stream, offset - start_of(steps));
             fill(stream, out);
           });
  }

 private:
  int64_t start_of(int64_t steps) const { return steps == 0 ? 0 : first_ + steps * step_; }

  GzipStream stream_at(int64_t steps) const {
    if (steps == 0) return GzipStream(*packed_);
    return ways_back_[steps - 1];
  }

  // The lock is held for a step only, so that Ctrl-C and a fork need not wait for the whole pass.
  void pass_one_step() const {
    const std::lock_guard lock(mutex_);
    if (verified_) return;
    const int64_t steps = std::ssize(ways_back_);
    GzipStream stream = stream_at(steps);
    const int64_t end = std::min(size(), start_of(steps + 1));
    skip(stream, end - start_of(steps));
    if (end < size()) return void(ways_back_.emplace_back(stream));
    // Looking past the end is what makes zlib compare the checksum.
    std::byte more{};
    if (stream.read({&more, 1}) > 0)
      fail<Damage>("it inflates to more bytes than the zip archive says");
    verified_ = true;
  }

  SourcePtr member_;
  SourcePtr packed_;
  int64_t first_;
  int64_t step_;
  mutable Mutex mutex_;
  mutable std::deque<GzipStream> ways_back_;
  mutable std::atomic<bool> verified_ = false;
};

}  // namespace

SourcePtr inflating_source(SourcePtr member, int64_t first, int64_t step) {
  return std::make_shared<InflatingSource>(std::move(member), first, step);
}

}  // namespace batchmill
