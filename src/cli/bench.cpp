#include <algorithm>
#include <chrono>
#include <numeric>

#include "base/check.h"
#include "cli/commands.h"
#include "cli/profile.h"
#include "cli/recorded_case.h"
#include "cli/table.h"
#include "cli/usage.h"

namespace weir::cli {
namespace {

using Clock = std::chrono::steady_clock;

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

/// A loaded model, and inputs to go round and round.
struct Workload {
  Model model;
  double load_seconds = 0;
  TensorMap initial_state;
  std::vector<std::vector<Tensor>> steps;

  void add_step(const TensorMap& inputs) {
    std::vector<Tensor>& step = steps.emplace_back();
    for (const Port& port : model.inputs()) step.push_back(inputs.at(port.name).dense());
  }
  const std::vector<Tensor>& inputs(size_t step) const { return steps[step % steps.size()]; }
};

Workload timed_load(const std::filesystem::path& path, const LoadOptions& options) {
  const Clock::time_point start = Clock::now();
  Workload workload{load(path, options)};
  workload.load_seconds = seconds_since(start);
  return workload;
}

Workload workload_of_case(const BenchOptions& options) {
  check_usage(options.feeds.inputs.empty() && options.load.state.empty(),
              "a case folder brings its own inputs and state");
  const RecordedCase recorded = read_case(options.model, options.load);
  Workload workload = timed_load(recorded.model, recorded.options);
  workload.initial_state = recorded.initial_state;
  for (const RecordedCase::Step& step : recorded.steps) workload.add_step(step.inputs);
  return workload;
}

Workload workload_of_model(const BenchOptions& options) {
  constexpr size_t kMostSteps = 1000;
  Workload workload = timed_load(options.model, options.load);
  FeedOptions feed_options = options.feeds;
  feed_options.make_up_missing = true;
  Feeds feeds(workload.model, feed_options);
  workload.initial_state = feeds.initial_state();
  while (workload.steps.size() < (feeds.is_constant() ? 1 : kMostSteps) && feeds.advance(1) > 0) {
    TensorMap inputs = feeds.block(0);
    for (auto& [name, rows] : inputs) rows = rows.row(0);
    workload.add_step(inputs);
  }
  check(!workload.steps.empty(), "the inputs hold no step");
  return workload;
}

/// Sorted.
std::vector<double> time_steps(Stream& stream, const Workload& workload, const BenchOptions& options) {
  std::vector<Tensor> outputs(workload.model.outputs().size());
  const Clock::time_point warm_up = Clock::now();
  // Each shape among the inputs compiles when it first comes.
  for (size_t step = 1; step <= workload.steps.size() && seconds_since(warm_up) < options.seconds; ++step) {
    stream.step(workload.inputs(step), outputs);
  }
  std::vector<double> times;
  for (double total = 0; options.steps > 0 ? std::ssize(times) < options.steps : total < options.seconds;) {
    const std::vector<Tensor>& inputs = workload.inputs(times.size() + 1);
    const Clock::time_point start = Clock::now();
    stream.step(inputs, outputs);
    total += times.emplace_back(seconds_since(start));
  }
  std::ranges::sort(times);
  return times;
}

double total_seconds(const StepProfile& step) {
  return std::accumulate(step.begin(), step.end(), 0.0,
                         [](double sum, const CallProfile& call) { return sum + call.seconds; });
}

void profile_steps(Stream& stream, const Workload& workload, const BenchOptions& options) {
  constexpr size_t kMostSteps = 101;
  std::vector<StepProfile> steps;
  const Clock::time_point start = Clock::now();
  do {
    steps.push_back(stream.profile(workload.inputs(steps.size())));
  } while (steps.size() < kMostSteps && seconds_since(start) < options.seconds);
  if (options.profile) print_profile(steps, options.profile_rows);
  if (options.trace.empty()) return;
  const auto median = steps.begin() + std::ssize(steps) / 2;
  std::ranges::nth_element(steps, median, {}, total_seconds);
  write_trace(options.trace, *median);
}

}  // namespace

void bench_model(const BenchOptions& options) {
  const Workload workload =
      is_case_folder(options.model) ? workload_of_case(options) : workload_of_model(options);
  const Clock::time_point start = Clock::now();
  Stream stream = open_stream(workload.model, workload.initial_state);
  std::vector<Tensor> outputs(workload.model.outputs().size());
  stream.step(workload.inputs(0), outputs);
  const double first_step = seconds_since(start);

  const std::vector<double> times = time_steps(stream, workload, options);
  print_table({{"load", duration_text(workload.load_seconds)},
               {"load to first result", duration_text(workload.load_seconds + first_step)},
               {"steps", to_text(times.size())},
               {"fastest step", duration_text(times.front())},
               {"median step", duration_text(times[times.size() / 2])},
               {"99.9th percentile", duration_text(times[times.size() * 999 / 1000])},
               {"worst step", duration_text(times.back())}},
              "<>");
  if (options.profile || !options.trace.empty()) profile_steps(stream, workload, options);
}

}  // namespace weir::cli
