#pragma once

#include <cstdint>
#include <vector>

#include "kernels/dense/window.h"

namespace weir {

enum class PoolKind : uint8_t {
  Max,            ///< Minus infinity for a window that meets only padding.
  Average,        ///< Divides by the taps that meet the input.
  PaddedAverage,  ///< Divides by the taps that meet the input or its padding.
};

/// In f32, over images whose channels are dense.
class Pooling {
 public:
  Pooling(PoolKind kind, const WindowGeometry& window, int64_t channels, const WindowStrides& strides);

  void run(const float* x, float* y, const Workers& workers) const {
    for (const RegionProduct& region : regions_) region.run({.a = x, .c = y}, workers);
  }

 private:
  std::vector<RegionProduct> regions_;
};

}  // namespace weir
