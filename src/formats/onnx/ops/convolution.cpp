#include <algorithm>
#include <array>

#include "formats/onnx/ops/arguments.h"

namespace weir::onnx {
namespace {

Exprs lower_conv(OpContext& op) {
  return conv_channels_first(op[0], op[1], op[2], window_attributes(op, op[1].rank() - 2),
                             op.attr<int64_t>("group"));
}

Exprs lower_conv_transpose(OpContext& op) {
  const int spatial = op[1].rank() - 2;
  Window window = window_attributes(op, spatial);
  const Dims sizes = dims_attribute(op, "output_shape");
  const Dims extra = op.has("output_padding") ? op.attr<Dims>("output_padding") : Dims::filled(spatial, 0);
  check(extra.size() == spatial, "expected {} entries of output_padding, but got {}", spatial, extra);
  check(sizes.empty() || sizes.size() >= spatial, "output_shape {} is too short", sizes);
  for (int axis = 0; axis < spatial; ++axis) {
    check(extra[axis] >= 0, "output_padding cannot be {}", extra);
    if (!sizes.empty() || window.padding != Padding::Explicit) {
      // What to cut for a result of the input's size times the stride.
      const int64_t reach = checked_multiply(op[1].dim(2 + axis) - 1, window.dilations[axis]) + 1;
      int64_t total = checked_add(reach, extra[axis]) - window.strides[axis];
      if (!sizes.empty()) {
        const int64_t size = sizes[sizes.size() - spatial + axis];
        check(size >= 0, "output_shape cannot be {}", sizes);
        total = checked_add(total, checked_multiply(op[0].dim(2 + axis), window.strides[axis]) - size);
      }
      const int64_t cut = std::max<int64_t>(total, 0);
      window.before[axis] = window.padding == Padding::SameUpper ? cut / 2 : cut - cut / 2;
      window.after[axis] = total - window.before[axis];
    }
    window.after[axis] = checked_add(window.after[axis], -extra[axis]);
  }
  window.padding = Padding::Explicit;
  return conv_transpose_channels_first(op[0], op[1], op[2], window, op.attr<int64_t>("group"));
}

Exprs lower_causal_conv(OpContext& op) {
  const Expr x = op[0];
  expect_rank(x, 3, "the input");
  const int64_t history = op[1].dim(2) - 1;
  const Expr whole = op[3] ? concat({op[3], x}, 2) : pad(x, Dims{0, 0, history}, Dims{0, 0, 0});
  const Expr y = conv_channels_first(whole, op[1], op[2], {}, op[1].dim(0));
  const bool is_gated = choice<bool>(op, "activation", {{"none", false}, {"silu", true}, {"swish", true}});
  return {is_gated ? cast(widened(y) * sigmoid(widened(y)), y.dtype()) : y,
          slice(whole, 2, history > 0 ? -history : kPastEnd, kPastEnd)};
}

struct Pool {
  explicit Pool(const OpContext& op)
      : x(to_channels_last(op[0])),
        kernel(op.attr<Dims>("kernel_shape")),
        window(window_attributes(op, kernel.size())),
        rounding(op.attr<bool>("ceil_mode") && window.padding == Padding::Explicit ? PoolRounding::CeilInside
                                                                                   : PoolRounding::Floor) {}

