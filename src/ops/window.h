#pragma once

#include "kernels/dense/window.h"
#include "ops/convolution.h"

/// From a `Window` to sizes, for convolutions, pools and the rewrites of both.
namespace weir {

/// With an entry for each spatial axis of an image of this rank in each list. Refuses invalid entries.
ops::Window completed(ops::Window window, int image_rank);

/// Resolves the padding and output size of spatial axis `index`. Both sizes are known.
WindowAxis window_axis(const ops::Window& window, int index, int64_t input, int64_t kernel, bool transposed,
                       ops::PoolRounding rounding = ops::PoolRounding::Floor);

/// The result's batch and spatial dimensions, any of them perhaps unknown.
Dims windowed_dims(const ops::Window& window, const Dims& image, const Dims& kernel, bool transposed,
                   ops::PoolRounding rounding = ops::PoolRounding::Floor);

WindowGeometry window_geometry(const ops::Window& window, const Dims& image, const Dims& kernel,
                               bool transposed, ops::PoolRounding rounding = ops::PoolRounding::Floor);

}  // namespace weir
