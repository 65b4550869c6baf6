#pragma once

#include <string_view>

#include "ops/convolution.h"
#include "transform/lowering.h"

namespace weir::tensorflow {

/// Reads the attributes that convolutions and pools share, and turns their images to and from the core's
/// channels-last order.
class ImageLayout {
 public:
  /// For images with `spatial_rank` axes besides batch and channels.
  ImageLayout(const OpContext& op, int spatial_rank);

  int spatial_rank() const { return spatial_rank_; }
  int channel_axis() const { return is_channels_first_ ? 1 : spatial_rank_ + 1; }
  /// In the op's own order.
  int spatial_axis(int index) const { return index + (is_channels_first_ ? 2 : 1); }

  Expr to_core(Expr image) const;
  Expr from_core(Expr image) const;

  /// The spatial entries of a list with an entry for each axis, whose others must be one.
  Dims spatial(const Dims& values, std::string_view what) const;
  Dims spatial_attribute(std::string_view name) const { return spatial(op_.attr<Dims>(name), name); }
  /// From the attributes "padding" and "explicit_paddings", and the dilations named, if the node has them.
  ops::Window window(const Dims& strides, std::string_view dilations = "dilations") const;

 private:
  const OpContext& op_;
  int spatial_rank_;
  bool is_channels_first_;
};

/// Whether the attribute "data_format" puts channels before the spatial axes. By default it does not.
bool has_channels_first(const OpContext& op);

/// `[batch, places..., kernel..., channels]`: what the kernel covers at each place, with `fill` as padding.
Expr patches(Expr image, const Dims& kernel, const ops::Window& window, Expr fill);

}  // namespace weir::tensorflow
