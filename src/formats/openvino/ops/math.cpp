#include <algorithm>
#include <array>
#include <cmath>

#include "formats/openvino/ops/arguments.h"
#include "formats/openvino/ops/families.h"
#include "ops/layers.h"
#include "ops/linalg.h"
#include "ops/spectral.h"
#include "ops/vocabulary.h"

namespace weir::openvino {
namespace {

template <Expr (*kFunction)(Expr, Expr)>
Exprs broadcasting(OpContext& op) {
  expect_numpy_broadcast(op);
  return kFunction(op[0], op[1]);
}

Expr squared_difference(Expr a, Expr b) { return ops::square(a - b); }

Exprs divide(OpContext& op) {
  expect_numpy_broadcast(op);
  const bool rounds_down = is_integer(op[0].dtype()) && op.attr<bool>("m_pythondiv");
  return rounds_down ? ops::floor_divide(op[0], op[1]) : op[0] / op[1];
}

Exprs select(OpContext& op) {
  expect_numpy_broadcast(op);
  return ops::where(op[0], op[1], op[2]);
}

/// Bounds of integers round inwards, and one beyond the type's range bounds nothing.
Exprs clamp(OpContext& op) {
  const Expr x = op[0];
  const auto low = op.attr<double>("min");
  const auto high = op.attr<double>("max");
  if (!is_integer(x.dtype())) return ops::clip(x, like(x, low), like(x, high));
  const bool is_signed = is_signed_integer(x.dtype());
  const double limit = std::ldexp(1.0, static_cast<int>(8 * element_size(x.dtype())) - (is_signed ? 1 : 0));
  return ops::clip(x, low > (is_signed ? -limit : 0) ? like(x, std::ceil(low)) : Expr{},
                   high < limit ? like(x, std::floor(high)) : Expr{});
}

Exprs round(OpContext& op) {
  const Expr x = op[0];
  const bool to_even = choose<bool>(op, "mode", {{"half_to_even", true}, {"half_away_from_zero", false}});
  if (!is_float(x.dtype())) return x;
  return to_even ? ops::rint(x) : ops::round_half_away(x);
}

Exprs is_inf(OpContext& op) {
  const Expr x = op[0];
  const Expr wanted = ops::where(ops::less(x, like(x, 0)),
                                 op.builder().constant(Tensor::scalar(op.attr<bool>("detect_negative"))),
                                 op.builder().constant(Tensor::scalar(op.attr<bool>("detect_positive"))));
  return ops::bitwise_and(ops::isinf(x), wanted);
}

/// A vector as long as the channels lies along them. Any other slope broadcasts as in NumPy.
Exprs prelu(OpContext& op) {
  const Expr x = op[0];
  const Expr slope = op[1];
  const bool is_per_channel =
      slope.rank() == 1 && x.rank() > 2 && slope.dim(0) != 1 && slope.dim(0) == x.dim(1);
  return ops::leaky_relu(x, is_per_channel ? ops::along_axis(slope, x, 1) : slope);
}

Exprs gelu(OpContext& op) {
  return ops::gelu(op[0], choose<bool>(op, "approximation_mode", {{"erf", false}, {"tanh", true}}));
}

Exprs fake_quantize(OpContext& op) {
  expect_numpy_broadcast(op);
  const Expr x = op[0];
  const Expr input_low = op[1];
  const Expr input_high = op[2];
  const Expr output_low = op[3];
  const Expr output_high = op[4];
  const double steps = op.attr<double>("levels") - 1;
  check(steps >= 1, "levels must be at least 2");
  const Expr level = ops::rint((x - input_low) * (steps / (input_high - input_low)));
  // In this order a step of one is exact, as it must be for a Convert to integers that follows.
  const Expr inside = level * ((output_high - output_low) / steps) + output_low;
  return ops::where(ops::less_equal(x, ops::minimum(input_low, input_high)), output_low,
                    ops::where(ops::greater(x, ops::maximum(input_low, input_high)), output_high, inside));
}

DType integer_type(bool is_signed, size_t bytes) {
  const auto types = is_signed ? std::array{DType::Int8, DType::Int16, DType::Int32, DType::Int64}
                               : std::array{DType::UInt8, DType::UInt16, DType::UInt32, DType::UInt64};
  return *std::ranges::find(types, bytes, element_size);
}

DType promoted_type(const OpContext& op) {
  const DType a = op[0].dtype();
  const DType b = op[1].dtype();
  if (a == b || b == DType::Bool) return a;
  if (a == DType::Bool) return b;
  if (is_float(a) != is_float(b)) return is_float(a) ? a : b;
  if (op.attr<bool>("pytorch_scalar_promotion") && (op[0].rank() == 0) != (op[1].rank() == 0)) {
    return op[0].rank() == 0 ? b : a;
  }
  if (is_half(a) && is_half(b)) return DType::Float32;
  if (is_signed_integer(a) == is_signed_integer(b)) return element_size(a) > element_size(b) ? a : b;
  const size_t signed_size = element_size(is_signed_integer(a) ? a : b);
  const size_t unsigned_size = element_size(is_signed_integer(a) ? b : a);
  if (unsigned_size == sizeof(uint64_t)) return op.attr<DType>("u64_integer_promotion_target");
  return integer_type(true, std::max(signed_size, 2 * unsigned_size));
}

Exprs convert_promote_types(OpContext& op) {
  const DType dtype = promoted_type(op);
  return {ops::cast(op[0], dtype), ops::cast(op[1], dtype)};
}

template <ops::Reduction kReduction>
Exprs reduce(OpContext& op) {
  return ops::reduce(kReduction, op[0], constant_dims(op[1]), op.attr<bool>("keep_dims"));
}

Exprs reduce_l1(OpContext& op) {
  return ops::sum(ops::abs(op[0]), constant_dims(op[1]), op.attr<bool>("keep_dims"));
}

Exprs reduce_l2(OpContext& op) {
  return ops::sqrt(ops::sum(ops::square(op[0]), constant_dims(op[1]), op.attr<bool>("keep_dims")));
}

Exprs cumulative_sum(OpContext& op) {
  return ops::accumulate(ops::Reduction::Sum, op[0], op[1] ? op[1].to_int() : 0, op.attr<bool>("exclusive"),
                         op.attr<bool>("reverse"));
}

Exprs matmul(OpContext& op) {
  const auto operand = [&op](int index, std::string_view flag) {
    return op.attr<bool>(flag) && op[index].rank() > 1 ? ops::matrix_transpose(op[index]) : op[index];
  };
  return ops::matmul(operand(0, "transpose_a"), operand(1, "transpose_b"));
}

Exprs inverse(OpContext& op) { return ops::inverse(op.attr<bool>("adjoint") ? ops::adjoint(op[0]) : op[0]); }

// IR has no complex type: a last axis of two holds the real and the imaginary part.

Expr from_pairs(Expr x) {
  check(x.dim(-1) == 2, "the last axis must hold a real and an imaginary part, found {}", x.shape());
  return ops::complex(ops::take(x, -1, 0), ops::take(x, -1, 1));
}

Expr to_pairs(Expr x) { return ops::stack({ops::real(x), ops::imag(x)}, -1); }

/// The transforms that a DFT op asks for, each along one axis of a tensor without the axis of pairs.
class Transforms {
 public:
  Transforms(const OpContext& op, Expr x) : axes_(constant_axes(op[1], x)) {
    lengths_ = op[2] ? constant_dims(op[2]) : Dims::filled(axes_.size(), -1);
    check(!axes_.empty() && lengths_.size() == axes_.size(), "expected a signal size for each of the axes {}",
          axes_);
  }

