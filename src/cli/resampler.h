#pragma once

#include <memory>
#include <span>
#include <vector>

struct SRC_STATE_tag;

namespace weir::cli {

/// Changes the rate of interleaved audio that arrives in pieces, without delaying it.
class Resampler {
 public:
  Resampler(int from_rate, int to_rate, int channels);

  /// Appends to `output` all that `input` completes. After the last piece, that is everything.
  void process(std::span<const float> input, bool is_last, std::vector<float>& output);

 private:
  double ratio_;
  int channels_;
  /// Null if the rates are equal.
  std::shared_ptr<SRC_STATE_tag> state_;
};

}  // namespace weir::cli
