#include <algorithm>
#include <array>
#include <cmath>

#include "formats/onnx/ops/arguments.h"

namespace weir::onnx {
namespace {

/// Shapes a scale or a zero point so that it broadcasts along `axis` of `x`. Null stays null.
Expr per_axis(Expr parameter, Expr x, int64_t axis) {
  if (!parameter) return parameter;
  return parameter.static_dims().product() == 1 ? as_scalar(parameter) : along_axis(parameter, x, axis);
}

/// The same by the attributes "axis" and "block_size".
Expr spread(const OpContext& op, Expr parameter) {
  const auto axis = op.attr<int64_t>("axis");
  const auto block = op.attr<int64_t>("block_size");
  if (!parameter || block == 0) return per_axis(parameter, op[0], axis);
  check(block > 0, "block_size cannot be {}", block);
  return gather(parameter, arange(dim_of(op[0], axis)) / op.builder().index(block), axis);
}

/// `x` less its zero point, as `dtype`.
Expr centred(Expr x, Expr zero_point, DType dtype) {
  return zero_point ? cast(x, dtype) - cast(zero_point, dtype) : cast(x, dtype);
}

/// Rounds, adds the zero point and saturates.
Expr to_levels(Expr x, Expr zero_point, DType dtype) {
  if (!is_integer(dtype) || element_size(dtype) > 2) unsupported("quantising to {}", dtype);
  const double levels = std::ldexp(1, 8 * static_cast<int>(element_size(dtype)));
  const double lowest = is_signed_integer(dtype) ? -levels / 2 : 0;
  Expr y = ops::rint(widened(x));
  if (zero_point) y = y + cast(zero_point, y.dtype());
  return cast(clip(y, like(y, lowest), like(y, lowest + levels - 1)), dtype);
}

Exprs lower_quantize(OpContext& op) {
  const DType dtype = type_attribute_or(op, "output_dtype", op[2] ? op[2].dtype() : DType::UInt8);
  const DType precision =
      type_attribute_or(op, "precision", is_float(op[1].dtype()) ? op[1].dtype() : DType::Float64);
  return to_levels(cast(op[0], precision) / cast(spread(op, op[1]), precision), spread(op, op[2]), dtype);
}

Exprs lower_dequantize(OpContext& op) {
  const Expr y = centred(op[0], spread(op, op[2]), DType::Float32) * cast(spread(op, op[1]), DType::Float32);
  return cast(y, type_attribute_or(op, "output_dtype", op[1].dtype()));
}

Exprs lower_dynamic_quantize(OpContext& op) {
  const Expr x = op[0];
  const Expr low = minimum(all_axes(Reduction::Min, x), like(x, 0));
  const Expr range = maximum(all_axes(Reduction::Max, x), like(x, 0)) - low;
  const Expr scale = where(equal(range, like(x, 0)), like(x, 1), range / 255);
  const Expr zero_point = to_levels(-low / scale, {}, DType::UInt8);
  return {to_levels(x / scale, zero_point, DType::UInt8), scale, zero_point};
}

/// A vector has an entry for each row of the left operand.
Expr per_row(Expr parameter) {
  const bool is_vector = parameter && parameter.rank() == 1;
  if (!is_vector) return parameter;
  return parameter.dim(0) == 1 ? as_scalar(parameter) : expand_dims(parameter, {1});
}

/// This many products of centred 8-bit integers add up exactly in float32, whose kernels are the fast ones.
constexpr int64_t kExactTerms = 256;
constexpr int64_t kMaxParts = 256;

/// The int32 sum of `part(begin, end)` over runs of `step` out of `count`.
Expr sum_of_parts(int64_t count, int64_t step, FunctionRef<Expr(int64_t, int64_t)> part) {
  Expr total = cast(ops::rint(part(0, step)), DType::Int32);
  for (int64_t begin = step; begin < count; begin += step) {
    total = total + cast(ops::rint(part(begin, begin + step)), DType::Int32);
  }
  return total;
}

Expr centred_bytes(Expr x, Expr zero_point) {
  check(x.dtype() == DType::Int8 || x.dtype() == DType::UInt8, "expected 8-bit integers, but got {}",
        x.type());
  return centred(x, zero_point, DType::Float32);
}

Expr integer_matmul(Expr a, Expr a_zero_point, Expr b, Expr b_zero_point) {
  a = centred_bytes(a, per_row(a_zero_point));
  b = centred_bytes(b, b_zero_point);
  const int depth_axis = b.axis(b.rank() > 1 ? -2 : 0);
  const int64_t depth = b.dims()[depth_axis];
  if (depth == kUnknownDim || depth > kExactTerms * kMaxParts) {
    return cast(matmul(cast(a, DType::Float64), cast(b, DType::Float64)), DType::Int32);
  }
  assert_that(equal(dim_of(a, -1), dim_of(b, depth_axis)), ErrorCode::InvalidArgument,
              "the operands differ in their inner dimension", {shape_of(a), shape_of(b)});
  return sum_of_parts(depth, kExactTerms, [&](int64_t begin, int64_t end) {
    return matmul(slice(a, -1, begin, end), slice(b, depth_axis, begin, end));
  });
}

Expr integer_conv(const OpContext& op, Expr x, Expr x_zero_point, Expr w, Expr w_zero_point) {
  x = centred_bytes(x, as_scalar(x_zero_point));
  w = centred_bytes(w, per_axis(w_zero_point, w, 0));
  const Window window = window_attributes(op, w.rank() - 2);
  const auto groups = op.attr<int64_t>("group");
  const int64_t channels = w.dim(1);
  const int64_t step = kExactTerms / std::max<int64_t>(w.static_dims().sub(2, w.rank()).product(), 1);
  if (channels >= step * kMaxParts) {
    const Expr y = conv_channels_first(cast(x, DType::Float64), cast(w, DType::Float64), {}, window, groups);
    return cast(y, DType::Int32);
  }
  const Expr grouped = split_axis(x, 1, groups, channels);
  return sum_of_parts(channels, step, [&](int64_t begin, int64_t end) {
    const Expr part = merge_axes(slice(grouped, 2, begin, end), 1, 3);
    return conv_channels_first(part, slice(w, 1, begin, end), {}, window, groups);
  });
}

/// From int32 sums to the levels of the result, whose scale and zero point are inputs 6 and 7.
Expr requantize(const OpContext& op, Expr sums, Expr first_scale, Expr second_scale) {
  const Expr factor = widened(first_scale) * widened(second_scale) / widened(per_row(op[6]));
  return to_levels(cast(sums, factor.dtype()) * factor, per_row(op[7]), op[7].dtype());
}

Exprs lower_quantized_matmul(OpContext& op) {
  return requantize(op, integer_matmul(op[0], op[2], op[3], op[5]), per_row(op[1]), op[4]);
}

Exprs lower_quantized_conv(OpContext& op) {
  Expr sums = integer_conv(op, op[0], op[2], op[3], op[5]);
  if (op[8]) sums = sums + along_axis(op[8], sums, 1);
  return requantize(op, sums, as_scalar(op[1]), per_axis(op[4], sums, 1));
}

constexpr auto kOps = std::to_array<OpDef>({
    {"QuantizeLinear(x, y_scale, y_zero_point?) -> (y) "
     "{axis: int = 1, block_size: int = 0, output_dtype: int = 0, precision: int = 0, saturate: int = 1}",
     lower_quantize},
    {"DequantizeLinear(x, x_scale, x_zero_point?) -> (y) {axis: int = 1, block_size: int = 0, output_dtype: "
     "int = 0}",
     lower_dequantize},
    {"DynamicQuantizeLinear(x: T) -> (y: uint8, y_scale: T, y_zero_point: uint8)", lower_dynamic_quantize},
    {"MatMulInteger(A, B, a_zero_point?, b_zero_point?) -> (Y: int32)",
     [](OpContext& op) -> Exprs { return integer_matmul(op[0], op[2], op[1], op[3]); }},
    {"ConvInteger(x, w, x_zero_point?, w_zero_point?) -> (y: int32) {group: int = 1, " WEIR_ONNX_WINDOW "}",
     [](OpContext& op) -> Exprs { return integer_conv(op, op[0], op[2], op[1], op[3]); }},
    {"QLinearMatMul(a, a_scale, a_zero_point, b, b_scale, b_zero_point, y_scale, y_zero_point: T) -> (y: T)",
     lower_quantized_matmul},
    {"QLinearConv(x, x_scale, x_zero_point, w, w_scale, w_zero_point, y_scale, y_zero_point: T, B?) -> (y: "
     "T) "
     "{group: int = 1, " WEIR_ONNX_WINDOW "}",
     lower_quantized_conv},
});

}  // namespace

std::span<const OpDef> quantization_ops() { return kOps; }

}  // namespace weir::onnx
