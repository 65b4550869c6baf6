#include <algorithm>

#include "base/layout.h"
#include "kernels/fourier/fourier.h"
#include "ops/convolution.h"
#include "ops/gradients/rules.h"
#include "ops/spectral.h"
#include "ops/vocabulary.h"
#include "ops/window.h"

namespace weir::gradients {
namespace {

using ops::Window;

Expr adjoint_of(Expr x) { return ops::conj(ops::matrix_transpose(x)); }

Dims spatial_dims(Expr image) {
  Dims dims;
  for (int axis = 1; axis + 1 < image.rank(); ++axis) dims.push_back(image.dim(axis));
  return dims;
}

/// `window` with explicit padding that reaches exactly as far as `places` windows over an image of `sizes`
/// do.
Window fitted(Window window, const Dims& sizes, const Dims& kernel, const Dims& places) {
  Window exact = window;
  exact.padding = ops::Padding::Explicit;
  for (int axis = 0; axis < sizes.size(); ++axis) {
    if (window.padding != ops::Padding::Explicit) {
      exact.before[axis] = window_axis(window, axis, sizes[axis], kernel[axis], false).before;
    }
    const int64_t reach =
        (places[axis] - 1) * window.strides[axis] + (kernel[axis] - 1) * window.dilations[axis] + 1;
    exact.after[axis] = reach - exact.before[axis] - sizes[axis];
  }
  return exact;
}

Expr padded(Expr image, const Window& window) {
  Dims before = window.before;
  Dims after = window.after;
  for (Dims* side : {&before, &after}) {
    side->insert(0, 0);
    side->push_back(0);
  }
  return ops::pad(image, before, after);
}

/// `[..., groups * channels]` as `[groups, rows, ...last axes, channels]`, where `rows` merges the first
/// axes.
Expr by_group(Expr x, int row_axes, int64_t groups) {
  x = ops::merge_axes(x, 0, row_axes);
  const Expr shape = ops::join_ints(
      {ops::slice(ops::shape_of(x), 0, 0, -1), x.builder().ints({groups, x.dim(-1) / groups})});
  return ops::move_axis(ops::reshape(x, shape), -2, 0);
}

/// The gradient of the weights of `conv(image, weights, window, groups)`, whose result has `gradient`.
Expr weight_gradient(Expr image, Expr gradient, const Dims& kernel, const Window& window, int64_t groups) {
  constexpr int64_t kFewChannels = 4;
  const int spatial = kernel.size();
  Expr covered = padded(image, window);
  Dims order{0};
  for (int axis = spatial - 1; axis >= 0; --axis) {
    const int64_t span = (kernel[axis] - 1) * window.dilations[axis] + 1;
    covered = ops::sliding_windows(covered, axis + 1, span, window.strides[axis]);
    covered = ops::slice(covered, axis + 2, 0, ops::kPastEnd, window.dilations[axis]);
  }
  for (const int first : {1, 2}) {
    for (int axis = 0; axis < spatial; ++axis) order.push_back(first + 2 * axis);
  }
  order.push_back(2 * spatial + 1);
  covered = ops::transpose(covered, order);
  const Expr rows = by_group(gradient, spatial + 1, groups);
  Expr products;
  if (groups == 1 && image.dim(-1) < kFewChannels) {
    // Gathered tap by tap, the copies run along the image's rows.
    Dims taps_first = Dims::iota(covered.rank());
    std::rotate(taps_first.begin(), taps_first.begin() + spatial + 1, taps_first.end());
    const Expr columns = ops::merge_axes(ops::transpose(covered, taps_first), spatial + 1, covered.rank());
    products = ops::matmul(ops::conj(ops::merge_axes(columns, 0, spatial + 1)), rows);
  } else {
    // The gradient is the smaller factor, so it is the one to be transposed.
    const Expr taps = by_group(covered, spatial + 1, groups);
    products = adjoint_of(ops::matmul(adjoint_of(rows), ops::merge_axes(taps, 2, taps.rank())));
  }
  Dims shape = kernel;
  shape.append({image.dim(-1) / groups, gradient.dim(-1)});
  return ops::reshape(ops::move_axis(products, 0, 1), shape);
}

/// Between `[kernel..., a / groups, b]` and `[kernel..., b / groups, a]`.
Expr swap_channels(Expr weights, int64_t groups) {
  const int rank = weights.rank();
  Dims shape = weights.static_dims();
  shape.back() /= groups;
  shape.insert(rank - 1, groups);
  Dims order = Dims::iota(rank + 1);
  std::swap(order[rank - 2], order[rank]);
  return ops::merge_axes(ops::transpose(ops::reshape(weights, shape), order), rank - 1, rank + 1);
}

/// The gradient of a maximum over windows that lie side by side from the image's corner. Each window's goes
/// to the first of its taps that equals the result, with no index in between.
Expr spread_over_tiles(Expr x, Expr y, Expr gradient, const Dims& kernel) {
  const int spatial = kernel.size();
  const Dims places = spatial_dims(y);
  Exprs shares;
  for_each_index(kernel, [&](const Dims& tap) {
    Expr taken = x;
    for (int axis = 0; axis < spatial; ++axis)
      taken = ops::slice(taken, axis + 1, tap[axis], places[axis] * kernel[axis], kernel[axis]);
    const Expr is_hit = ops::equal(taken, y);
    shares.push_back(ops::where(is_hit, gradient, like(x, 0)));
    gradient = ops::where(is_hit, like(x, 0), gradient);
  });
  Dims rest = Dims::filled(x.rank(), 0);
  for (int axis = spatial; axis > 0; --axis) {
    const auto taps = static_cast<size_t>(kernel[axis - 1]);
    Exprs joined;
    for (size_t first = 0; first < shares.size(); first += taps) {
      joined.push_back(
          ops::merge_axes(ops::stack(shares.sub(first, first + taps), axis + 1), axis, axis + 2));
    }
    shares = joined;
    rest[axis] = x.dim(axis) - shares[0].dim(axis);
  }
  return ops::pad(shares[0], Dims::filled(x.rank(), 0), rest);
}

/// `x` cut or padded with zeros along its last axis.
Expr fit_last_axis(Expr x, Expr size) {
  const Expr none = x.builder().ints(Dims::filled(x.rank() - 1, 0));
  return ops::pad(x, x.builder().ints(Dims::filled(x.rank(), 0)),
                  ops::join_ints({none, size - ops::dim_of(x, -1)}));
}

}  // namespace

Exprs matmul(const Backward& op) {
  if (op.inputs().size() > 2 || op.attributes().has("epilogue"))
    unsupported("the gradient of a fused product");
  const Expr a = op.input(0);
  const Expr b = op.input(1);
  const Expr dy = op.gradient();
  Exprs gradients(2);
  if (op.wants(0)) gradients[0] = sum_to_shape_of(ops::matmul(dy, adjoint_of(b)), a);
  if (op.wants(1) && b.rank() == 2) {
    // One product sums over the batch as well.
    gradients[1] =
        ops::matmul(adjoint_of(ops::merge_axes(a, 0, a.rank() - 1)), ops::merge_axes(dy, 0, dy.rank() - 1));
  } else if (op.wants(1)) {
    gradients[1] = sum_to_shape_of(ops::matmul(adjoint_of(a), dy), b);
  }
  return gradients;
}

Exprs conv(const Backward& op) {
  if (op.inputs().size() > 2 || op.attributes().has("epilogue"))
    unsupported("the gradient of a fused convolution");
  const Expr x = op.input(0);
  const Expr weights = op.input(1);
  const Expr dy = op.gradient();
  const auto groups = op.attributes().get<int64_t>("groups");
  const Dims kernel = weights.static_dims().sub(0, weights.rank() - 2);
  const Window& given = op.attributes().object<Window>("window");
  Exprs gradients(2);
  if (!op.attributes().get<bool>("transposed")) {
    const Window window = fitted(given, spatial_dims(x), kernel, spatial_dims(dy));
    if (op.wants(0)) gradients[0] = ops::conv_transpose(dy, ops::conj(weights), window, groups);
    if (op.wants(1)) gradients[1] = weight_gradient(x, dy, kernel, window, groups);
    return gradients;
  }
  // The same, with the image and the result in each other's places.
  if (op.wants(0)) {
    const Window unpadded{given.strides, given.dilations};
    gradients[0] = ops::conv(padded(dy, given), ops::conj(swap_channels(weights, groups)), unpadded, groups);
  }
  if (op.wants(1))
    gradients[1] = ops::conj(swap_channels(weight_gradient(dy, x, kernel, given, groups), groups));
  return gradients;
}

Exprs max_pool(const Backward& op) {
  const Expr x = op.input(0);
  constexpr int64_t kMaxTileTaps = 16;
  const auto kernel = op.attributes().get<Dims>("kernel");
  const Window window =
      fitted(op.attributes().object<Window>("window"), spatial_dims(x), kernel, spatial_dims(op.output()));
  const bool is_tiled = window.strides == kernel && window.dilations.product() == 1 &&
                        std::ranges::max(window.before) == 0 && std::ranges::min(window.before) == 0 &&
                        std::ranges::max(window.after) <= 0;
  if (is_tiled && kernel.product() <= kMaxTileTaps)
    return spread_over_tiles(x, op.output(), op.gradient(), kernel);
  const auto flat = [](Expr image) { return ops::merge_axes(image, 1, image.rank() - 1); };
  const Expr positions = op.builder().apply(prim::kMaxPoolPositions, {x}, op.attributes());
  const Expr totals =
      ops::put_along_axis(zero_gradient(flat(x)), flat(positions), flat(op.gradient()), 1, ops::Combine::Add);
  return ops::reshape(totals, ops::shape_of(x));
}

Exprs average_pool(const Backward& op) {
  const Expr x = op.input(0);
  const Expr dy = op.gradient();
  const auto kernel = op.attributes().get<Dims>("kernel");
  const Window window =
      fitted(op.attributes().object<Window>("window"), spatial_dims(x), kernel, spatial_dims(dy));
  const auto ones = [&](Dims shape, const Dims& more) {
    shape.append(more);
    return ops::broadcast_to(like(x, 1), shape);
  };
  // The pool of ones, over how many elements each window covers, is one over that window's divisor.
  const Expr image = ops::expand_dims(ones(spatial_dims(x), {1}), {0});
  const Expr covered =
      ops::conv(padded(image, window), ones(kernel, {1, 1}), {window.strides, window.dilations});
  const Expr scale =
      op.builder().apply(prim::kAveragePool, {image}, op.attributes()) / ops::maximum(covered, like(x, 1));
  return ops::conv_transpose(dy * scale, ones(kernel, {1, x.dim(-1)}), window, x.dim(-1));
}

Exprs fourier(const Backward& op) {
  const auto length = op.attributes().get<int64_t>("length");
  const auto points = static_cast<double>(length);
  const Expr dy = op.gradient();
  Expr gradient;
  switch (op.attributes().object<FourierKind>("kind")) {
    case FourierKind::Forward:
      gradient = ops::ifft(dy, length) * points;
      break;
    case FourierKind::Inverse:
      gradient = ops::fft(dy, length) / points;
      break;
    case FourierKind::RealForward:
      gradient = ops::real(ops::ifft(dy, length)) * points;
      break;
    case FourierKind::RealInverse: {
      // Each bin but the first and the middle one stands for its mirror image too.
      const Expr bins = ops::arange(op.builder().index(length / 2 + 1));
      const Expr is_single = ops::equal(ops::remainder(bins * 2.0, like(bins, points)), like(bins, 0));
      const Expr spectrum = ops::rfft(dy, length);
      gradient = spectrum * ops::where(is_single, like(spectrum, 1 / points), like(spectrum, 2 / points));
    }
  }
  return fit_last_axis(gradient, ops::dim_of(op.input(0), -1));
}

}  // namespace weir::gradients
