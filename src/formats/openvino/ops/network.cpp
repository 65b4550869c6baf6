#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "formats/openvino/ops/arguments.h"
#include "formats/openvino/ops/families.h"
#include "ops/layers.h"
#include "ops/linalg.h"
#include "ops/vocabulary.h"

namespace weir::openvino {
namespace {

/// An entry for each spatial axis, or `fallback` for each if the attribute is missing or empty.
Dims spatial_attribute(const OpContext& op, std::string_view name, int spatial, int64_t fallback) {
  const Dims given = op.has(name) ? op.attr<Dims>(name) : Dims{};
  if (given.empty()) return Dims::filled(spatial, fallback);
  check(given.size() == spatial, "expected {} entries of {}, found {}", spatial, name, given);
  return given;
}

ops::Window window_of(const OpContext& op, int spatial) {
  check(spatial >= 1, "there is no spatial axis");
  using ops::Padding;
  ops::Window window{.strides = spatial_attribute(op, "strides", spatial, 1),
                     .dilations = spatial_attribute(op, "dilations", spatial, 1),
                     .before = Dims::filled(spatial, 0),
                     .after = Dims::filled(spatial, 0)};
  window.padding = choose<Padding>(op, "auto_pad",
                                   {{"explicit", Padding::Explicit},
                                    {"notset", Padding::Explicit},
                                    {"valid", Padding::Explicit},
                                    {"same_upper", Padding::SameUpper},
                                    {"same_lower", Padding::SameLower}});
  if (window.padding == Padding::Explicit && word(op, "auto_pad") != "valid") {
    window.before = spatial_attribute(op, "pads_begin", spatial, 0);
    window.after = spatial_attribute(op, "pads_end", spatial, 0);
  }
  return window;
}

/// Grouped weights have the groups as a first axis of their own.
struct Filters {
  Filters(Expr given, bool is_grouped)
      : groups(is_grouped ? given.dim(0) : 1), weights(is_grouped ? ops::merge_axes(given, 0, 2) : given) {}

  int64_t groups;
  Expr weights;
};

template <bool kIsGrouped>
Exprs convolution(OpContext& op) {
  const auto [groups, weights] = Filters(op[1], kIsGrouped);
  return ops::conv_channels_first(op[0], weights, {}, window_of(op, weights.rank() - 2), groups);
}

/// Automatic padding cuts the result to the sizes in the third input, and cuts nothing without them.
template <bool kIsGrouped>
Exprs convolution_backprop_data(OpContext& op) {
  const auto [groups, weights] = Filters(op[1], kIsGrouped);
  const int spatial = weights.rank() - 2;
  ops::Window window = window_of(op, spatial);
  const Dims extra = spatial_attribute(op, "output_padding", spatial, 0);
  const Dims sizes = op[2] ? constant_dims(op[2]) : Dims{};
  check(!op[2] || sizes.size() == spatial, "expected {} output sizes, found {}", spatial, sizes);
  for (int axis = 0; axis < spatial; ++axis) {
    if (!op[2]) {
      window.after[axis] = checked_add(window.after[axis], checked_multiply(extra[axis], -1));
      continue;
    }
    check(sizes[axis] >= 0, "the output sizes cannot be {}", sizes);
    const int64_t full = checked_add(checked_multiply(op[0].dim(2 + axis) - 1, window.strides[axis]),
                                     checked_multiply(weights.dim(2 + axis) - 1, window.dilations[axis]));
    const int64_t excess = checked_add(full, 1 - sizes[axis]);
    if (window.padding != ops::Padding::Explicit) {
      const int64_t cut = std::max<int64_t>(checked_add(excess, extra[axis]), 0);
      window.before[axis] = window.padding == ops::Padding::SameUpper ? cut - cut / 2 : cut / 2;
    }
    window.after[axis] = checked_add(excess, checked_multiply(window.before[axis], -1));
  }
  window.padding = ops::Padding::Explicit;
  return ops::conv_transpose_channels_first(op[0], weights, {}, window, groups);
}

struct Pool {
  explicit Pool(const OpContext& op)
      : x(ops::to_channels_last(op[0])),
        kernel(op.attr<Dims>("kernel")),
        window(window_of(op, kernel.size())) {
    if (window.padding != ops::Padding::Explicit) return;
    rounding = choose<ops::PoolRounding>(op, "rounding_type",
                                         {{"floor", ops::PoolRounding::Floor},
                                          {"ceil", ops::PoolRounding::Ceil},
                                          {"ceil_torch", ops::PoolRounding::CeilInside}});
  }