  Expr x;
  Dims kernel;
  Window window;
  PoolRounding rounding;
};

/// Turns row-major places among the spatial axes of `x` into column-major ones.
Expr to_column_major(Expr places, Expr x) {
  Expr result = like(places, 0);
  for (int axis = x.rank() - 1; axis >= 2; --axis) {
    result = result * dim_of(x, axis) + ops::remainder(places, dim_of(x, axis));
    places = places / dim_of(x, axis);
  }
  return result;
}

Exprs lower_max_pool(OpContext& op) {
  const Pool pool(op);
  const Expr y = to_channels_first(max_pool(pool.x, pool.kernel, pool.window, pool.rounding));
  if (op.output_count() < 2) return y;

  const Expr x = op[0];
  Expr places = to_channels_first(max_pool_positions(pool.x, pool.kernel, pool.window, pool.rounding));
  if (op.attr<bool>("storage_order")) places = to_column_major(places, x);
  const Expr plane =
      along_axis(arange(dim_of(x, 0)), x, 0) * dim_of(x, 1) + along_axis(arange(dim_of(x, 1)), x, 1);
  return {y, plane * dim_of(merge_axes(x, 2, x.rank()), 2) + places};
}

Exprs lower_average_pool(OpContext& op) {
  const Pool pool(op);
  return to_channels_first(
      average_pool(pool.x, pool.kernel, pool.window, op.attr<bool>("count_include_pad"), pool.rounding));
}

/// The p-norm, for the attribute "p", over whatever `add_up` sums.
Expr p_norm(const OpContext& op, Expr x, FunctionRef<Expr(Expr)> add_up) {
  const auto p = op.attr<double>("p");
  const Expr wide = widened(x);
  return cast(power(add_up(power(ops::abs(wide), like(wide, p))), like(wide, 1 / p)), x.dtype());
}

Exprs lower_lp_pool(OpContext& op) {
  const Pool pool(op);
  // With rounding up written as padding, every window has the same divisor.
  Window window = pool.window;
  if (pool.rounding != PoolRounding::Floor) {
    for (int axis = 0; axis < pool.kernel.size(); ++axis) window.after[axis] += window.strides[axis] - 1;
  }
  const Expr y = p_norm(op, pool.x, [&](Expr powers) {
    return average_pool(powers, pool.kernel, window, true) * static_cast<double>(pool.kernel.product());
  });
  if (pool.rounding == PoolRounding::Floor) return to_channels_first(y);
  const Expr shape = shape_of(max_pool(pool.x, pool.kernel, pool.window, pool.rounding));
  return to_channels_first(
      slice(y, Dims::iota(y.rank()), full_like(shape, 0), shape, Dims::filled(y.rank(), 1)));
}

template <Reduction kReduction>
Exprs lower_global_pool(OpContext& op) {
  return reduce(kReduction, op[0], axes_from(op[0], 2), true);
}

Exprs lower_global_lp_pool(OpContext& op) {
  return p_norm(op, op[0], [](Expr powers) { return sum(powers, axes_from(powers, 2), true); });
}

/// The indices count in the smallest image that pools to X. Then "output_shape" extends that image.
Exprs lower_max_unpool(OpContext& op) {
  const Expr x = op[0];
  const auto kernel = op.attr<Dims>("kernel_shape");
  const Window window = window_attributes(op, kernel.size());
  expect_rank(x, kernel.size() + 2, "X");
  Builder& builder = op.builder();
  Exprs sizes{dim_of(x, 0), dim_of(x, 1)};
  for (int axis = 0; axis < kernel.size(); ++axis) {
    const int64_t reach = checked_add(kernel[axis], -window.before[axis] - window.after[axis]);
    sizes.push_back((dim_of(x, 2 + axis) - 1) * builder.index(window.strides[axis]) + builder.index(reach));
  }
  const Expr shape = join_ints(sizes);
  const Expr zeros = flattened(broadcast_to(like(x, 0), shape));
  const Expr y = reshape(put_along_axis(zeros, flattened(op[1]), flattened(x), 0), shape);
  return op[2] ? pad(y, full_like(shape, 0), cast(op[2], DType::Int64) - shape) : y;
}

/// Adds each column entry to the pixel that it came from.
Exprs lower_col2im(OpContext& op) {
  expect_rank(op[0], 3, "the input");
  const Dims image(op[1].ints());
  const Dims block(op[2].ints());
  const int spatial = image.size();
  check(block.size() == spatial, "the block {} and the image {} differ in rank", block, image);
  const Window window = window_attributes(op, spatial);
  Builder& builder = op.builder();

  // `[block..., positions...]`, as places in the padded image.
  Expr places = builder.constant(Tensor::zeros(DType::Int64, Dims::filled(2 * spatial, 1)));
  Dims padded;
  for (int axis = 0; axis < spatial; ++axis) {
    check(image[axis] > 0 && block[axis] > 0, "the block {} or the image {} is empty", block, image);
    padded.push_back(checked_add(image[axis], window.before[axis] + window.after[axis]));
    const int64_t reach = checked_multiply(block[axis] - 1, window.dilations[axis]) + 1;
    const auto steps = [&](int64_t stop, int64_t step) {
      return arange(builder.index(0), builder.index(stop), builder.index(step));
    };
    places = places * builder.index(padded.back()) +
             along_axis(steps(reach, window.dilations[axis]), places, axis) +
             along_axis(steps(padded.back() - reach + 1, window.strides[axis]), places, spatial + axis);
  }
  const Expr columns = move_axis(merge_axes(split_axis(op[0], 1, -1, block.product()), 2, 4), 2, 0);
  const Expr planes = slice(shape_of(columns), 0, 1, 3);
  const Expr zeros = broadcast_to(like(columns, 0), join_ints({builder.index(padded.product()), planes}));
  const Expr sums = scatter_nd(zeros, reshape(places, Dims{-1, 1}), columns, Combine::Add);
  const Expr y = reshape(move_axis(sums, 0, 2), join_ints({planes, builder.ints(padded)}));
  const Expr begin = builder.ints(window.before);
  return slice(y, axes_from(y, 2), begin, begin + builder.ints(image), Dims::filled(spatial, 1));
}

constexpr auto kOps = std::to_array<OpDef>({
    {"Conv(X: T, W, B?) -> (Y: T) {group: int = 1, " WEIR_ONNX_WINDOW "}", lower_conv},
    {"ConvTranspose(X: T, W, B?) -> (Y: T) "
     "{group: int = 1, output_padding: list(int), output_shape: list(int), " WEIR_ONNX_WINDOW "}",
     lower_conv_transpose},
    {"CausalConvWithState(input: T, weight, bias?, past_state?) -> (output: T, present_state: T) "
     "{activation: string = 'none'}",
     lower_causal_conv},
    {"MaxPool(X: T) -> (Y: T, Indices?: int64) {ceil_mode: int = 0, storage_order: int = 0, " WEIR_ONNX_WINDOW
     "}",
     lower_max_pool},
    {"AveragePool(X: T) -> (Y: T) {ceil_mode: int = 0, count_include_pad: int = 0, " WEIR_ONNX_WINDOW "}",
     lower_average_pool},
    {"LpPool(X: T) -> (Y: T) {ceil_mode: int = 0, p: int = 2, " WEIR_ONNX_WINDOW "}", lower_lp_pool},
    {"GlobalAveragePool(X: T) -> (Y: T)", lower_global_pool<Reduction::Mean>},
    {"GlobalMaxPool(X: T) -> (Y: T)", lower_global_pool<Reduction::Max>},
    {"GlobalLpPool(X: T) -> (Y: T) {p: int = 2}", lower_global_lp_pool},
    {"MaxUnpool(X: T, I, output_shape?) -> (output: T) {kernel_shape: list(int), pads: list(int), strides: "
     "list(int)}",
     lower_max_unpool},
    {"Col2Im(input: T, image_shape, block_shape) -> (output: T) "
     "{dilations: list(int), pads: list(int), strides: list(int)}",
     lower_col2im},
});

}  // namespace

std::span<const OpDef> convolution_ops() { return kOps; }

}  // namespace weir::onnx
