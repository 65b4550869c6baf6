#include "base/progress_bar.h"

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>

#include "base/text.h"

namespace weir {
namespace {

constexpr const char* kEraseLine = "\r\x1b[K";
constexpr std::chrono::milliseconds kInterval(200);
constexpr int kWidth = 40;

}  // namespace

ProgressBar::ProgressBar() : is_terminal_(isatty(STDERR_FILENO) != 0) {}

ProgressBar::~ProgressBar() {
  if (is_shown_) std::fputs(kEraseLine, stderr);
}

void ProgressBar::update(double fraction) {
  const Clock::time_point now = Clock::now();
  if (!is_terminal_ || fraction <= 0 || now - drawn_ < kInterval) return;
  drawn_ = now;
  is_shown_ = true;
  fraction = std::min(fraction, 1.0);
  std::string bar(std::lround(fraction * kWidth), '#');
  bar.resize(kWidth, ' ');
  const double seconds_left = std::chrono::duration<double>(now - start_).count() * (1 - fraction) / fraction;
  std::fputs(
      format("{}[{}] {}%, {} s left", kEraseLine, bar, std::lround(fraction * 100), std::lround(seconds_left))
          .c_str(),
      stderr);
}

}  // namespace weir
