#pragma once

#include <algorithm>

#include "batchmill/byte_source.h"
#include "fuzz.h"

namespace batchmill::fuzz {

/// The input as a file. To read outside it is a fault of the parser.
class InputSource final : public ByteSource {
 public:
  explicit InputSource(Input input) : input_(input) {}

  std::string name() const override { return "input"; }
  int64_t size() const override { return std::ssize(input_); }

  void read(int64_t offset, std::span<std::byte> out) const override {
    require(offset >= 0 && std::ssize(out) <= size() - offset);
    std::ranges::copy(input_.subspan(offset, out.size()), out.begin());
  }

 private:
  Input input_;
};

}  // namespace batchmill::fuzz
