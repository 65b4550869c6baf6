// Convolutions and pools. TensorFlow's kernels get images that are padded already, with two or three spatial
// axes.

#include <algorithm>
#include <array>
#include <limits>

#include "formats/tensorflow/export/rules.h"
#include "ops/convolution.h"
#include "ops/vocabulary.h"

namespace weir::tensorflow {

namespace {

using namespace ops;
using Context = const ExportContext&;

bool is_all_ones(const Dims& values) { return std::ranges::count(values, 1) == values.size(); }

int64_t reach_of(const Window& window, const Dims& kernel, int index) {
  return (kernel[index] - 1) * window.dilations[index] + 1;
}

/// int64 vectors with an entry for each axis of an image.
struct Margins {
  Expr before;
  Expr after;
  /// What rounding up adds after that. It may be negative.
  Expr extra;
};

Margins margins_of(Expr x, const Window& window, const Dims& kernel,
                   PoolRounding rounding = PoolRounding::Floor) {
  Builder& builder = x.builder();
  Exprs before(x.rank(), builder.index(0));
  Exprs after = before;
  Exprs extra = before;
  for (int index = 0; index < kernel.size(); ++index) {
    const int axis = 1 + index;
    const Expr stride = builder.index(window.strides[index]);
    const Expr reach = builder.index(reach_of(window, kernel, index));
    const Expr size = dim_of(x, axis);
    if (window.padding != Padding::Explicit) {
      const Expr total = stride.is_all(1)
                             ? reach - 1.0
                             : relu(((size + stride - 1.0) / stride - 1.0) * stride + reach - size);
      before[axis] = window.padding == Padding::SameUpper ? total / 2.0 : total - total / 2.0;
      after[axis] = total - before[axis];
      continue;
    }
    before[axis] = builder.index(window.before[index]);
    after[axis] = builder.index(window.after[index]);
    if (rounding == PoolRounding::Floor) continue;
    const Expr spare = size + before[axis] + after[axis] - reach;
    Expr last_start = floor_divide(spare + stride - 1.0, stride) * stride;
    if (rounding == PoolRounding::CeilInside)
      last_start = where(less(last_start, size + before[axis]), last_start, last_start - stride);
    extra[axis] = last_start - spare;
  }
  return {join_ints(before), join_ints(after), join_ints(extra)};
}

/// An entry for each axis of the image that TensorFlow's kernel gets.
Dims for_all_axes(Dims spatial) {
  if (spatial.size() == 1) spatial.insert(0, 1);
  spatial.insert(0, 1);
  spatial.push_back(1);
  return spatial;
}

/// `inputs[image]` is the image, and gets a height of one if it has only one spatial axis.
Expr emit_windowed(Context op, std::string_view name, Exprs inputs, const Attributes& attributes, Dims result,
                   int image = 0) {
  const bool is_line = result.size() == 3;
  if (is_line) {
    inputs[image] = expand_dims(inputs[image], {1});
    result.insert(1, 1);
  }
  const Dims strides = for_all_axes(op.object<Window>("window").strides);
  const Expr y = op.emit_as({op.result().dtype, result}, name, inputs,
                            attributes.with("padding", "VALID").with("strides", strides));
  return is_line ? squeeze(y, {1}) : y;
}

/// With `gaps[i] - 1` zeros between neighbours along axis `first + i`.
Expr spread(Expr x, int first, const Dims& gaps) {
  for (int index = 0; index < gaps.size(); ++index) {
    if (gaps[index] == 1) continue;
    const int axis = first + index;
    Dims after = Dims::filled(x.rank() + 1, 0);
    after[axis + 1] = gaps[index] - 1;
    x = merge_axes(pad(expand_dims(x, {axis + 1}), Dims::filled(after.size(), 0), after), axis, axis + 2);
    x = slice(x, axis, 0, 1 - gaps[index]);
  }
  return x;
}

Expr with_height(Expr weights) { return weights.rank() == 3 ? expand_dims(weights, {0}) : weights; }

Expr transposed_conv(Context op, const Window& window, const Dims& kernel) {
  const auto groups = op.attr<int64_t>("groups");
  if (groups > 1 || kernel.size() > 2 || !is_all_ones(window.dilations)) {
    Window plain{.dilations = window.dilations};
    for (int index = 0; index < kernel.size(); ++index) {
      plain.before.push_back(reach_of(window, kernel, index) - 1 - window.before[index]);
      plain.after.push_back(reach_of(window, kernel, index) - 1 - window.after[index]);
    }
    return conv(spread(op[0], 1, window.strides), reverse(op[1], Dims::iota(kernel.size())), plain, groups);
  }
  Builder& builder = op.builder();
  Dims whole = op.result().shape.dims();
  Exprs sizes{dim_of(op[0], 0)};
  if (kernel.size() == 1) sizes.push_back(builder.index(1));
  for (int index = 0; index < kernel.size(); ++index) {
    if (whole[1 + index] != kUnknownDim) whole[1 + index] += window.before[index] + window.after[index];
    sizes.push_back((dim_of(op[0], 1 + index) - 1.0) * builder.index(window.strides[index]) +
                    builder.index(kernel[index]));
  }
  sizes.push_back(dim_of(op[1], -1));
  const Exprs inputs{cast(join_ints(sizes), DType::Int32), with_height(matrix_transpose(op[1])), op[0]};
  const Margins margins = margins_of(op[0], window, kernel);
  return pad(emit_windowed(op, "Conv2DBackpropInput", inputs, {}, whole, 2), -margins.before, -margins.after);
}

/// On a CPU, Conv3D has neither dilations nor groups.
Expr conv_3d(Context op, Expr x, const Window& window, int64_t groups) {
  const Exprs images = split_evenly(x, -1, groups);
  const Exprs filters = split_evenly(spread(op[1], 0, window.dilations), -1, groups);
  Dims dims = op.result().shape.dims();
  dims.back() = filters[0].dim(-1);
  Exprs parts;
  for (int64_t group = 0; group < groups; ++group)
    parts.push_back(emit_windowed(op, "Conv3D", {images[group], filters[group]}, {}, dims));
  return concat(parts, -1);
}

Exprs export_conv(Context op) {
  const auto& window = op.object<Window>("window");
  const auto groups = op.attr<int64_t>("groups");
  if (is_complex(op[0].dtype())) return {};
  if (is_integer(op[0].dtype())) {
    const Exprs wide{cast(op[0], DType::Float64), cast(op[1], DType::Float64)};
    return cast(cast(op.builder().apply(prim::kConv, wide, op.node().attributes), DType::Int64),
                op[0].dtype());
  }
  const Dims kernel = op[1].static_dims().sub(0, op[1].rank() - 2);
  if (op.attr<bool>("transposed")) return transposed_conv(op, window, kernel);
  const Margins margins = margins_of(op[0], window, kernel);
  const Expr x = pad(op[0], margins.before, margins.after);
  if (kernel.size() == 3) return conv_3d(op, x, window, groups);
  const Dims& result = op.result().shape.dims();
  const Dims strides = for_all_axes(window.strides);
  const Expr weights = with_height(op[1]);
  if (groups > 1 && weights.dim(2) == 1 && is_all_ones(window.dilations) && strides[1] == strides[2]) {
    const Expr by_channel = reshape(weights, {weights.dim(0), weights.dim(1), groups, -1});
    return emit_windowed(op, "DepthwiseConv2dNative", {x, by_channel}, {}, result);
  }
  return emit_windowed(op, "Conv2D", {x, weights}, {{"dilations", for_all_axes(window.dilations)}}, result);
}

/// A pool with no padding, as slices that are combined along one axis after another.
Expr fold_windows(Expr x, const Window& window, const Dims& kernel, Expr (*combine)(Expr, Expr)) {
  for (int index = 0; index < kernel.size(); ++index) {
    Expr folded;
    for (int64_t tap = 0; tap < kernel[index]; ++tap) {
      const int64_t later = (kernel[index] - 1 - tap) * window.dilations[index];
      const Expr part = slice(x, 1 + index, tap * window.dilations[index], later == 0 ? kPastEnd : -later,
                              window.strides[index]);
      folded = folded ? combine(folded, part) : part;
    }
    x = folded;
  }
  return x;
}

/// Null if TensorFlow has no kernel for it.
Expr emit_pool(Context op, const std::string& name, Expr x) {
  if (x.dtype() != DType::Float32 || !is_all_ones(op.object<Window>("window").dilations)) return {};
  return emit_windowed(op, x.rank() == 5 ? name + "3D" : name, x,
                       {{"ksize", for_all_axes(op.attr<Dims>("kernel"))}}, op.result().shape.dims());
}

Expr lowest_like(Expr x) {
  if (is_float(x.dtype())) return like(x, -std::numeric_limits<double>::infinity());
  const auto sign_bit = static_cast<double>(8 * element_size(x.dtype()) - 1);
  return is_signed_integer(x.dtype()) ? left_shift(like(x, 1), like(x, sign_bit)) : like(x, 0);
}

Exprs export_max_pool(Context op) {
  const auto& window = op.object<Window>("window");
  const Dims kernel = op.attr<Dims>("kernel");
  const Margins margins = margins_of(op[0], window, kernel, op.object<PoolRounding>("rounding"));
  const Expr x =
      pad(op[0], margins.before, margins.after + margins.extra, PadMode::Constant, lowest_like(op[0]));
  const Expr pooled = emit_pool(op, "MaxPool", x);
  return pooled ? pooled : fold_windows(x, window, kernel, maximum);
}

Exprs export_average_pool(Context op) {
  const auto& window = op.object<Window>("window");
  const Dims kernel = op.attr<Dims>("kernel");
  const Margins margins = margins_of(op[0], window, kernel, op.object<PoolRounding>("rounding"));
  const Expr x = pad(op[0], margins.before, margins.after + margins.extra);
  const auto taps = static_cast<double>(kernel.product());
  Expr means = emit_pool(op, "AvgPool", x);
  if (!means) means = fold_windows(x, window, kernel, add) / taps;
  if (x == op[0]) return means;

  // Ones where an element counts.
  Builder& builder = op.builder();
  const Expr one = builder.index(1);
  Expr counted = broadcast_to(like(x, 1), join_ints({one, slice(shape_of(op[0]), 0, 1, -1), one}));
  counted = pad(counted, margins.before, margins.after, PadMode::Constant,
                like(x, op.attr<bool>("counts_padding") ? 1 : 0));
  counted = pad(counted, builder.ints(Dims::filled(x.rank(), 0)), margins.extra);
  return means * (taps / fold_windows(counted, window, kernel, add));
}

constexpr auto kRules = std::to_array<ExportRule>({
    {"conv", export_conv},
    {"max_pool", export_max_pool},
    {"average_pool", export_average_pool},
});

}  // namespace

std::span<const ExportRule> window_rules() { return kRules; }

}  // namespace weir::tensorflow
