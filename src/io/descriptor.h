#pragma once

#include <span>
#include <utility>

#include "core/base.h"

namespace batchmill {

/// Owns what the system's `open` returned, which is negative if that failed.
class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  bool is_open() const { return number_ >= 0; }
  int get() const { return number_; }

 private:
  int number_;
};

/// Returns the bytes read. If they are too few, `errno` says why, or is 0 at the file's end.
int64_t read_at(int descriptor, int64_t offset, std::span<std::byte> out);

/// Returns the bytes written. If they are too few, `errno` says why.
int64_t write_at(int descriptor, int64_t offset, std::span<const std::byte> bytes);

}  // namespace batchmill
