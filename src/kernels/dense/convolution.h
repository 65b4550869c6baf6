#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/strided_copy.h"
#include "kernels/dense/window.h"

namespace weir {

/// The weights are dense, `[kernel..., channels / groups, outputs]`, for a transposed window too.
struct ConvolutionShape {
  WindowGeometry window;
  int64_t channels = 1;
  int64_t outputs = 1;
  int64_t groups = 1;
};

/// `c = activation(convolution(a, weights) + bias + addend)` in f32. The channels of `c` and of the addend
/// are dense.
class Convolution {
 public:
  Convolution(const ConvolutionShape& shape, WindowStrides strides, const Activation& activation);

  /// Names the order that `pack` writes.
  std::string packing() const;
  int64_t packed_bytes() const;
  void pack(const float* weights, float* packed) const;

  int64_t scratch_bytes(int /*threads*/) const {
    return staging_ ? staging_->size * int64_t{sizeof(float)} : 0;
  }
  /// `operands.b` is what `pack` wrote.
  void run(ProductOperands operands, float* scratch, const Workers& workers) const;

 private:
  /// A dense copy of the input, within a border of zeros if `offset` or `size` leave room for one.
  struct Staging {
    StridedCopy copy;
    int64_t offset;
    int64_t size;
    bool has_border;
  };

  void stage_if_quicker(const ConvolutionShape& shape, WindowRuns& runs, ImageStrides& x);
  void add_regions(const ConvolutionShape& shape, const WindowRuns& runs, const WindowStrides& strides,
                   const Activation& activation);

  TileKind kind_;
  /// Depthwise tiles treat all channels as one group.
  int64_t groups_;
  /// The size of one group's weights.
  int64_t depth_;
  int64_t columns_;
  int64_t packed_size_;
  int64_t group_stride_ = 0;
  std::vector<RegionProduct> regions_;
  std::optional<Staging> staging_;
  /// Regions that write short, scattered rows leave a costly activation to one pass over the whole result.
  InPlaceActivation activate_ = nullptr;
  Activation activation_;
  int64_t result_size_;
};

}  // namespace weir
