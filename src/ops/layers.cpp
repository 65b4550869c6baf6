#include "ops/layers.h"

#include <algorithm>

#include "ops/vocabulary.h"

namespace weir::ops {
namespace {

/// `[a, b, kernel...]` as `[kernel..., b, a]`.
Expr kernel_first(Expr weights) {
  check(weights.rank() >= 3, "the weights need at least 3 axes, but are {}", weights.type());
  Dims order = axes_from(weights, 2);
  order.append({1, 0});
  return transpose(weights, order);
}

int spatial_rank(Expr x, int64_t block) {
  check(x.rank() >= 3, "expected at least 3 axes, but got {}", x.type());
  check(block > 0, "the block size must be positive, but is {}", block);
  return x.rank() - 2;
}

}  // namespace

Expr to_channels_last(Expr x) { return move_axis(x, 1, -1); }
Expr to_channels_first(Expr x) { return move_axis(x, -1, 1); }

Expr along_axis(Expr vector, Expr x, int64_t axis) {
  if (vector.rank() == 0) return vector;
  return expand_dims(vector, Dims::iota(x.rank() - x.axis(axis)).sub(1, x.rank() - x.axis(axis)));
}

Expr split_axis(Expr x, int64_t axis, int64_t outer, int64_t inner) {
  const int place = x.axis(axis);
  const int64_t given = outer == -1 ? inner : outer;
  const int64_t size = x.dims()[place];
  check(given > 0 && (size == kUnknownDim || size % given == 0),
        "axis {} of {} cannot be divided into parts of {}", axis, x.type(), given);
  // A -1 could not be solved if another axis were empty.
  const auto entry = [&](int64_t value) {
    return value == -1 ? dim_of(x, place) / x.builder().index(given) : x.builder().index(value);
  };
  const Expr shape = shape_of(x);
  return reshape(x, join_ints({slice(shape, 0, 0, place), entry(outer), entry(inner),
                               slice(shape, 0, place + 1, kPastEnd)}));
}

Dims axes_from(Expr x, int first) {
  check(x.rank() >= first, "expected at least {} axes, but got {}", first, x.type());
  return Dims::iota(x.rank()).sub(first, x.rank());
}

Expr conv_channels_first(Expr x, Expr weights, Expr bias, const Window& window, int64_t groups) {
  const Expr y = conv(to_channels_last(x), kernel_first(weights), window, groups);
  return to_channels_first(bias ? y + bias : y);
}

Expr conv_transpose_channels_first(Expr x, Expr weights, Expr bias, const Window& window, int64_t groups) {
  const Expr y = conv_transpose(to_channels_last(x), kernel_first(weights), window, groups);
  return to_channels_first(bias ? y + bias : y);
}

Expr depth_to_space(Expr x, int64_t block, BlockOrder order) {
  const int spatial = spatial_rank(x, block);
  const bool blocks_first = order == BlockOrder::BlocksFirst;
  for (int axis = 0; axis < spatial; ++axis) {
    x = blocks_first ? split_axis(x, 1 + axis, block, -1) : split_axis(x, 1, -1, block);
  }
  Dims permutation{0, blocks_first ? 1 + spatial : 1};
  for (int axis = 0; axis < spatial; ++axis) {
    permutation.append({2 + spatial + axis, (blocks_first ? 1 : 2) + axis});
  }
  x = transpose(x, permutation);
  for (int axis = 2; axis < 2 + spatial; ++axis) x = merge_axes(x, axis, axis + 2);
  return x;
}

Expr space_to_depth(Expr x, int64_t block, BlockOrder order) {
  const int spatial = spatial_rank(x, block);
  Dims permutation{0};
  Dims places;
  for (int axis = 2; axis < 2 + 2 * spatial; axis += 2) {
    x = split_axis(x, axis, -1, block);
    places.push_back(axis);
    permutation.push_back(axis + 1);
  }
  permutation.insert(order == BlockOrder::BlocksFirst ? 1 + spatial : 1, 1);
  permutation.append(places);
  return merge_axes(transpose(x, permutation), 1, 2 + spatial);
}

Expr batch_norm(Expr x, Expr scale, Expr offset, Expr mean, Expr variance, double epsilon, int64_t axis) {
  const DType wide = is_half(x.dtype()) ? DType::Float32 : x.dtype();
  const Expr factor = cast(scale, wide) / sqrt(cast(variance, wide) + epsilon);
  const Expr shift = cast(offset, wide) - cast(mean, wide) * factor;
  return cast(cast(x, wide) * along_axis(factor, x, axis) + along_axis(shift, x, axis), x.dtype());
}

Expr group_norm(Expr x, int64_t groups, double epsilon) {
  const Expr grouped = split_axis(x, 1, groups, -1);
  return merge_axes(normalize(grouped, axes_from(grouped, 2), epsilon), 1, 3);
}

Expr local_response_norm(Expr x, const Dims& axes, int64_t before, int64_t after, double bias, double alpha,
                         double beta) {
  check(before >= 0 && after >= 0, "the window must hold at least one element");
  Expr total = square(x);
  for (const int64_t given : axes) {
    const int axis = x.axis(given);
    Dims pad_before = Dims::filled(x.rank(), 0);
    Dims pad_after = pad_before;
    pad_before[axis] = before;
    pad_after[axis] = after;
    const int64_t size = checked_add(checked_add(before, after), 1);
    total = sum(sliding_windows(pad(total, pad_before, pad_after), axis, size, 1), {axis + 1});
  }
  return x * power(total * alpha + bias, like(x, -beta));
}

Expr log_sum_exp(Expr x, const Dims& axes, bool keep_dims) {
  const Expr peak = reduce(Reduction::Max, x, axes, true);
  const Expr shift = where(isfinite(peak), peak, like(x, 0));
  const Expr result = log(sum(exp(x - shift), axes, true)) + shift;
  return keep_dims ? result : squeeze(result, axes);
}

Expr round_half_away(Expr x) {
  const Expr whole = trunc(x);
  return where(greater_equal(abs(x - whole), like(x, 0.5)), whole + sign(x), whole);
}

Expr hard_swish(Expr x) { return x * hard_sigmoid(x, 1.0 / 6, 0.5); }
Expr mish(Expr x) { return x * tanh(softplus(x)); }

}  // namespace weir::ops
