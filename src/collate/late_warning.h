#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "core/host.h"

namespace batchmill {

/// A warning whose cause shows only in the values, and so on a worker's thread. It is given once,
/// on the thread that takes the batches.
class LateWarning {
 public:
  explicit LateWarning(std::string message) : message_(std::move(message)) {}

  void raise() { advance(State::Quiet, State::Raised); }

  void pass_on() {
    if (advance(State::Raised, State::Given)) warn(message_);
  }

 private:
  enum class State : std::uint8_t { Quiet, Raised, Given };

  bool advance(State from, State to) {
    return state_ == from && state_.compare_exchange_strong(from, to);
  }

  std::string message_;
  std::atomic<State> state_ = State::Quiet;
};

using LateWarningPtr = std::shared_ptr<LateWarning>;

}  // namespace batchmill
