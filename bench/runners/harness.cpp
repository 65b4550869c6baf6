// Usage: run_ENGINE CASE_FOLDER THREADS TOLERANCE_FACTOR [FLAG...]
//
// Loads the model, checks every step, and prints "ready LOAD_SECONDS PEAK_BYTES" or "error MESSAGE". Then,
// for each number of seconds on standard input, steps for that long and prints the seconds a step.

#include "bench/runners/harness.h"

#include <algorithm>
#include <chrono>
#include <fstream>
#include <iostream>

namespace weir::bench {
namespace {

using Clock = std::chrono::steady_clock;

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

double median(std::vector<double> values) {
  const auto middle = values.begin() + (std::ssize(values) - 1) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

/// Unlike getrusage, this does not count the process that started this one.
int64_t peak_resident_bytes() {
  std::ifstream status("/proc/self/status");
  int64_t kilobytes = 0;
  for (std::string word; status >> word;) {
    if (word == "VmHWM:") status >> kilobytes;
  }
  return kilobytes * 1024;
}

double clock_overhead() {
  std::vector<double> times(1001);
  for (double& time : times) time = seconds_since(Clock::now());
  return median(times);
}

/// The mean over the case's steps of each one's median, since steps may differ in size.
double time_round(Engine& engine, size_t steps, double seconds) {
  std::vector<std::vector<double>> times(steps);
  const Clock::time_point round_start = Clock::now();
  do {
    engine.restart();
    for (size_t index = 0; index < steps; ++index) {
      const Clock::time_point start = Clock::now();
      engine.step(index);
      times[index].push_back(seconds_since(start));
    }
  } while (seconds_since(round_start) < seconds);
  double total = 0;
  for (const std::vector<double>& of_step : times) total += median(of_step);
  return (total / static_cast<double>(steps) - clock_overhead()) / engine.copies();
}

void serve(const std::vector<std::string>& arguments) {
  const Settings settings{std::stoi(arguments.at(2)), {arguments.begin() + 4, arguments.end()}};
  cli::RecordedCase recorded = cli::read_case(arguments.at(1), {.threads = settings.threads});
  recorded.tolerance.relative *= std::stod(arguments.at(3));
  recorded.tolerance.absolute *= std::stod(arguments.at(3));

  const Clock::time_point start = Clock::now();
  const std::unique_ptr<Engine> engine = open_engine(recorded, settings);
  engine->restart();
  double load_seconds = 0;
  for (size_t index = 0; index < recorded.steps.size(); ++index) {
    engine->step(index);
    if (index == 0) load_seconds = seconds_since(start);
    cli::expect_recorded(recorded, index, engine->outputs());
  }
  std::cout << std::unitbuf << "ready " << load_seconds << ' ' << peak_resident_bytes() << '\n';
  for (double seconds = 0; std::cin >> seconds;) {
    std::cout << time_round(*engine, recorded.steps.size(), seconds) << '\n';
  }
}

}  // namespace

bool has_fixed_shapes(const cli::RecordedCase& recorded) {
  return std::ranges::all_of(recorded.steps, [&](const cli::RecordedCase::Step& step) {
    return std::ranges::all_of(step.inputs, [&](const auto& input) {
      return input.second.shape() == recorded.steps.front().inputs.at(input.first).shape();
    });
  });
}

}  // namespace weir::bench

int main(int argc, char** argv) {
  if (argc < 4) return 2;
  try {
    weir::bench::serve({argv, argv + argc});
  } catch (const std::exception& error) {
    std::string message = error.what();
    std::ranges::replace(message, '\n', ' ');
    std::cout << "error " << message << '\n';
    return 1;
  }
}
