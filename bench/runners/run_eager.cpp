// Prints the seconds that an eager add of two small tensors takes.

#include <algorithm>
#include <chrono>
#include <iostream>

#include "weir/weir.h"

int main() try {
  constexpr int kRounds = 200;
  constexpr int kCalls = 2000;
  const weir::Value a = weir::arange(4.0);
  const weir::Value b = a + 1;
  std::chrono::duration<double> best = std::chrono::hours(1);
  for (int round = 0; round < kRounds; ++round) {
    const auto start = std::chrono::steady_clock::now();
    for (int call = 0; call < kCalls; ++call) weir::add(a, b);
    best = std::min<std::chrono::duration<double>>(best, std::chrono::steady_clock::now() - start);
  }
  std::cout << best.count() / kCalls << '\n';
  return weir::sum(a + b).item() == 16 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
