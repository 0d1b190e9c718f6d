#include <algorithm>
#include <vector>

#include "io/writable.h"

namespace batchmill {
namespace {

class WritableMemory final : public Writable {
 public:
  explicit WritableMemory(std::span<const std::byte> initial)
      : bytes_(initial.begin(), initial.end()) {}

  std::string name() const override { return "<memory>"; }
  int64_t size() const override { return std::ssize(bytes_); }

  void read(int64_t offset, std::span<std::byte> out) const override {
    const Buffer borrowed(Buffer(), const_cast<std::byte*>(bytes_.data()));
    memory_source(borrowed, size())->read(offset, out);
  }

  void write(int64_t offset, std::span<const std::byte> bytes) override {
    resize(std::max(size(), offset + std::ssize(bytes)));
    std::ranges::copy(bytes, bytes_.begin() + offset);
  }

  void resize(int64_t size) override { bytes_.resize(size); }

 private:
  std::vector<std::byte> bytes_;
};

}  // namespace

WritablePtr writable_memory(std::span<const std::byte> initial) {
  return std::make_shared<WritableMemory>(initial);
}

}  // namespace batchmill
