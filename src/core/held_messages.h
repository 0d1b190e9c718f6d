#pragma once

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "batchmill/hooks.h"

namespace batchmill {

/// Warnings and notices from work on another thread, kept for the caller's.
class HeldMessages {
 public:
  /// Runs `work`, and keeps what it has to say.
  void collect(const std::function<void()>& work);
  void pass_on() const;
  bool empty() const { return messages_.empty(); }

 private:
  std::vector<std::pair<Severity, std::string>> messages_;
};

}  // namespace batchmill
