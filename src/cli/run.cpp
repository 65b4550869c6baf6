#include <algorithm>
#include <limits>

#include "base/check.h"
#include "base/file.h"
#include "base/progress_bar.h"
#include "cli/commands.h"
#include "cli/sinks.h"
#include "cli/usage.h"
#include "cli/values.h"
#include "weir/inspect.h"

namespace weir::cli {
namespace {

TensorMap stack_channels(const std::vector<TensorMap>& channels) {
  if (channels.size() == 1) return channels.front();
  TensorMap outputs;
  for (const auto& [name, first] : channels.front()) {
    std::vector<Tensor> tensors;
    for (const TensorMap& channel : channels) {
      tensors.push_back(channel.at(name));
      check(tensors.back().shape() == first.shape(), "output '{}' differs in shape among the channels", name);
    }
    outputs[name] = stacked(tensors, 1);
  }
  return outputs;
}

TensorMap run_block(Stream& stream, const Feeds& feeds, int channel, int64_t steps) {
  if (steps > 1) return stream.run(feeds.block(channel));
  TensorMap outputs = stream.step(feeds.first_of_block(channel));
  for (auto& [name, value] : outputs) {
    check(value.dtype() != DType::List, "output '{}' is a list, which only Python and C++ return", name);
    value = repeated(value, 1);
  }
  return outputs;
}

/// Enough steps to batch well, and few enough that their inputs and results stay small.
int64_t steps_in_a_block(const Feeds& feeds, const TensorMap& one_step) {
  constexpr int64_t kMostSteps = 256;
  constexpr int64_t kMostElements = int64_t{1} << 19;
  const AudioWindows* audio = feeds.audio();
  if (feeds.is_constant() || (audio != nullptr && audio->reader().is_live())) return 1;
  int64_t elements = audio == nullptr ? 1 : audio->window() * feeds.channels();
  for (const auto& [name, value] : one_step) elements += value.size();
  return std::clamp<int64_t>(kMostElements / elements, 1, kMostSteps);
}

std::vector<Stream> open_streams(const Model& model, const Feeds& feeds, const RunOptions& options) {
  check_usage(feeds.channels() == 1 || (options.load_state.empty() && options.save_state.empty()),
              "a snapshot holds one stream, but the audio has {} channels", feeds.channels());
  std::vector<Stream> streams;
  streams.push_back(model.stream());
  if (!options.load_state.empty()) {
    const SharedBytes snapshot = read_file(options.load_state);
    try {
      streams.front().restore(snapshot.bytes);
    } catch (const Error& error) {
      throw error.within(options.load_state);
    }
  }
  for (const auto& [name, value] : feeds.initial_state()) streams.front().set_state(name, value);
  while (std::ssize(streams) < feeds.channels()) streams.push_back(streams.front().clone());
  return streams;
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
  std::vector<Stream> streams = open_streams(model, feeds, options);
  std::optional<PendingFile> saved_state;
  if (!options.save_state.empty()) saved_state.emplace(options.save_state);

  int64_t steps_left = options.steps;
  if (steps_left == 0) steps_left = feeds.is_constant() ? 1 : std::numeric_limits<int64_t>::max();
  ProgressBar progress;
  // The first block is one step, which shows how large the outputs are and how far they lag.
  int64_t block_size = 0;
  while (steps_left > 0) {
    const int64_t steps = feeds.advance(std::clamp<int64_t>(block_size, 1, steps_left), sink->tail());
    if (steps == 0) break;
    std::vector<TensorMap> channels;
    channels.reserve(streams.size());
    for (int channel = 0; channel < feeds.channels(); ++channel) {
      channels.push_back(run_block(streams[channel], feeds, channel, steps));
    }
    const TensorMap outputs = stack_channels(channels);
    sink->write(outputs);
    steps_left -= steps;
    if (options.output.empty()) continue;  // Printed steps may differ in shape, so they go one by one.
    if (block_size == 0) block_size = steps_in_a_block(feeds, outputs);
    progress.update(feeds.progress());
  }
  if (saved_state) saved_state->append(streams.front().snapshot());
  sink->commit();
  if (saved_state) saved_state->commit();
}

}  // namespace weir::cli