  /// Whether rounding up may add a window that holds no element at all.
  bool may_have_empty_window() const {
    for (int axis = 0; axis < kernel.size() && rounding == ops::PoolRounding::Ceil; ++axis) {
      if (kernel[axis] - window.after[axis] < window.strides[axis]) return true;
    }
    return false;
  }

  Expr x;
  Dims kernel;
  ops::Window window;
  ops::PoolRounding rounding = ops::PoolRounding::Floor;
};

/// The indices count through the axes from `axis` on.
Exprs max_pool(OpContext& op) {
  const Pool pool(op);
  Expr y = ops::to_channels_first(ops::max_pool(pool.x, pool.kernel, pool.window, pool.rounding));
  if (pool.may_have_empty_window() && y.dtype() == DType::Float32) {
    y = ops::maximum(y, like(y, std::numeric_limits<float>::lowest()));
  }
  if (op.version() < 8) return y;

  const Expr x = op[0];
  const auto elements_from = [x](int axis) {
    return ops::reduce(ops::Reduction::Product, ops::slice(ops::shape_of(x), 0, axis, ops::kPastEnd), {0});
  };
  Expr places =
      ops::to_channels_first(ops::max_pool_positions(pool.x, pool.kernel, pool.window, pool.rounding));
  const int first = x.axis(op.attr<int64_t>("axis"));
  for (int axis = first; axis < 2; ++axis) {
    places = places + ops::along_axis(ops::arange(ops::dim_of(x, axis)), x, axis) * elements_from(axis + 1);
  }
  if (first > 2) places = ops::remainder(places, elements_from(first));
  return {y, ops::cast(places, op.attr<DType>("index_element_type"))};
}

/// Where there is padding that counts, so does what rounding up adds beyond it: every window has the same
/// divisor.
Exprs average_pool(OpContext& op) {
  const Pool pool(op);
  const bool counts_padding = !op.attr<bool>(op.has("exclude_pad") ? "exclude_pad" : "exclude-pad");
  const Expr y = ops::average_pool(pool.x, pool.kernel, pool.window, counts_padding, pool.rounding);
  const Dims none = Dims::filled(pool.kernel.size(), 0);
  const bool is_padded = pool.window.before != none || pool.window.after != none;
  if (!counts_padding || !is_padded || pool.rounding == ops::PoolRounding::Floor) {
    return ops::to_channels_first(y);
  }
  ops::Window padded = pool.window;
  for (int axis = 0; axis < pool.kernel.size(); ++axis) padded.after[axis] += padded.strides[axis] - 1;
  const Expr shape = ops::shape_of(y);
  return ops::to_channels_first(ops::slice(ops::average_pool(pool.x, pool.kernel, padded, true),
                                           Dims::iota(y.rank()), ops::full_like(shape, 0), shape,
                                           Dims::filled(y.rank(), 1)));
}

/// Place `i` of `count` covers the elements from `floor(i * size / count)` to `ceil((i + 1) * size / count)`.
Exprs adaptive_average_pool(OpContext& op) {
  Expr x = op[0];
  const Dims counts = constant_dims(op[1]);
  check(counts.size() == x.rank() - 2, "expected a size for each spatial axis of {}, found {}", x.shape(),
        counts);
  for (int axis = 2; axis < x.rank(); ++axis) {
    check(counts[axis - 2] > 0, "the output sizes cannot be {}", counts);
    if (counts[axis - 2] == 1) {
      x = ops::mean(x, {axis}, true);
      continue;
    }
    const Expr count = op.builder().index(counts[axis - 2]);
    const Expr size = ops::dim_of(x, axis);
    const Expr elements = ops::expand_dims(ops::arange(size), {1});
    const Expr first = ops::arange(count) * size / count;
    const Expr last = ((ops::arange(count) + 1) * size - 1) / count;
    const Expr covers = ops::cast(
        ops::bitwise_and(ops::less_equal(first, elements), ops::less_equal(elements, last)), x.dtype());
    x = ops::move_axis(ops::matmul(ops::move_axis(x, axis, -1), covers / ops::sum(covers, {0})), -1, axis);
  }
  return x;
}

/// Before opset5 the data come after gamma and beta.
Exprs batch_norm(OpContext& op) {
  const auto [x, gamma, beta] = op.version() < 5 ? std::array{2, 0, 1} : std::array{0, 1, 2};
  return ops::batch_norm(op[x], op[gamma], op[beta], op[3], op[4], op.attr<double>("epsilon"), 1);
}

Exprs mean_variance_norm(OpContext& op) {
  const Expr x = op[0];
  const bool has_axes_input = op.version() >= 6;
  Dims axes = has_axes_input ? constant_dims(op[1]) : op.attr<Dims>("reduction_axes");
  if (!has_axes_input && axes.empty()) axes = ops::axes_from(x, op.attr<bool>("across_channels") ? 1 : 2);
  const auto epsilon = op.attr<double>("eps");
  if (!op.attr<bool>("normalize_variance")) return x - ops::mean(x, axes, true);
  if (choose<bool>(op, "eps_mode", {{"inside_sqrt", true}, {"outside_sqrt", false}})) {
    return ops::normalize(x, axes, epsilon);
  }
  const Expr centred = x - ops::mean(x, axes, true);
  return centred / (ops::sqrt(ops::mean(ops::square(centred), axes, true)) + epsilon);
}

Exprs group_norm(OpContext& op) {
  const Expr x = op[0];
  const Expr y = ops::group_norm(x, op.attr<int64_t>("num_groups"), op.attr<double>("epsilon"));
  return y * ops::along_axis(op[1], x, 1) + ops::along_axis(op[2], x, 1);
}

Exprs normalize_l2(OpContext& op) {
  const Expr x = op[0];
  const Dims axes = constant_dims(op[1]);
  if (axes.empty()) return ops::abs(ops::sign(x));
  const Expr total = ops::sum(ops::square(x), axes, true);
  const Expr epsilon = like(x, op.attr<double>("eps"));
  const bool adds = choose<bool>(op, "eps_mode", {{"add", true}, {"max", false}});
  return x / ops::sqrt(adds ? total + epsilon : ops::maximum(total, epsilon));
}

Exprs local_response_norm(OpContext& op) {
  const Dims axes = constant_dims(op[1]);
  const auto size = op.attr<int64_t>("size");
  const double alpha = op.attr<double>("alpha") / std::pow(static_cast<double>(size), axes.size());
  return ops::local_response_norm(op[0], axes, size / 2, size / 2, op.attr<double>("bias"), alpha,
                                  op.attr<double>("beta"));
}

Exprs global_response_norm(OpContext& op) {
  return op[0] / ops::sqrt(ops::sum(ops::square(op[0]), {1}, true) + op.attr<double>("bias"));
}

Exprs softmax(OpContext& op) {
  const auto axis = op.attr<int64_t>("axis");
  check(axis >= 0 || op.version() >= 8, "before opset8 the axis cannot be negative, but is {}", axis);
  return ops::softmax(op[0], axis);
}

/// A causal mask lets query `i` see the keys up to `i`, and replaces any other mask.
Exprs attention(OpContext& op) {
  const Expr query = op[0];
  const Expr key = op[1];
  const Expr scale = op[4] ? as_scalar(op[4]) : ops::rsqrt(ops::cast(ops::dim_of(query, -1), query.dtype()));
  Expr scores = ops::matmul(query * scale, ops::matrix_transpose(key));
  Expr mask = op[3];
  if (op.attr<bool>("causal")) {
    mask = ops::less_equal(ops::diagonal_numbers(ops::dim_of(query, -2), ops::dim_of(key, -2)),
                           op.builder().index(0));
  }
  if (mask && mask.dtype() == DType::Bool) {
    if (mask.rank() > 0) {
      scores = ops::where(mask, scores, like(scores, -std::numeric_limits<double>::infinity()));
    }
  } else if (mask) {
    scores = scores + mask;
  }
  return ops::matmul(ops::softmax(scores, -1), op[2]);
}

#define WEIR_WINDOW_ATTRIBUTES                                                             \
  "strides: list(int), dilations: list(int), pads_begin: list(int), pads_end: list(int), " \
  "auto_pad: string = 'explicit'"

// Older converters write `output_padding` on every convolution.
constexpr auto kOps = std::to_array<OpDef>({
    {"Convolution(x, weights) -> (y) {" WEIR_WINDOW_ATTRIBUTES ", output_padding: list(int)}",
     convolution<false>},
    {"GroupConvolution(x, weights) -> (y) {" WEIR_WINDOW_ATTRIBUTES ", output_padding: list(int)}",
     convolution<true>},
    {"ConvolutionBackpropData(x, weights, sizes?) -> (y) {" WEIR_WINDOW_ATTRIBUTES
     ", output_padding: list(int)}",
     convolution_backprop_data<false>},
    {"GroupConvolutionBackpropData(x, weights, sizes?) -> (y) {" WEIR_WINDOW_ATTRIBUTES
     ", output_padding: list(int)}",
     convolution_backprop_data<true>},
    {"MaxPool(x) -> (y, indices?) {" WEIR_WINDOW_ATTRIBUTES
     ", kernel: list(int), rounding_type: string = 'floor', "
     "index_element_type: type = int64, axis: int = 0}",
     max_pool},
    {"AvgPool(x) -> (y) {" WEIR_WINDOW_ATTRIBUTES ", kernel: list(int), rounding_type: string = 'floor', "
     "exclude-pad: bool = true, exclude_pad: bool}",
     average_pool},
    {"AdaptiveAvgPool(x, sizes) -> (y) {}", adaptive_average_pool},

    {"BatchNormInference(x, gamma, beta, mean, variance) -> (y) {epsilon: float}", batch_norm},
    {"MVN(x, axes?) -> (y) {eps: float, normalize_variance: bool = true, across_channels: bool = false, "
     "reduction_axes: list(int) = [], eps_mode: string = 'inside_sqrt'}",
     mean_variance_norm},
    {"GroupNormalization(x, scale, bias) -> (y) {num_groups: int, epsilon: float}", group_norm},
    {"NormalizeL2(x, axes) -> (y) {eps: float, eps_mode: string}", normalize_l2},
    {"LRN(x, axes) -> (y) {alpha: float, beta: float, bias: float, size: int}", local_response_norm},
    {"GRN(x) -> (y) {bias: float}", global_response_norm},
    {"SoftMax(x) -> (y) {axis: int = 1}", softmax},
    {"LogSoftmax(x) -> (y) {axis: int = 1}",
     [](OpContext& op) -> Exprs { return ops::log_softmax(op[0], op.attr<int64_t>("axis")); }},
    {"ScaledDotProductAttention(query, key, value, mask?, scale?) -> (y) {causal: bool = false}", attention},
});

#undef WEIR_WINDOW_ATTRIBUTES

}  // namespace

std::span<const OpDef> network_ops() { return kOps; }

}  // namespace weir::openvino
