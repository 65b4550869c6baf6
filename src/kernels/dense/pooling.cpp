#include "kernels/dense/pooling.h"

namespace weir {

Pooling::Pooling(PoolKind kind, const WindowGeometry& window, int64_t channels,
                 const WindowStrides& strides) {
  const int64_t a_step = window.axes.back().dilation * strides.x.spatial.back();
  for_each_region(window, runs_of(window), strides, [&](WindowRegion& region) {
    const auto divisor = kind == PoolKind::PaddedAverage ? static_cast<float>(region.padded_taps)
                                                         : static_cast<float>(region.taps.size());
    join_taps(region.taps, 1, a_step);
    regions_.push_back(
        {region.offset, TiledProduct({.kind = kind == PoolKind::Max ? TileKind::Maximum : TileKind::Average,
                                      .rows = region.rows,
                                      .segments = region.taps,
                                      .columns = channels,
                                      .a_step = a_step,
                                      .scale = divisor > 0 ? 1 / divisor : 0})});
  });
}

}  // namespace weir
