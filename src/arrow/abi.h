#pragma once

#include <string_view>

#include "batchmill/arrow_abi.h"

namespace batchmill::arrow {

/// One of the interface's structs, released with its owner unless a consumer has moved it away.
template <class Struct>
struct Owned : Struct {
  Owned() : Struct{} {}
  Owned(const Owned&) = delete;
  Owned& operator=(const Owned&) = delete;
  ~Owned() {
    if (this->release) this->release(this);
  }
};

/// The format letter of each DType up to Float64, in their order.
inline constexpr std::string_view kNumberFormats = "bcsilCSILefg";

}  // namespace batchmill::arrow
