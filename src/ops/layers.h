#pragma once

#include <cstdint>

#include "ops/builder.h"
#include "ops/convolution.h"

/// Network layers that several formats have, composed of other ops. Images here have their channels first,
/// `[batch, channels, spatial...]`, unless a function takes an axis.
namespace weir::ops {

Expr to_channels_last(Expr x);
Expr to_channels_first(Expr x);
/// Shapes a vector so that it broadcasts along `axis` of `x`. A scalar stays as it is.
Expr along_axis(Expr vector, Expr x, int64_t axis);
/// Replaces `axis` by two axes of the sizes given, one of which may be -1.
Expr split_axis(Expr x, int64_t axis, int64_t outer, int64_t inner);
/// The axes from `first` to the last one of `x`.
Dims axes_from(Expr x, int first);

/// `weights` is `[outputs, channels / groups, kernel...]`. `bias` may be null.
Expr conv_channels_first(Expr x, Expr weights, Expr bias, const Window& window, int64_t groups);
/// `weights` is `[channels, outputs / groups, kernel...]`. `bias` may be null.
Expr conv_transpose_channels_first(Expr x, Expr weights, Expr bias, const Window& window, int64_t groups);

/// How the channels of an image divide into the places of a block and the channels that are left.
enum class BlockOrder : uint8_t { BlocksFirst, DepthFirst };
Expr depth_to_space(Expr x, int64_t block, BlockOrder order);
Expr space_to_depth(Expr x, int64_t block, BlockOrder order);

/// With given statistics. The four vectors lie along `axis`.
Expr batch_norm(Expr x, Expr scale, Expr offset, Expr mean, Expr variance, double epsilon, int64_t axis);
/// Normalises each of `groups` runs of channels, over those channels and all of space.
Expr group_norm(Expr x, int64_t groups, double epsilon);
/// `x / (bias + alpha * s) ^ beta`, where `s` sums the squares from `before` places back to `after` places
/// on along each of `axes`.
Expr local_response_norm(Expr x, const Dims& axes, int64_t before, int64_t after, double bias, double alpha,
                         double beta);
Expr log_sum_exp(Expr x, const Dims& axes, bool keep_dims);

/// Halves go away from zero.
Expr round_half_away(Expr x);
Expr hard_swish(Expr x);
Expr mish(Expr x);

}  // namespace weir::ops
