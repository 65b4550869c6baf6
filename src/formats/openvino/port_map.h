#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace weir::openvino {

/// How the inputs and outputs of a loop or a branch meet those of its body. All are given by position.
struct PortMap {
  /// How an input is cut into a part for each iteration, or how the iterations' outputs are joined.
  struct Slicing {
    int64_t axis = 0;
    int64_t start = 0;
    int64_t end = -1;
    int64_t stride = 1;
    int64_t part_size = 1;
  };

  struct Input {
    /// The layer's input. None for the number of the iteration.
    std::optional<int> outer;
    std::optional<Slicing> slicing;
    /// The body's output that replaces it after each iteration.
    std::optional<int> back_edge;
  };

  struct Output {
    /// The body's output.
    int inner = 0;
    std::optional<Slicing> slicing;
  };

  /// One for each input of the body.
  std::vector<Input> inputs;
  /// One for each output of the layer.
  std::vector<Output> outputs;
  /// The body's output that allows another iteration.
  std::optional<int> condition;
};

}  // namespace weir::openvino