  int count() const { return axes_.size(); }
  int64_t axis(int index) const { return axes_[index]; }

  Expr apply(Expr (*transform)(Expr, int64_t), Expr x, int index, int64_t default_length) const {
    const int64_t length = lengths_[index] == -1 ? default_length : lengths_[index];
    return ops::move_axis(transform(ops::move_axis(x, axis(index), -1), length), -1, axis(index));
  }

  Expr apply_first(Expr (*transform)(Expr, int64_t), Expr x, int count) const {
    for (int index = 0; index < count; ++index) x = apply(transform, x, index, x.dim(axis(index)));
    return x;
  }

 private:
  Dims axes_;
  Dims lengths_;
};

template <Expr (*kTransform)(Expr, int64_t)>
Exprs complex_dft(OpContext& op) {
  const Expr x = from_pairs(op[0]);
  const Transforms transforms(op, x);
  return to_pairs(transforms.apply_first(kTransform, x, transforms.count()));
}

Exprs real_dft(OpContext& op) {
  const Transforms transforms(op, op[0]);
  const int last = transforms.count() - 1;
  const Expr half = transforms.apply(ops::rfft, op[0], last, op[0].dim(transforms.axis(last)));
  return to_pairs(transforms.apply_first(ops::fft, half, last));
}

Exprs inverse_real_dft(OpContext& op) {
  const Expr x = from_pairs(op[0]);
  const Transforms transforms(op, x);
  const int last = transforms.count() - 1;
  return transforms.apply(ops::irfft, transforms.apply_first(ops::ifft, x, last), last,
                          2 * (x.dim(transforms.axis(last)) - 1));
}

/// A window shorter than a frame is centred in it.
Exprs stft(OpContext& op) {
  const int64_t size = op[2].to_int();
  const int64_t margin = size - op[1].dim(0);
  check(margin >= 0, "the window {} is longer than a frame of {}", op[1].shape(), size);
  const Expr window = ops::pad(op[1], Dims{margin / 2}, Dims{margin - margin / 2});
  const Expr spectra = ops::rfft(ops::sliding_windows(op[0], -1, size, op[3].to_int()) * window, size);
  return to_pairs(op.attr<bool>("transpose_frames") ? ops::matrix_transpose(spectra) : spectra);
}

constexpr auto kOps = std::to_array<OpDef>({
    {"Abs(x) -> (y) {}", unary<ops::abs>},
    {"Acos(x) -> (y) {}", unary<ops::arccos>},
    {"Acosh(x) -> (y) {}", unary<ops::arccosh>},
    {"Asin(x) -> (y) {}", unary<ops::arcsin>},
    {"Asinh(x) -> (y) {}", unary<ops::arcsinh>},
    {"Atan(x) -> (y) {}", unary<ops::arctan>},
    {"Atanh(x) -> (y) {}", unary<ops::arctanh>},
    {"BitwiseNot(x) -> (y) {}", unary<ops::invert>},
    {"Ceiling(x) -> (y) {}", unary<ops::ceil>},
    {"Cos(x) -> (y) {}", unary<ops::cos>},
    {"Cosh(x) -> (y) {}", unary<ops::cosh>},
    {"Erf(x) -> (y) {}", unary<ops::erf>},
    {"Exp(x) -> (y) {}", unary<ops::exp>},
    {"Floor(x) -> (y) {}", unary<ops::floor>},
    {"HSwish(x) -> (y) {}", unary<ops::hard_swish>},
    {"IsFinite(x) -> (y) {}", unary<ops::isfinite>},
    {"IsNaN(x) -> (y) {}", unary<ops::isnan>},
    {"Log(x) -> (y) {}", unary<ops::log>},
    {"LogicalNot(x) -> (y) {}", unary<ops::invert>},
    {"Mish(x) -> (y) {}", unary<ops::mish>},
    {"Negative(x) -> (y) {}", unary<ops::negative>},
    {"ReLU(x) -> (y) {}", unary<ops::relu>},
    {"Sigmoid(x) -> (y) {}", unary<ops::sigmoid>},
    {"Sign(x) -> (y) {}", unary<ops::sign>},
    {"Sin(x) -> (y) {}", unary<ops::sin>},
    {"Sinh(x) -> (y) {}", unary<ops::sinh>},
    {"SoftPlus(x) -> (y) {}", unary<ops::softplus>},
    {"SoftSign(x) -> (y) {}", unary<ops::softsign>},
    {"Sqrt(x) -> (y) {}", unary<ops::sqrt>},
    {"Tan(x) -> (y) {}", unary<ops::tan>},
    {"Tanh(x) -> (y) {}", unary<ops::tanh>},

    {"Add(a, b) -> (y) {auto_broadcast: string = 'numpy'}", broadcasting<ops::add>},
    {"BitwiseAnd(a, b) -> (y) {auto_broadcast: string = 'numpy'}", broadcasting<ops::bitwise_and>},
    {"BitwiseLeftShift(a, b) -> (y) {auto_broadcast: string = 'numpy'}", broadcasting<ops::left_shift>},
    {"BitwiseOr(a, b) -> (y) {auto_broadcast: string = 'numpy'}", broadcasting<ops::bitwise_or>},
    {"BitwiseRightShift(a, b) -> (y) {auto_broadcast: string = 'numpy'}", broadcasting<ops::right_shift>},
    {"BitwiseXor(a, b) -> (y) {auto_broadcast: string = 'numpy'}", broadcasting<ops::bitwise_xor>},
    {"Equal(a, b) -> (y) {auto_broadcast: string = 'numpy'}", broadcasting<ops::equal>},
    {"FloorMod(a, b) -> (y) {auto_broadcast: string = 'numpy'}", broadcasting<ops::remainder>},
    {"Greater(a, b) -> (y) {auto_broadcast: string = 'numpy'}", broadcasting<ops::greater>},
    {"GreaterEqual(a, b) -> (y) {auto_broadcast: string = 'numpy'}", broadcasting<ops::greater_equal>},
    {"Less(a, b) -> (y) {auto_broadcast: string = 'numpy'}", broadcasting<ops::less>},
    {"LessEqual(a, b) -> (y) {auto_broadcast: string = 'numpy'}", broadcasting<ops::less_equal>},
    {"LogicalAnd(a, b) -> (y) {auto_broadcast: string = 'numpy'}", broadcasting<ops::bitwise_and>},
    {"LogicalOr(a, b) -> (y) {auto_broadcast: string = 'numpy'}", broadcasting<ops::bitwise_or>},
    {"LogicalXor(a, b) -> (y) {auto_broadcast: string = 'numpy'}", broadcasting<ops::bitwise_xor>},
    {"Maximum(a, b) -> (y) {auto_broadcast: string = 'numpy'}", broadcasting<ops::maximum>},
    {"Minimum(a, b) -> (y) {auto_broadcast: string = 'numpy'}", broadcasting<ops::minimum>},
    {"Mod(a, b) -> (y) {auto_broadcast: string = 'numpy'}", broadcasting<ops::fmod>},
    {"Multiply(a, b) -> (y) {auto_broadcast: string = 'numpy'}", broadcasting<ops::multiply>},
    {"NotEqual(a, b) -> (y) {auto_broadcast: string = 'numpy'}", broadcasting<ops::not_equal>},
    {"Power(a, b) -> (y) {auto_broadcast: string = 'numpy'}", broadcasting<ops::power>},
    {"Subtract(a, b) -> (y) {auto_broadcast: string = 'numpy'}", broadcasting<ops::subtract>},
    {"Xor(a, b) -> (y) {auto_broadcast: string = 'numpy'}", broadcasting<ops::bitwise_xor>},
    {"SquaredDifference(a, b) -> (y) {auto_broadcast: string = 'numpy'}", broadcasting<squared_difference>},
    {"Divide(a, b) -> (y) {auto_broadcast: string = 'numpy', m_pythondiv: bool = true}", divide},
    {"Select(condition, a, b) -> (y) {auto_broadcast: string = 'numpy'}", select},

    {"Clamp(x) -> (y) {min: float, max: float}", clamp},
    {"Elu(x) -> (y) {alpha: float}",
     [](OpContext& op) -> Exprs { return ops::elu(op[0], op.attr<double>("alpha")); }},
    {"Gelu(x) -> (y) {approximation_mode: string = 'erf'}", gelu},
    {"HardSigmoid(x, alpha, beta) -> (y) {}",
     [](OpContext& op) -> Exprs { return ops::hard_sigmoid(op[0], op[1].to_double(), op[2].to_double()); }},
    {"HSigmoid(x) -> (y) {}", [](OpContext& op) -> Exprs { return ops::hard_sigmoid(op[0], 1.0 / 6, 0.5); }},
    {"IsInf(x) -> (y) {detect_negative: bool = true, detect_positive: bool = true}", is_inf},
    {"PReLU(x, slope) -> (y) {}", prelu},
    {"Round(x) -> (y) {mode: string = 'half_to_even'}", round},
    {"Selu(x, alpha, lambda) -> (y) {}",
     [](OpContext& op) -> Exprs { return ops::elu(op[0], op[1].to_double()) * as_scalar(op[2]); }},
    {"Swish(x, beta?) -> (y) {}",
     [](OpContext& op) -> Exprs { return op[0] * ops::sigmoid(op[1] ? op[0] * as_scalar(op[1]) : op[0]); }},

    {"Convert(x) -> (y) {destination_type: type}",
     [](OpContext& op) -> Exprs { return ops::cast(op[0], op.attr<DType>("destination_type")); }},
    {"ConvertLike(x, like) -> (y) {}",
     [](OpContext& op) -> Exprs { return ops::cast(op[0], op[1].dtype()); }},
    {"ConvertPromoteTypes(a, b) -> (promoted_a, promoted_b) {promote_unsafe: bool = false, "
     "pytorch_scalar_promotion: bool = false, u64_integer_promotion_target: type = float32}",
     convert_promote_types},
    {"FakeQuantize(x, input_low, input_high, output_low, output_high) -> (y) "
     "{levels: int, auto_broadcast: string = 'numpy'}",
     fake_quantize},

    {"ReduceLogicalAnd(x, axes) -> (y) {keep_dims: bool = false}", reduce<ops::Reduction::Min>},
    {"ReduceLogicalOr(x, axes) -> (y) {keep_dims: bool = false}", reduce<ops::Reduction::Max>},
    {"ReduceMax(x, axes) -> (y) {keep_dims: bool = false}", reduce<ops::Reduction::Max>},
    {"ReduceMean(x, axes) -> (y) {keep_dims: bool = false}", reduce<ops::Reduction::Mean>},
    {"ReduceMin(x, axes) -> (y) {keep_dims: bool = false}", reduce<ops::Reduction::Min>},
    {"ReduceProd(x, axes) -> (y) {keep_dims: bool = false}", reduce<ops::Reduction::Product>},
    {"ReduceSum(x, axes) -> (y) {keep_dims: bool = false}", reduce<ops::Reduction::Sum>},
    {"ReduceL1(x, axes) -> (y) {keep_dims: bool = false}", reduce_l1},
    {"ReduceL2(x, axes) -> (y) {keep_dims: bool = false}", reduce_l2},
    {"CumSum(x, axis?) -> (y) {exclusive: bool = false, reverse: bool = false}", cumulative_sum},

    {"MatMul(a, b) -> (y) {transpose_a: bool = false, transpose_b: bool = false}", matmul},
    {"Einsum(operands...) -> (y) {equation: string}",
     [](OpContext& op) -> Exprs { return ops::einsum(op.attr<std::string>("equation"), op.inputs()); }},
    {"Inverse(x) -> (y) {adjoint: bool = false}", inverse},

    {"DFT(x, axes, signal_size?) -> (y) {}", complex_dft<ops::fft>},
    {"IDFT(x, axes, signal_size?) -> (y) {}", complex_dft<ops::ifft>},
    {"RDFT(x, axes, signal_size?) -> (y) {}", real_dft},
    {"IRDFT(x, axes, signal_size?) -> (y) {}", inverse_real_dft},
    {"STFT(signal, window, frame_size, frame_step) -> (y) {transpose_frames: bool = false}", stft},
});

}  // namespace

std::span<const OpDef> math_ops() { return kOps; }

}  // namespace weir::openvino
