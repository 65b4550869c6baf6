#include "cli/resampler.h"

#include <samplerate.h>

#include "base/check.h"

namespace weir::cli {

Resampler::Resampler(int from_rate, int to_rate, int channels)
    : ratio_(static_cast<double>(to_rate) / from_rate), channels_(channels) {
  if (from_rate == to_rate) return;
  check(src_is_valid_ratio(ratio_) != 0, "cannot resample from {} Hz to {} Hz", from_rate, to_rate);
  int error = 0;
  state_.reset(src_new(SRC_SINC_MEDIUM_QUALITY, channels, &error), src_delete);
  if (error != 0) fail("cannot resample: {}", src_strerror(error));
}

void Resampler::process(std::span<const float> input, bool is_last, std::vector<float>& output) {
  if (!state_) {
    output.insert(output.end(), input.begin(), input.end());
    return;
  }
  constexpr int64_t kFrames = 4096;
  const float nothing = 0;  // libsamplerate ignores the end of the input if it comes with a null pointer.
  SRC_DATA data{.output_frames = kFrames, .end_of_input = is_last ? 1 : 0, .src_ratio = ratio_};
  do {
    const size_t start = output.size();
    output.resize(start + kFrames * channels_);
    data.data_in = input.empty() ? &nothing : input.data();
    data.input_frames = std::ssize(input) / channels_;
    data.data_out = &output[start];
    if (const int error = src_process(state_.get(), &data)) fail("cannot resample: {}", src_strerror(error));
    output.resize(start + data.output_frames_gen * channels_);
    input = input.subspan(data.input_frames_used * channels_);
  } while (!input.empty() || data.output_frames_gen > 0);
}

}  // namespace weir::cli
