// Element-wise arithmetic, comparison, logic and conversion.

#include <algorithm>
#include <array>

#include "formats/tensorflow/ops/families.h"
#include "formats/tensorflow/ops/operands.h"
#include "ops/gradients/backward.h"
#include "ops/layers.h"
#include "ops/strings.h"

namespace weir::tensorflow {
namespace {

using namespace ops;

int bit_width(DType dtype) { return 8 * static_cast<int>(element_size(dtype)); }

/// The signed integer type whose values are the bit patterns of a floating-point type.
DType bits_type(DType dtype) {
  return is_half(dtype) ? DType::Int16 : dtype == DType::Float32 ? DType::Int32 : DType::Int64;
}

Expr add_or_join(Expr x, Expr y) { return x.dtype() == DType::String ? string_join({x, y}, "") : x + y; }

Exprs add_all(OpContext& op) {
  Expr total = widened(op[0]);
  for (const Expr term : op.inputs().sub(1)) total = add_gradients(total, widened(term));
  return total.dtype() == DType::List ? total : cast(total, op[0].dtype());
}

Expr truncating_divide(Expr x, Expr y) { return is_float(x.dtype()) ? trunc(x / y) : x / y; }

Expr squared_difference(Expr x, Expr y) {
  const Expr difference = x - y;
  return is_complex(x.dtype()) ? conj(difference) * difference : square(difference);
}

/// `value`, except that it is zero wherever `factor` is.
Expr zero_where_zero(Expr factor, Expr value) {
  return where(equal(factor, like(factor, 0)), like(value, 0), value);
}

Expr divide_no_nan(Expr x, Expr y) { return zero_where_zero(y, x / y); }
Expr multiply_no_nan(Expr x, Expr y) { return zero_where_zero(y, x * y); }
Expr x_over_y(Expr x, Expr y) { return zero_where_zero(x, x / y); }
Expr x_log_y(Expr x, Expr y) { return zero_where_zero(x, x * log(y)); }
Expr x_log1p_y(Expr x, Expr y) { return zero_where_zero(x, x * log1p(y)); }

/// The two parts of a complex number are clipped apart.
Expr clip_parts(Expr x, Expr low, Expr high) {
  if (!is_complex(x.dtype())) return maximum(minimum(x, high), low);
  return complex(clip_parts(real(x), real(low), real(high)), clip_parts(imag(x), imag(low), imag(high)));
}

/// Steps the bit pattern, which orders the magnitudes of floating-point numbers.
Expr next_after(Expr from, Expr towards) {
  const DType dtype = from.dtype();
  check(is_float(dtype), "expected floating-point numbers, but got {}", from.type());
  const Expr bits = bitcast(from, bits_type(dtype));
  const Expr zero = like(from, 0);
  const Expr grows = equal(greater(towards, from), greater(from, zero));
  const Expr neighbour = bitcast(where(grows, bits + 1, bits - 1), dtype);
  const Expr tiniest = bitwise_or(bitcast(sign(towards) * zero, bits.dtype()), like(bits, 1));
  const Expr moved = where(equal(from, zero), bitcast(tiniest, dtype), neighbour);
  return where(bitwise_or(isnan(from), isnan(towards)), from + towards,
               where(equal(from, towards), towards, moved));
}

/// TensorFlow clamps the count to the width of the type.
template <Expr (*kShift)(Expr, Expr)>
Exprs clamped_shift(OpContext& op) {
  return kShift(op[0], clip(op[1], like(op[1], 0), like(op[1], bit_width(op[1].dtype()) - 1)));
}

Expr count_set_bits(Expr x) {
  const Expr places = cast(arange(x.builder().index(bit_width(x.dtype()))), x.dtype());
  return cast(sum(bitwise_and(right_shift(expand_dims(x, {-1}), places), like(x, 1)), {-1}), DType::UInt8);
}

bool can_broadcast(const Dims& a, const Dims& b) {
  for (int back = 1; back <= std::min(a.size(), b.size()); ++back) {
    const int64_t left = a[a.size() - back];
    const int64_t right = b[b.size() - back];
    if (left != right && left != 1 && right != 1) return false;
  }
  return true;
}

template <bool kEqual>
Exprs compare_for_equality(OpContext& op) {
  if (!op.attr<bool>("incompatible_shape_error") && op[0].rank() > 0 && op[1].rank() > 0 &&
      !can_broadcast(op[0].static_dims(), op[1].static_dims())) {
    return op.builder().scalar(kEqual ? 0 : 1, DType::Bool);
  }
  return kEqual ? equal(op[0], op[1]) : not_equal(op[0], op[1]);
}

Exprs approximately_equal(OpContext& op) {
  const Expr distance = abs(op[0] - op[1]);
  return less_equal(distance, like(distance, op.attr<double>("tolerance")));
}

/// A vector of conditions chooses whole rows.
Exprs select_rows(OpContext& op) {
  const bool by_row = op[0].rank() == 1 && op[1].rank() > 1;
  return where(by_row ? along_axis(op[0], op[1], 0) : op[0], op[1], op[2]);
}

int mantissa_bits(DType dtype) {
  if (is_half(dtype)) return dtype == DType::Float16 ? 10 : 7;
  return dtype == DType::Float32 || dtype == DType::Complex64 ? 23 : 52;
}

/// Clears the bits that `target` has no room for, so that converting to it rounds towards zero.
Expr truncate_mantissa(Expr x, DType target) {
  if (is_complex(x.dtype()))
    return complex(truncate_mantissa(real(x), target), truncate_mantissa(imag(x), target));
  const int surplus = mantissa_bits(x.dtype()) - mantissa_bits(target);
  // TensorFlow truncates to bfloat16 from f32 alone.
  if (surplus <= 0 || is_half(x.dtype()) || (target == DType::BFloat16 && x.dtype() != DType::Float32))
    return x;
  const Expr bits = bitcast(x, bits_type(x.dtype()));
  const Expr count = like(bits, surplus);
  return where(isnan(x), x, bitcast(left_shift(right_shift(bits, count), count), x.dtype()));
}

Exprs convert(OpContext& op) {
  const auto target = op.attr<DType>("DstT");
  if (target == DType::Bool && is_complex(op[0].dtype())) return cast(real(op[0]), target);
  const auto is_inexact = [](DType dtype) { return is_float(dtype) || is_complex(dtype); };
  const bool truncates = op.attr<bool>("Truncate") && is_inexact(op[0].dtype()) && is_inexact(target);
  return cast(truncates ? truncate_mantissa(op[0], target) : op[0], target);
}

constexpr auto kOps = std::to_array<OpDef>({
    {"Add(x: T, y: T) -> (z: T) {T: type}", binary<add_or_join>},
    {"AddV2(x: T, y: T) -> (z: T) {T: type}", binary<add>},
    {"AddN(inputs: N*T) -> (sum: T) {N: int, T: type}", add_all},
    {"AccumulateNV2(inputs: N*T) -> (sum: T) {N: int, T: type, shape: shape}", add_all},
    {"Sub(x: T, y: T) -> (z: T) {T: type}", binary<subtract>},
    {"Mul(x: T, y: T) -> (z: T) {T: type}", binary<multiply>},
    {"MulNoNan(x: T, y: T) -> (z: T) {T: type}", binary<multiply_no_nan>},
    {"Div(x: T, y: T) -> (z: T) {T: type}", binary<divide>},
    {"RealDiv(x: T, y: T) -> (z: T) {T: type}", binary<divide>},
    {"DivNoNan(x: T, y: T) -> (z: T) {T: type}", binary<divide_no_nan>},
    {"FloorDiv(x: T, y: T) -> (z: T) {T: type}", binary<floor_divide>},
    {"TruncateDiv(x: T, y: T) -> (z: T) {T: type}", binary<truncating_divide>},
    {"FloorMod(x: T, y: T) -> (z: T) {T: type}", binary<remainder>},
    {"Mod(x: T, y: T) -> (z: T) {T: type}", binary<fmod>},
    {"TruncateMod(x: T, y: T) -> (z: T) {T: type}", binary<fmod>},
    {"Pow(x: T, y: T) -> (z: T) {T: type}", binary<power>},
    {"Maximum(x: T, y: T) -> (z: T) {T: type}", binary<maximum>},
    {"Minimum(x: T, y: T) -> (z: T) {T: type}", binary<minimum>},
    {"SquaredDifference(x: T, y: T) -> (z: T) {T: type}", binary<squared_difference>},
    {"Xdivy(x: T, y: T) -> (z: T) {T: type}", binary<x_over_y>},
    {"Xlogy(x: T, y: T) -> (z: T) {T: type}", binary<x_log_y>},
    {"Xlog1py(x: T, y: T) -> (z: T) {T: type}", binary<x_log1p_y>},
    {"NextAfter(x1: T, x2: T) -> (output: T) {T: type = float32}", binary<next_after>},
    {"ClipByValue(t: T, clip_value_min: T, clip_value_max: T) -> (output: T) {T: type}",
     [](OpContext& op) -> Exprs { return clip_parts(op[0], op[1], op[2]); }},

    {"Equal(x: T, y: T) -> (z: bool) {T: type, incompatible_shape_error: bool = true}",
     compare_for_equality<true>},
    {"NotEqual(x: T, y: T) -> (z: bool) {T: type, incompatible_shape_error: bool = true}",
     compare_for_equality<false>},
    {"ApproximateEqual(x: T, y: T) -> (z: bool) {T: type, tolerance: float = 0.00001}", approximately_equal},
    {"Less(x: T, y: T) -> (z: bool) {T: type}", binary<less>},
    {"LessEqual(x: T, y: T) -> (z: bool) {T: type}", binary<less_equal>},
    {"Greater(x: T, y: T) -> (z: bool) {T: type}", binary<greater>},
    {"GreaterEqual(x: T, y: T) -> (z: bool) {T: type}", binary<greater_equal>},

    {"LogicalAnd(x: bool, y: bool) -> (z: bool)", binary<bitwise_and>},
    {"LogicalOr(x: bool, y: bool) -> (z: bool)", binary<bitwise_or>},
    {"LogicalNot(x: bool) -> (y: bool)", unary<invert>},
    {"BitwiseAnd(x: T, y: T) -> (z: T) {T: type}", binary<bitwise_and>},
    {"BitwiseOr(x: T, y: T) -> (z: T) {T: type}", binary<bitwise_or>},
    {"BitwiseXor(x: T, y: T) -> (z: T) {T: type}", binary<bitwise_xor>},
    {"Invert(x: T) -> (y: T) {T: type}", unary<invert>},
    {"LeftShift(x: T, y: T) -> (z: T) {T: type}", clamped_shift<left_shift>},
    {"RightShift(x: T, y: T) -> (z: T) {T: type}", clamped_shift<right_shift>},
    {"PopulationCount(x: T) -> (y: uint8) {T: type}", unary<count_set_bits>},
    {"Select(condition: bool, t: T, e: T) -> (output: T) {T: type}", select_rows},
    {"SelectV2(condition: bool, t: T, e: T) -> (output: T) {T: type}",
     [](OpContext& op) -> Exprs { return where(op[0], op[1], op[2]); }},

    {"Cast(x: SrcT) -> (y: DstT) {SrcT: type, DstT: type, Truncate: bool = false}", convert},
    {"Bitcast(input: T) -> (output: type) {T: type, type: type}",
     [](OpContext& op) -> Exprs { return bitcast(op[0], op.attr<DType>("type")); }},
    {"Complex(real: T, imag: T) -> (out: Tout) {T: type = float32, Tout: type = complex64}", binary<complex>},
    {"ComplexAbs(x: T) -> (y: Tout) {T: type = complex64, Tout: type = float32}", unary<abs>},
    {"Real(input: T) -> (output: Tout) {T: type = complex64, Tout: type = float32}", unary<real>},
    {"Imag(input: T) -> (output: Tout) {T: type = complex64, Tout: type = float32}", unary<imag>},
    {"Angle(input: T) -> (output: Tout) {T: type = complex64, Tout: type = float32}", unary<angle>},
    {"Conj(input: T) -> (output: T) {T: type = complex64}", unary<conj>},
});

}  // namespace

std::span<const OpDef> arithmetic_ops() { return kOps; }

}  // namespace weir::tensorflow
