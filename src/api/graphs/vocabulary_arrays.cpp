// The ops of `weir/ops.h`.

#include <algorithm>
#include <array>

#include "api/graphs/vocabulary.h"
#include "ops/layers.h"
#include "ops/linalg.h"
#include "ops/rearrangement.h"
#include "ops/spectral.h"
#include "ops/vocabulary.h"
#include "transform/lowering.h"

namespace weir {

int choice(const OpContext& op, std::string_view attribute, std::initializer_list<std::string_view> options) {
  const auto value = op.attr<std::string>(attribute);
  const auto* found = std::ranges::find(options, value);
  check(found != options.end(), "{} cannot be '{}'; the choices are {}", attribute, value, options);
  return static_cast<int>(found - options.begin());
}

namespace {

using namespace ops;

Expr truth(Expr x) { return cast(x, DType::Bool); }
Expr countable(Expr x) { return x.dtype() == DType::Bool ? cast(x, DType::Int64) : x; }
Expr as_float(Expr x) { return is_integer(countable(x).dtype()) ? cast(x, DType::Float64) : x; }
Expr as_complex(Expr x) { return is_complex(x.dtype()) ? x : ops::complex(x, full_like(x, 0)); }
/// One integer stands for a vector of one.
Expr as_vector(Expr sizes) { return join_ints(as_indices(sizes)); }

int64_t axis(const OpContext& op) { return op.attr<int64_t>("axis"); }
/// All axes, if none is given.
Dims axes(const OpContext& op) { return op.has("axis") ? op.attr<Dims>("axis") : Dims::iota(op[0].rank()); }
/// With no axis given, an op along one axis works on all elements in a row.
Expr line(const OpContext& op) { return op.has("axis") ? op[0] : reshape(op[0], Dims{-1}); }
int64_t line_axis(const OpContext& op) { return op.has("axis") ? axis(op) : 0; }
int64_t length(const OpContext& op) { return op.has("n") ? op.attr<int64_t>("n") : op[0].dim(-1); }

Expr filled(const OpContext& op, double value) {
  const auto dtype = op.attr<DType>("dtype");
  const Expr element =
      value == 0 ? op.builder().constant(Tensor::zeros(dtype, {})) : op.builder().scalar(value, dtype);
  return broadcast_to(element, as_vector(op[0]));
}

/// Zeros whether or not they are asked for, so that memory never shows what it held before.
Exprs create(OpContext& op) {
  choice(op, "order", {"C", "F", "c", "f"});
  return filled(op, 0);
}

Exprs range(OpContext& op) {
  const Expr step = op[2] ? op[2] : like(op[0], 1);
  return op[1] ? arange(op[0], op[1], step) : arange(like(op[0], 0), op[0], step);
}

Exprs squeeze_axes(OpContext& op) {
  if (op.has("axis")) return squeeze(op[0], axes(op));
  Dims ones;
  for (int axis = 0; axis < op[0].rank(); ++axis) {
    if (op[0].dim(axis) == 1) ones.push_back(axis);
  }
  return squeeze(op[0], ones);
}

Exprs permute(OpContext& op) {
  Dims order = op.has("axes") ? op.attr<Dims>("axes") : Dims::iota(op[0].rank());
  if (!op.has("axes")) std::ranges::reverse(order);
  for (int64_t& axis : order) axis = op[0].axis(axis);
  return transpose(op[0], order);
}

Exprs pad_widths(OpContext& op) {
  const Expr widths = broadcast_to(as_indices(op[1]), Dims{op[0].rank(), 2});
  const int mode = choice(op, "mode", {"constant", "reflect", "symmetric", "edge", "wrap"});
  return pad(op[0], take(widths, 1, 0), take(widths, 1, 1), static_cast<PadMode>(mode), op[2]);
}

Exprs scatter(OpContext& op) {
  const int combine =
      choice(op, "combine", {"replace", "add", "subtract", "multiply", "divide", "max", "min"});
  return scatter_nd(op[0], op[1], op[2], static_cast<Combine>(combine));
}

Exprs sorted(const OpContext& op) { return top_k(op[0], dim_of(op[0], axis(op)), axis(op), false); }

Expr reduced(const OpContext& op, Reduction reduction, Expr x) {
  return reduce(reduction, x, axes(op), op.attr<bool>("keepdims"));
}

Exprs variance(OpContext& op) {
  const Expr x = as_float(op[0]);
  return reduced(op, Reduction::Mean, square(ops::abs(x - mean(x, axes(op), true))));
}

Exprs decompose_singular(OpContext& op) {
  const Exprs parts = svd(op[0], op.attr<bool>("full_matrices"));
  return {parts[1], parts[0], adjoint(parts[2])};
}

constexpr auto kOps = std::to_array<OpDef>({
    // Element by element.
    {"add(a: T, b: T) -> (y: T)", binary<add>},
    {"subtract(a: T, b: T) -> (y: T)", binary<subtract>},
    {"multiply(a: T, b: T) -> (y: T)", binary<multiply>},
    {"floor_divide(a: T, b: T) -> (y: T)", binary<floor_divide>},
    {"remainder(a: T, b: T) -> (y: T)", binary<remainder>},
    {"fmod(a: T, b: T) -> (y: T)", binary<fmod>},
    {"power(a: T, b: T) -> (y: T)", binary<power>},
    {"maximum(a: T, b: T) -> (y: T)", binary<maximum>},
    {"minimum(a: T, b: T) -> (y: T)", binary<minimum>},
    {"arctan2(a: T, b: T) -> (y: T)", binary<arctan2>},
    {"bitwise_and(a: T, b: T) -> (y: T)", binary<bitwise_and>},
    {"bitwise_or(a: T, b: T) -> (y: T)", binary<bitwise_or>},
    {"bitwise_xor(a: T, b: T) -> (y: T)", binary<bitwise_xor>},
    {"left_shift(a: T, b: T) -> (y: T)", binary<left_shift>},
    {"right_shift(a: T, b: T) -> (y: T)", binary<right_shift>},
    {"polygamma(a: T, b: T) -> (y: T)", binary<polygamma>},
    {"zeta(a: T, b: T) -> (y: T)", binary<zeta>},
    {"igamma(a: T, b: T) -> (y: T)", binary<igamma>},
    {"igammac(a: T, b: T) -> (y: T)", binary<igammac>},
    {"divide(a: T, b: T) -> (y)", [](OpContext& op) -> Exprs { return as_float(op[0]) / as_float(op[1]); }},
    {"equal(a: T, b: T) -> (y: bool)", binary<equal>},
    {"not_equal(a: T, b: T) -> (y: bool)", binary<not_equal>},
    {"less(a: T, b: T) -> (y: bool)", binary<less>},
    {"less_equal(a: T, b: T) -> (y: bool)", binary<less_equal>},
    {"greater(a: T, b: T) -> (y: bool)", binary<greater>},
    {"greater_equal(a: T, b: T) -> (y: bool)", binary<greater_equal>},
    {"logical_and(a, b) -> (y: bool)", [](OpContext& op) -> Exprs { return bitwise_and(truth(op[0]), truth(op[1])); }},
    {"logical_or(a, b) -> (y: bool)", [](OpContext& op) -> Exprs { return bitwise_or(truth(op[0]), truth(op[1])); }},
    {"logical_xor(a, b) -> (y: bool)", [](OpContext& op) -> Exprs { return bitwise_xor(truth(op[0]), truth(op[1])); }},
    {"logical_not(x) -> (y: bool)", [](OpContext& op) -> Exprs { return invert(truth(op[0])); }},
    {"negative(x: T) -> (y: T)", unary<ops::negative>},
    {"abs(x: T) -> (y)", unary<ops::abs>},
    {"sign(x: T) -> (y: T)", unary<ops::sign>},
    {"square(x: T) -> (y: T)", unary<ops::square>},
    {"sqrt(x: T) -> (y: T)", unary<ops::sqrt>},
    {"rsqrt(x: T) -> (y: T)", unary<ops::rsqrt>},
    {"reciprocal(x: T) -> (y: T)", unary<ops::reciprocal>},
    {"exp(x: T) -> (y: T)", unary<ops::exp>},
    {"expm1(x: T) -> (y: T)", unary<ops::expm1>},
    {"log(x: T) -> (y: T)", unary<ops::log>},
    {"log1p(x: T) -> (y: T)", unary<ops::log1p>},
    {"floor(x: T) -> (y: T)", unary<ops::floor>},
    {"ceil(x: T) -> (y: T)", unary<ops::ceil>},
    {"trunc(x: T) -> (y: T)", unary<ops::trunc>},
    {"rint(x: T) -> (y: T)", unary<ops::rint>},
    {"sin(x: T) -> (y: T)", unary<ops::sin>},
    {"cos(x: T) -> (y: T)", unary<ops::cos>},
    {"tan(x: T) -> (y: T)", unary<ops::tan>},
    {"arcsin(x: T) -> (y: T)", unary<ops::arcsin>},
    {"arccos(x: T) -> (y: T)", unary<ops::arccos>},
    {"arctan(x: T) -> (y: T)", unary<ops::arctan>},
    {"sinh(x: T) -> (y: T)", unary<ops::sinh>},
    {"cosh(x: T) -> (y: T)", unary<ops::cosh>},
    {"tanh(x: T) -> (y: T)", unary<ops::tanh>},
    {"arcsinh(x: T) -> (y: T)", unary<ops::arcsinh>},
    {"arccosh(x: T) -> (y: T)", unary<ops::arccosh>},
    {"arctanh(x: T) -> (y: T)", unary<ops::arctanh>},
    {"invert(x: T) -> (y: T)", unary<ops::invert>},
    {"erf(x: T) -> (y: T)", unary<ops::erf>},
    {"erfc(x: T) -> (y: T)", unary<ops::erfc>},
    {"ndtri(x: T) -> (y: T)", unary<ops::ndtri>},
    {"lgamma(x: T) -> (y: T)", unary<ops::lgamma>},
    {"digamma(x: T) -> (y: T)", unary<ops::digamma>},
    {"conj(x: T) -> (y: T)", unary<ops::conj>},
    {"isnan(x) -> (y: bool)", unary<ops::isnan>},
    {"isinf(x) -> (y: bool)", unary<ops::isinf>},
    {"isfinite(x) -> (y: bool)", unary<ops::isfinite>},
    {"real(x) -> (y)", unary<ops::real>},
    {"imag(x) -> (y)", unary<ops::imag>},
    {"angle(x) -> (y)", unary<ops::angle>},
    {"complex(real: T, imaginary: T) -> (y)", binary<ops::complex>},
    {"betainc(a: T, b: T, x: T) -> (y: T)", [](OpContext& op) -> Exprs { return betainc(op[0], op[1], op[2]); }},
    {"clip(x: T, low?: T, high?: T) -> (y: T)", [](OpContext& op) -> Exprs { return clip(op[0], op[1], op[2]); }},
    {"where(condition: bool, a: T, b: T) -> (y: T)", [](OpContext& op) -> Exprs { return where(op[0], op[1], op[2]); }},
    {"astype(x) -> (y: dtype) {dtype: type}", [](OpContext& op) -> Exprs { return cast(op[0], op.attr<DType>("dtype")); }},
    {"bitcast(x) -> (y: dtype) {dtype: type}", [](OpContext& op) -> Exprs { return bitcast(op[0], op.attr<DType>("dtype")); }},
    {"identity(x: T) -> (y: T)", [](OpContext& op) -> Exprs { return op[0]; }, OpRole::Forwards},

    // New arrays.
    {"create(shape) -> (y: dtype) {dtype: type = float32, order: string = 'C', initialize: bool = false}", create},
    {"zeros(shape) -> (y: dtype) {dtype: type = float32}", [](OpContext& op) -> Exprs { return filled(op, 0); }},
    {"ones(shape) -> (y: dtype) {dtype: type = float32}", [](OpContext& op) -> Exprs { return filled(op, 1); }},
    {"full(shape, value: T) -> (y: T)", [](OpContext& op) -> Exprs { return broadcast_to(op[1], as_vector(op[0])); }},
    {"zeros_like(x: T) -> (y: T)", [](OpContext& op) -> Exprs { return full_like(op[0], 0); }},
    {"ones_like(x: T) -> (y: T)", [](OpContext& op) -> Exprs { return full_like(op[0], 1); }},
    {"arange(start: T, stop?: T, step?: T) -> (y: T)", range},
    {"eye(size) -> (y: dtype) {dtype: type = float32}", [](OpContext& op) -> Exprs { return cast(one_hot(arange(as_indices(op[0])), op[0], -1), op.attr<DType>("dtype")); }},
    {"one_hot(indices, depth) -> (y: dtype) {axis: int = -1, dtype: type = float32}", [](OpContext& op) -> Exprs { return cast(one_hot(op[0], op[1], axis(op)), op.attr<DType>("dtype")); }},

    // Shapes and movement.
    {"shape(x) -> (y: int64)", unary<shape_of>},
    {"size(x) -> (y: int64)", unary<size_of>},
    {"reshape(x: T, shape) -> (y: T)", [](OpContext& op) -> Exprs { return reshape(op[0], as_vector(op[1])); }},
    {"ravel(x: T) -> (y: T)", [](OpContext& op) -> Exprs { return reshape(op[0], Dims{-1}); }},
    {"ensure_shape(x: T) -> (y: T) {shape: shape}", [](OpContext& op) -> Exprs { return ensure_shape(op[0], op.attr<Shape>("shape")); }},
    {"expand_dims(x: T) -> (y: T) {axis: list(int)}", [](OpContext& op) -> Exprs { return expand_dims(op[0], op.attr<Dims>("axis")); }},
    {"squeeze(x: T) -> (y: T) {axis: list(int)}", squeeze_axes},
    {"transpose(x: T) -> (y: T) {axes: list(int)}", permute},
    {"moveaxis(x: T) -> (y: T) {source: int, destination: int}", [](OpContext& op) -> Exprs { return move_axis(op[0], op.attr<int64_t>("source"), op.attr<int64_t>("destination")); }},
    {"matrix_transpose(x: T) -> (y: T)", unary<matrix_transpose>},
    {"broadcast_to(x: T, shape) -> (y: T)", [](OpContext& op) -> Exprs { return broadcast_to(op[0], as_vector(op[1])); }},
    {"tile(x: T, repeats) -> (y: T)", [](OpContext& op) -> Exprs { return tile(op[0], as_vector(op[1])); }},
    {"flip(x: T) -> (y: T) {axis: list(int)}", [](OpContext& op) -> Exprs { return reverse(op[0], axes(op)); }},
    {"roll(x: T) -> (y: T) {shift: list(int), axis: list(int)}", [](OpContext& op) -> Exprs { return roll(op[0], op.attr<Dims>("shift"), op.attr<Dims>("axis")); }},
    {"concatenate(arrays...: T) -> (y: T) {axis: int = 0}", [](OpContext& op) -> Exprs { return concat(op.inputs(), axis(op)); }},
    {"stack(arrays...: T) -> (y: T) {axis: int = 0}", [](OpContext& op) -> Exprs { return stack(op.inputs(), axis(op)); }},
    {"split(x: T) -> (parts...: T) {sections: int, axis: int = 0}", [](OpContext& op) -> Exprs { return split_evenly(op[0], axis(op), op.attr<int64_t>("sections")); }},
    {"unstack(x: T) -> (parts...: T) {axis: int = 0}", [](OpContext& op) -> Exprs { return unstack(op[0], axis(op), op[0].dim(axis(op))); }},
    {"pad(x: T, widths, value?: T) -> (y: T) {mode: string = 'constant'}", pad_widths},
    {"frame(x: T) -> (y: T) {size: int, step: int = 1, axis: int = -1}", [](OpContext& op) -> Exprs { return sliding_windows(op[0], axis(op), op.attr<int64_t>("size"), op.attr<int64_t>("step")); }},

    // Positions.
    {"take(x: T, indices) -> (y: T) {axis: int = 0}", [](OpContext& op) -> Exprs { return gather(op[0], op[1], axis(op)); }},
    {"take_along_axis(x: T, indices) -> (y: T) {axis: int = -1}", [](OpContext& op) -> Exprs { return take_along_axis(op[0], op[1], axis(op)); }},
    {"put_along_axis(x: T, indices, values: T) -> (y: T) {axis: int = -1}", [](OpContext& op) -> Exprs { return put_along_axis(op[0], op[1], broadcast_to(op[2], shape_of(op[1])), axis(op)); }},
    {"gather_nd(x: T, indices) -> (y: T) {batch_dims: int = 0}", [](OpContext& op) -> Exprs { return gather_nd(op[0], op[1], op.attr<int>("batch_dims")); }},
    {"scatter_nd(x: T, indices, updates: T) -> (y: T) {combine: string = 'replace'}", scatter},
    {"top_k(x: T, k) -> (values: T, indices: int64) {axis: int = -1, largest: bool = true}", [](OpContext& op) -> Exprs { return top_k(op[0], op[1], axis(op), op.attr<bool>("largest")); }},
    {"sort(x: T) -> (y: T) {axis: int = -1}", [](OpContext& op) -> Exprs { return sorted(op)[0]; }},
    {"argsort(x) -> (y: int64) {axis: int = -1}", [](OpContext& op) -> Exprs { return sorted(op)[1]; }},
    {"searchsorted(sorted: T, values: T) -> (y: int64) {side: string = 'left'}", [](OpContext& op) -> Exprs { return search_sorted(op[0], op[1], choice(op, "side", {"left", "right"}) == 1); }},
    {"argwhere(x) -> (y: int64)", unary<argwhere>},
    {"unique(x: T) -> (y: T)", [](OpContext& op) -> Exprs { return unique(reshape(op[0], Dims{-1}), 0, true)[0]; }},

    // Reductions.
    {"sum(x) -> (y) {axis: list(int), keepdims: bool = false}", [](OpContext& op) -> Exprs { return reduced(op, Reduction::Sum, countable(op[0])); }},
    {"prod(x) -> (y) {axis: list(int), keepdims: bool = false}", [](OpContext& op) -> Exprs { return reduced(op, Reduction::Product, countable(op[0])); }},
    {"max(x: T) -> (y: T) {axis: list(int), keepdims: bool = false}", [](OpContext& op) -> Exprs { return reduced(op, Reduction::Max, op[0]); }},
    {"min(x: T) -> (y: T) {axis: list(int), keepdims: bool = false}", [](OpContext& op) -> Exprs { return reduced(op, Reduction::Min, op[0]); }},
    {"mean(x) -> (y) {axis: list(int), keepdims: bool = false}", [](OpContext& op) -> Exprs { return reduced(op, Reduction::Mean, as_float(op[0])); }},
    {"var(x) -> (y) {axis: list(int), keepdims: bool = false}", variance},
    {"any(x) -> (y: bool) {axis: list(int), keepdims: bool = false}", [](OpContext& op) -> Exprs { return reduced(op, Reduction::Max, truth(op[0])); }},
    {"all(x) -> (y: bool) {axis: list(int), keepdims: bool = false}", [](OpContext& op) -> Exprs { return reduced(op, Reduction::Min, truth(op[0])); }},
    {"logsumexp(x: T) -> (y: T) {axis: list(int), keepdims: bool = false}", [](OpContext& op) -> Exprs { return log_sum_exp(op[0], axes(op), op.attr<bool>("keepdims")); }},
    {"argmax(x) -> (y: int64) {axis: int}", [](OpContext& op) -> Exprs { return argmax(line(op), line_axis(op)); }},
    {"argmin(x) -> (y: int64) {axis: int}", [](OpContext& op) -> Exprs { return argmin(line(op), line_axis(op)); }},
    {"cumsum(x) -> (y) {axis: int}", [](OpContext& op) -> Exprs { return accumulate(Reduction::Sum, countable(line(op)), line_axis(op)); }},
    {"cumprod(x) -> (y) {axis: int}", [](OpContext& op) -> Exprs { return accumulate(Reduction::Product, countable(line(op)), line_axis(op)); }},

    // Linear algebra and Fourier transforms.
    {"matmul(a: T, b: T) -> (y: T)", binary<matmul>},
    {"einsum(operands...: T) -> (y: T) {equation: string}", [](OpContext& op) -> Exprs { return einsum(op.attr<std::string>("equation"), op.inputs()); }},
    {"cholesky(x: T) -> (y: T)", unary<cholesky>},
    {"det(x: T) -> (y: T)", unary<det>},
    {"inv(x: T) -> (y: T)", unary<inverse>},
    {"slogdet(x: T) -> (sign: T, logarithm: T)", [](OpContext& op) -> Exprs { return slogdet(op[0]); }},
    {"lu(x: T) -> (factors: T, rows: int64)", [](OpContext& op) -> Exprs { return lu(op[0]); }},
    {"qr(x: T) -> (q: T, r: T)", [](OpContext& op) -> Exprs { return qr(op[0], false); }},
    {"svd(x: T) -> (u: T, s, vh: T) {full_matrices: bool = true}", decompose_singular},
    {"eigh(x: T) -> (values, vectors: T)", [](OpContext& op) -> Exprs { return eigh(op[0]); }},
    {"solve(a: T, b: T) -> (x: T)", binary<solve>},
    {"solve_triangular(a: T, b: T) -> (x: T) {lower: bool = false}", [](OpContext& op) -> Exprs { return solve_triangular(op[0], op[1], op.attr<bool>("lower")); }},
    {"lstsq(a: T, b: T) -> (x: T)", binary<least_squares>},
    {"fft(x) -> (y) {n: int}", [](OpContext& op) -> Exprs { return fft(as_complex(op[0]), length(op)); }},
    {"ifft(x) -> (y) {n: int}", [](OpContext& op) -> Exprs { return ifft(as_complex(op[0]), length(op)); }},
    {"rfft(x) -> (y) {n: int}", [](OpContext& op) -> Exprs { return rfft(op[0], length(op)); }},
    {"irfft(x) -> (y) {n: int}", [](OpContext& op) -> Exprs { return irfft(op[0], op.has("n") ? length(op) : 2 * (length(op) - 1)); }},
});

}  // namespace

std::span<const OpDef> array_vocabulary() { return kOps; }

}  // namespace weir
