#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "cli/audio.h"
#include "weir/model.h"

namespace weir::cli {

/// Cuts audio into overlapping windows in the shape of an input. Silence surrounds the recording.
class AudioWindows {
 public:
  /// A `window` or `hop` of zero asks for the default.
  AudioWindows(const std::string& path, const AudioOptions& options, const Port& port, int64_t window,
               int64_t hop);

  /// Moves on by `steps` hops.
  void advance(int64_t steps);
  /// The first `steps` windows that the last `advance` reached, stacked.
  Tensor windows(int channel, int64_t steps) const;

  const AudioReader& reader() const { return reader_; }
  int64_t window() const { return shape_.product(); }
  int64_t hop() const { return hop_; }
  /// How many samples of each channel have come from the recording.
  int64_t samples_read() const { return samples_read_; }

 private:
  AudioReader reader_;
  DType dtype_;
  Dims shape_;
  int64_t hop_;
  int64_t samples_read_ = 0;
  std::vector<std::vector<float>> channels_;
};

/// Adds up overlapping blocks of output, each of which ends where its step's window ends.
class OverlapAdd {
 public:
  OverlapAdd(int64_t block_size, int64_t hop, int channels);

  /// Takes blocks as [steps, channels, block size]. Returns the interleaved samples that they complete.
  std::vector<float> add(const Tensor& blocks);
  /// How many samples the output lags behind the input.
  int64_t delay() const { return block_size_ - hop_; }

 private:
  int64_t block_size_;
  int64_t hop_;
  int64_t channels_;
  /// Samples that belong to the silence before the recording.
  int64_t to_drop_;
  std::vector<float> sums_;
};

}  // namespace weir::cli
