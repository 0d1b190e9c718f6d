#include <algorithm>

#include "batchmill/byte_source.h"
#include "core/base.h"

namespace batchmill {
namespace {

class MemorySource final : public ByteSource {
 public:
  MemorySource(Buffer bytes, int64_t size, std::string name)
      : bytes_(std::move(bytes)), size_(size), name_(std::move(name)) {}

  std::string name() const override { return name_; }
  int64_t size() const override { return size_; }

  void read(int64_t offset, std::span<std::byte> out) const override {
    if (offset < 0 || std::ssize(out) > size_ - offset) {
      fail<FormatError>("{}: the data is truncated: {} bytes at {} lie past its end at {}", name_,
                        out.size(), offset, size_);
    }
    std::copy_n(bytes_.get() + offset, out.size(), out.data());
  }

 private:
  Buffer bytes_;
  int64_t size_;
  std::string name_;
};

}  // namespace

SourcePtr memory_source(Buffer bytes, int64_t size, std::string name) {
  return std::make_shared<MemorySource>(std::move(bytes), size, std::move(name));
}

}  // namespace batchmill
