#include "core/progress.h"

#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "core/text.h"

namespace batchmill {

Progress::Progress(std::string title, std::optional<int64_t> total, std::string unit)
    : title_(std::move(title)),
      total_(total),
      unit_(std::move(unit)),
      terminal_(isatty(STDERR_FILENO) != 0) {}

Progress::~Progress() { draw(true); }

void Progress::update(int64_t done, int64_t units) {
  done_ = done;
  units_ += units;
  if (Clock::now() - drawn_ < std::chrono::milliseconds(terminal_ ? 100 : 10'000)) return;
  drawn_ = Clock::now();
  draw(false);
}

void Progress::draw(bool last) const {
  constexpr int64_t kWidth = 24;
  std::string place = count_text(done_);
  if (total_ && *total_ > 0) {
    const int64_t filled = share(kWidth, std::min(done_, *total_), *total_);
    place = fmt::format("[{}{}] {}/{}", std::string(filled, '#'), std::string(kWidth - filled, '.'),
                        place, count_text(*total_));
  }
  const double seconds = std::chrono::duration<double>(Clock::now() - start_).count();
  const auto rate = static_cast<int64_t>(static_cast<double>(units_) / std::max(seconds, 1e-6));
  if (!unit_.empty()) place += fmt::format("  {} {}/s  {:.1f} s", count_text(rate), unit_, seconds);
  const std::string line = fmt::format("{}{} {}{}", terminal_ ? "\r\x1b[K" : "", printable(title_),
                                       place, last || !terminal_ ? "\n" : "");
  std::fputs(line.c_str(), stderr);
}

}  // namespace batchmill
