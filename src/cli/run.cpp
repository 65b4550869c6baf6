#include <algorithm>
#include <limits>

#include "base/check.h"
#include "cli/commands.h"
#include "cli/progress_bar.h"
#include "cli/recorded_case.h"
#include "cli/sinks.h"
#include "cli/values.h"
#include "weir/inspect.h"

namespace weir::cli {
namespace {

TensorMap stack_each(const std::vector<TensorMap>& results, int axis) {
  TensorMap outputs;
  for (const auto& [name, first] : results.front()) {
    std::vector<Tensor> tensors;
    for (const TensorMap& result : results) {
      tensors.push_back(result.at(name));
      check(tensors.back().shape() == first.shape(), "output '{}' is {} and then {}, so it cannot be stacked",
            name, first, tensors.back());
    }
    outputs[name] = stacked(tensors, axis);
  }
  return outputs;
}

TensorMap run_block(Stream& stream, const TensorMap& inputs, int64_t steps) {
  std::vector<TensorMap> results;
  for (int64_t step = 0; step < steps; ++step) {
    TensorMap row;
    for (const auto& [name, rows] : inputs) row[name] = rows.row(step);
    results.push_back(stream.step(row));
  }
  return stack_each(results, 0);
}

/// Enough steps to batch well, and few enough that their results stay small.
int64_t steps_in_a_block(const Feeds& feeds) {
  constexpr int64_t kMostSteps = 256;
  constexpr int64_t kMostSamples = int64_t{1} << 18;
  const AudioWindows* audio = feeds.audio();
  if (audio == nullptr) return 1;  // Shapes may change from step to step.
  if (audio->reader().is_live()) return 1;
  return std::clamp<int64_t>(kMostSamples / audio->window() / feeds.channels(), 1, kMostSteps);
}

/// The likeliest reason for an input without a value is that it should be state.
Error with_state_hint(const Error& error, const RunOptions& options) {
  const std::string_view message = error.what();
  std::string flags;
  bool is_about_state = false;
  try {
    for (const auto& [input, output] : inspect(options.model, options.load).likely_state) {
      flags += format(" --state {}={}", input, output);
      is_about_state |= message.find("'" + input + "'") != std::string_view::npos;
    }
  } catch (const Error&) {
    return error;
  }
  return is_about_state ? Error(error.code(), format("{} (try{})", message, flags)) : error;
}

std::pair<Model, Feeds> load_with_feeds(const RunOptions& options) {
  LoadOptions load_options = options.load;
  load_options.inputs = Feeds::input_names(options.feeds, options.load.state);
  try {
    const Model model = load(options.model, load_options);
    return {model, Feeds(model, options.feeds)};
  } catch (const Error& error) {
    throw with_state_hint(error, options);
  }
}

}  // namespace

void run_model(const RunOptions& options) {
  auto [model, feeds] = load_with_feeds(options);
  const std::unique_ptr<Sink> sink = open_sink(options.output, model, feeds);
  std::vector<Stream> streams;
  streams.reserve(feeds.channels());
  for (int channel = 0; channel < feeds.channels(); ++channel) {
    streams.push_back(open_stream(model, feeds.initial_state()));
  }

  int64_t steps_left = options.steps;
  if (steps_left == 0) steps_left = feeds.is_constant() ? 1 : std::numeric_limits<int64_t>::max();
  ProgressBar progress;
  // The first block is one step, which tells the sink how far its output lags.
  for (int64_t most = 1; steps_left > 0; most = steps_in_a_block(feeds)) {
    const int64_t steps = feeds.advance(std::min(most, steps_left), sink->tail());
    if (steps == 0) break;
    std::vector<TensorMap> results;
    results.reserve(streams.size());
    for (int channel = 0; channel < feeds.channels(); ++channel) {
      results.push_back(run_block(streams[channel], feeds.block(channel), steps));
    }
    sink->write(results.size() == 1 ? results.front() : stack_each(results, 1));
    steps_left -= steps;
    if (!options.output.empty()) progress.update(feeds.progress());
  }
  sink->commit();
}

}  // namespace weir::cli
