#include "cli/windows.h"

#include <algorithm>
#include <cmath>

#include "base/check.h"
#include "base/layout.h"
#include "cli/literal.h"
#include "cli/usage.h"
#include "cli/values.h"

namespace weir::cli {
namespace {

constexpr float kInt16Scale = 32768;

/// The window's length goes to the last free dimension. Any other free one is a batch of one.
Dims window_shape(const Port& port, int64_t window) {
  const Dims& declared = port.shape.dims();
  Dims shape = smallest_shape(port);
  const int64_t fixed = shape.product();
  check(fixed > 0, "audio does not fit the shape {}", port.shape);
  if (window == 0) {
    const bool only_batch_is_free = fixed > 1 && declared.sub(1, declared.size()).product() != kUnknownDim;
    check_usage(port.shape.is_static() || only_batch_is_free,
                "input '{}' has the shape {}: say with --window how many samples a step takes", port.name,
                port.shape);
    return shape;
  }
  if (!port.shape.has_rank()) return {1, window};
  int axis = declared.size() - 1;
  while (axis >= 0 && declared[axis] != kUnknownDim) --axis;
  if (axis >= 0) shape[axis] = window / fixed;
  check(shape.product() == window, "a window of {} samples does not fit the shape {}", window, port.shape);
  return shape;
}

Tensor samples_as(DType dtype, std::span<const float> samples) {
  if (dtype != DType::Int16) return to_float_type(Tensor::vector(samples), dtype);
  Tensor tensor = Tensor::empty(dtype, {std::ssize(samples)});
  std::ranges::transform(samples, tensor.data<int16_t>(), [](float sample) {
    return static_cast<int16_t>(std::lrint(std::clamp(sample * kInt16Scale, -kInt16Scale, kInt16Scale - 1)));
  });
  return tensor;
}

}  // namespace

AudioWindows::AudioWindows(const std::string& path, const AudioOptions& options, const Port& port,
                           int64_t window, int64_t hop)
    : reader_(path, options),
      dtype_(port.dtype),
      shape_(window_shape(port, window)),
      hop_(hop > 0 ? hop : shape_.product()) {
  check(is_float(dtype_) || dtype_ == DType::Int16, "audio cannot be given as {}", dtype_);
  check_usage(hop_ <= shape_.product(), "the hop ({}) is longer than the window ({})", hop_,
              shape_.product());
  channels_.assign(reader_.format().channels, std::vector<float>(shape_.product() - hop_));
}

void AudioWindows::advance(int64_t steps) {
  const std::vector<float> samples = reader_.read(steps * hop_);
  const int64_t count = std::ssize(channels_);
  const int64_t frames = std::ssize(samples) / count;
  const int64_t overlap = window() - hop_;
  samples_read_ += frames;
  for (int64_t index = 0; index < count; ++index) {
    std::vector<float>& channel = channels_[index];
    channel.erase(channel.begin(), channel.end() - overlap);
    channel.resize(overlap + steps * hop_);
    for (int64_t frame = 0; frame < frames; ++frame)
      channel[overlap + frame] = samples[frame * count + index];
  }
}

Tensor AudioWindows::windows(int channel, int64_t steps) const {
  Dims shape = shape_;
  Dims strides = dense_strides(shape_);
  shape.insert(0, steps);
  strides.insert(0, hop_);
  return samples_as(dtype_, channels_[channel]).view(shape, strides);
}

OverlapAdd::OverlapAdd(int64_t block_size, int64_t hop, int channels)
    : block_size_(block_size), hop_(hop), channels_(channels), to_drop_(delay() * channels) {}

std::vector<float> OverlapAdd::add(const Tensor& blocks) {
  check(is_float(blocks.dtype()) || blocks.dtype() == DType::Int16, "{} is not audio", blocks.dtype());
  const float scale = blocks.dtype() == DType::Int16 ? 1 / kInt16Scale : 1;
  const Tensor values = to_float_type(blocks, DType::Float32).dense();
  const int64_t steps = blocks.shape()[0];
  const float* next = values.data<float>();
  sums_.resize((steps * hop_ + delay()) * channels_);
  for (int64_t step = 0; step < steps; ++step) {
    for (int64_t channel = 0; channel < channels_; ++channel) {
      float* sums = &sums_[step * hop_ * channels_ + channel];
      for (int64_t i = 0; i < block_size_; ++i) sums[i * channels_] += scale * *next++;
    }
  }
  const int64_t complete = steps * hop_ * channels_;
  const int64_t dropped = std::min(to_drop_, complete);
  to_drop_ -= dropped;
  std::vector<float> samples(sums_.begin() + dropped, sums_.begin() + complete);
  sums_.erase(sums_.begin(), sums_.begin() + complete);
  return samples;
}

}  // namespace weir::cli
