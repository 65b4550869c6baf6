#include <malloc.h>

#include <algorithm>
#include <chrono>
#include <iostream>
#include <nlohmann/json.hpp>
#include <numeric>

#include "base/check.h"
#include "base/function_ref.h"
#include "cli/commands.h"
#include "cli/profile.h"
#include "cli/recorded_case.h"
#include "cli/stream_group.h"
#include "cli/table.h"
#include "cli/usage.h"

namespace weir::cli {
namespace {

using Clock = std::chrono::steady_clock;
using Json = nlohmann::ordered_json;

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
    workload.add_step(feeds.first_of_block(0));
  }
  check(!workload.steps.empty(), "the inputs hold no step");
  return workload;
}

/// Sorted. `step` takes the index of the inputs to use.
std::vector<double> time_steps(FunctionRef<void(size_t)> step, size_t cycle, const BenchOptions& options) {
  const Clock::time_point warm_up = Clock::now();
  // Each shape among the inputs compiles when it first comes.
  for (size_t index = 1; index <= cycle && seconds_since(warm_up) < options.seconds; ++index)
    step(index % cycle);
  std::vector<double> times;
  for (double total = 0; options.steps > 0 ? std::ssize(times) < options.steps : total < options.seconds;) {
    const size_t index = (times.size() + 1) % cycle;
    const Clock::time_point start = Clock::now();
    step(index);
    total += times.emplace_back(seconds_since(start));
  }
  std::ranges::sort(times);
  return times;
}

/// Named results, for a person or a program.
class Report {
 public:
  void add_time(const std::string& name, double seconds) { add(name, seconds, duration_text(seconds)); }
  void add_count(const std::string& name, int64_t count) { add(name, count, to_text(count)); }
  void add(const std::string& name, const Json& value, const std::string& text) {
    json_[name] = value;
    table_.push_back({name, text});
  }

  void add_steps(const std::vector<double>& sorted_times) {
    add_count("steps", std::ssize(sorted_times));
    add_time("fastest step", sorted_times.front());
    add_time("median step", sorted_times[sorted_times.size() / 2]);
    add_time("99.9th percentile", sorted_times[sorted_times.size() * 999 / 1000]);
    add_time("worst step", sorted_times.back());
  }

  void print(bool as_json) const {
    if (as_json) {
      std::cout << json_.dump(2, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace) << '\n';
    } else {
      print_table(table_, "<<");
    }
  }

 private:
  Json json_;
  Table table_;
};

void measure_alone(Stream& stream, const Workload& workload, const BenchOptions& options, Report& report) {
  std::vector<Tensor> outputs(workload.model.outputs().size());
  const auto step = [&](size_t index) { stream.step(workload.steps[index], outputs); };
  report.add_steps(time_steps(step, workload.steps.size(), options));
  const std::optional<std::string> obstacle = stream.real_time_obstacle(workload.steps.front());
  report.add("real-time safe", !obstacle, obstacle ? "no: " + *obstacle : "yes");
}

int64_t allocated_bytes() {
  const struct mallinfo2 heap = mallinfo2();
  return static_cast<int64_t>(heap.uordblks + heap.hblkhd);
}

void measure_together(const Workload& workload, const BenchOptions& options, Report& report) {
  std::vector<Tensor> outputs(workload.model.outputs().size());
  std::vector<Stream> streams;
  streams.reserve(options.streams);
  const int64_t bytes_before = allocated_bytes();
  const Clock::time_point start = Clock::now();
  for (int i = 0; i < options.streams; ++i) streams.push_back(workload.model.stream());
  report.add_time("opening a stream", seconds_since(start) / options.streams);
  for (Stream& stream : streams) {
    for (const auto& [name, value] : workload.initial_state) stream.set_state(name, value);
    stream.step(workload.steps.front(), outputs);
  }
  report.add_count("bytes a stream", (allocated_bytes() - bytes_before) / options.streams);

  constexpr size_t kMostRows = 4096;
  const size_t cycle = std::clamp<size_t>(kMostRows / streams.size(), 1, workload.steps.size());
  StreamGroup group(std::move(streams), std::span(workload.steps).first(cycle));
  const std::vector<double> times = time_steps([&](size_t index) { group.step(index); }, cycle, options);
  report.add_steps(times);
  report.add_time("median step a stream", times[times.size() / 2] / options.streams);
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
  Report report;
  report.add_time("load", workload.load_seconds);
  report.add_time("load to first result", workload.load_seconds + seconds_since(start));

  if (options.streams > 0) {
    measure_together(workload, options, report);
  } else {
    measure_alone(stream, workload, options, report);
  }
  report.print(options.json);
  if (options.profile || !options.trace.empty()) profile_steps(stream, workload, options);
}

}  // namespace weir::cli
