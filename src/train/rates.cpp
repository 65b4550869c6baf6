#include <algorithm>
#include <cmath>

#include "base/check.h"
#include "weir/train.h"

namespace weir::rates {
namespace {

double real(int64_t count) { return static_cast<double>(count); }

void check_count(int64_t updates) {
  check(updates > 0, "a schedule needs a positive number of updates, not {}", updates);
}

}  // namespace

RateSchedule fixed(double rate) {
  return [=](int64_t /*update*/) { return rate; };
}

RateSchedule step(double rate, double factor, int64_t period) {
  check_count(period);
  return [=](int64_t update) { return rate * std::pow(factor, std::floor(real(update) / real(period))); };
}

RateSchedule exponential(double rate, double factor) { return step(rate, factor, 1); }

RateSchedule inverse(double rate, double gamma, double power) {
  return [=](int64_t update) { return rate / std::pow(1 + gamma * real(update), power); };
}

RateSchedule polynomial(double rate, double power, int64_t updates) {
  check_count(updates);
  return
      [=](int64_t update) { return rate * std::pow(std::max(1 - real(update) / real(updates), 0.0), power); };
}

RateSchedule sigmoid(double rate, double gamma, int64_t middle) {
  return [=](int64_t update) { return rate / (1 + std::exp(gamma * real(update - middle))); };
}

RateSchedule piecewise(std::map<int64_t, double> rates) {
  check(rates.contains(0), "a piecewise schedule needs a rate for update 0");
  return [rates = std::move(rates)](int64_t update) {
    return std::prev(rates.upper_bound(std::max<int64_t>(update, 0)))->second;
  };
}

RateSchedule cycle(double low, double high, int64_t period) {
  check_count(period);
  return [=](int64_t update) {
    return high - (high - low) * std::abs(2 * real(update % period) / real(period) - 1);
  };
}

RateSchedule ramp(RateSchedule schedule, int64_t updates) {
  check_count(updates);
  return [schedule = std::move(schedule), updates](int64_t update) {
    return schedule(update) * std::min(real(update + 1) / real(updates), 1.0);
  };
}

}  // namespace weir::rates
