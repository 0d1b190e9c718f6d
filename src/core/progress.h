#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "core/base.h"

namespace batchmill {

/// A progress bar on stderr. Outside a terminal it prints a line now and then in place of a bar.
class Progress {
 public:
  /// `unit` names what the rate counts, such as "rows". If it is empty, no rate or time is shown.
  Progress(std::string title, std::optional<int64_t> total, std::string unit);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  /// `done` of the total are finished, and `units` more have passed since the last call.
  void update(int64_t done, int64_t units);

 private:
  using Clock = std::chrono::steady_clock;
  void draw(bool last) const;

  std::string title_;
  std::optional<int64_t> total_;
  std::string unit_;
  bool terminal_;
  Clock::time_point start_ = Clock::now();
  Clock::time_point drawn_ = start_;
  int64_t done_ = 0;
  int64_t units_ = 0;
};

}  // namespace batchmill
