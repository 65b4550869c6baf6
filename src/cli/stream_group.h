#pragma once

#include <span>
#include <vector>

#include "weir/model.h"

namespace weir::cli {

/// Streams that step together for timing, each on its own copy of the same inputs.
class StreamGroup {
 public:
  /// `steps` holds one stream's inputs for each step.
  StreamGroup(std::vector<Stream> streams, std::span<const std::vector<Tensor>> steps);

  /// Throws if any stream fails.
  void step(size_t index);

  std::span<Stream> streams() { return streams_; }
  /// Of the last step, with a row for each stream.
  std::span<const Tensor> outputs() const { return outputs_; }

 private:
  std::vector<Stream> streams_;
  std::vector<Stream*> pointers_;
  std::vector<std::vector<Tensor>> steps_;
  std::vector<Tensor> outputs_;
};

}  // namespace weir::cli
