#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "weir/value.h"

/// The ops on arrays, as in NumPy, except that operands must have one element type. Each runs at once on
/// tensors, and adds a node on symbolic values. `docs/graphs.md` lists where they differ from NumPy's.
namespace weir::graphs {

// Element by element.
inline Value add(const Value& a, const Value& b) { return apply("add", {a, b}); }
inline Value subtract(const Value& a, const Value& b) { return apply("subtract", {a, b}); }
inline Value multiply(const Value& a, const Value& b) { return apply("multiply", {a, b}); }
inline Value floor_divide(const Value& a, const Value& b) { return apply("floor_divide", {a, b}); }
inline Value remainder(const Value& a, const Value& b) { return apply("remainder", {a, b}); }
inline Value fmod(const Value& a, const Value& b) { return apply("fmod", {a, b}); }
inline Value power(const Value& a, const Value& b) { return apply("power", {a, b}); }
inline Value maximum(const Value& a, const Value& b) { return apply("maximum", {a, b}); }
inline Value minimum(const Value& a, const Value& b) { return apply("minimum", {a, b}); }
inline Value arctan2(const Value& a, const Value& b) { return apply("arctan2", {a, b}); }
inline Value bitwise_and(const Value& a, const Value& b) { return apply("bitwise_and", {a, b}); }
inline Value bitwise_or(const Value& a, const Value& b) { return apply("bitwise_or", {a, b}); }
inline Value bitwise_xor(const Value& a, const Value& b) { return apply("bitwise_xor", {a, b}); }
inline Value left_shift(const Value& a, const Value& b) { return apply("left_shift", {a, b}); }
inline Value right_shift(const Value& a, const Value& b) { return apply("right_shift", {a, b}); }
inline Value polygamma(const Value& a, const Value& b) { return apply("polygamma", {a, b}); }
inline Value zeta(const Value& a, const Value& b) { return apply("zeta", {a, b}); }
inline Value igamma(const Value& a, const Value& b) { return apply("igamma", {a, b}); }
inline Value igammac(const Value& a, const Value& b) { return apply("igammac", {a, b}); }
inline Value divide(const Value& a, const Value& b) { return apply("divide", {a, b}); }
inline Value equal(const Value& a, const Value& b) { return apply("equal", {a, b}); }
inline Value not_equal(const Value& a, const Value& b) { return apply("not_equal", {a, b}); }
inline Value less(const Value& a, const Value& b) { return apply("less", {a, b}); }
inline Value less_equal(const Value& a, const Value& b) { return apply("less_equal", {a, b}); }
inline Value greater(const Value& a, const Value& b) { return apply("greater", {a, b}); }
inline Value greater_equal(const Value& a, const Value& b) { return apply("greater_equal", {a, b}); }
inline Value logical_and(const Value& a, const Value& b) { return apply("logical_and", {a, b}); }
inline Value logical_or(const Value& a, const Value& b) { return apply("logical_or", {a, b}); }
inline Value logical_xor(const Value& a, const Value& b) { return apply("logical_xor", {a, b}); }
inline Value logical_not(const Value& x) { return apply("logical_not", {x}); }
inline Value negative(const Value& x) { return apply("negative", {x}); }
inline Value abs(const Value& x) { return apply("abs", {x}); }
inline Value sign(const Value& x) { return apply("sign", {x}); }
inline Value square(const Value& x) { return apply("square", {x}); }
inline Value sqrt(const Value& x) { return apply("sqrt", {x}); }
inline Value rsqrt(const Value& x) { return apply("rsqrt", {x}); }
inline Value reciprocal(const Value& x) { return apply("reciprocal", {x}); }
inline Value exp(const Value& x) { return apply("exp", {x}); }
inline Value expm1(const Value& x) { return apply("expm1", {x}); }
inline Value log(const Value& x) { return apply("log", {x}); }
inline Value log1p(const Value& x) { return apply("log1p", {x}); }
inline Value floor(const Value& x) { return apply("floor", {x}); }
inline Value ceil(const Value& x) { return apply("ceil", {x}); }
inline Value trunc(const Value& x) { return apply("trunc", {x}); }
inline Value rint(const Value& x) { return apply("rint", {x}); }
inline Value sin(const Value& x) { return apply("sin", {x}); }
inline Value cos(const Value& x) { return apply("cos", {x}); }
inline Value tan(const Value& x) { return apply("tan", {x}); }
inline Value arcsin(const Value& x) { return apply("arcsin", {x}); }
inline Value arccos(const Value& x) { return apply("arccos", {x}); }
inline Value arctan(const Value& x) { return apply("arctan", {x}); }
inline Value sinh(const Value& x) { return apply("sinh", {x}); }
inline Value cosh(const Value& x) { return apply("cosh", {x}); }
inline Value tanh(const Value& x) { return apply("tanh", {x}); }
inline Value arcsinh(const Value& x) { return apply("arcsinh", {x}); }
inline Value arccosh(const Value& x) { return apply("arccosh", {x}); }
inline Value arctanh(const Value& x) { return apply("arctanh", {x}); }
inline Value invert(const Value& x) { return apply("invert", {x}); }
inline Value erf(const Value& x) { return apply("erf", {x}); }
inline Value erfc(const Value& x) { return apply("erfc", {x}); }
inline Value ndtri(const Value& x) { return apply("ndtri", {x}); }
inline Value lgamma(const Value& x) { return apply("lgamma", {x}); }
inline Value digamma(const Value& x) { return apply("digamma", {x}); }
inline Value conj(const Value& x) { return apply("conj", {x}); }
inline Value isnan(const Value& x) { return apply("isnan", {x}); }
inline Value isinf(const Value& x) { return apply("isinf", {x}); }
inline Value isfinite(const Value& x) { return apply("isfinite", {x}); }
inline Value real(const Value& x) { return apply("real", {x}); }
inline Value imag(const Value& x) { return apply("imag", {x}); }
inline Value angle(const Value& x) { return apply("angle", {x}); }
inline Value complex(const Value& real, const Value& imaginary) {
  return apply("complex", {real, imaginary});
}
inline Value betainc(const Value& a, const Value& b, const Value& x) { return apply("betainc", {a, b, x}); }
inline Value clip(const Value& x, const Value& low = {}, const Value& high = {}) {
  return apply("clip", {x, low, high});
}
inline Value where(const Value& condition, const Value& a, const Value& b) {
  return apply("where", {condition, a, b});
}
inline Value astype(const Value& x, DType dtype) { return apply("astype", {x}, {{"dtype", dtype}}); }
inline Value bitcast(const Value& x, DType dtype) { return apply("bitcast", {x}, {{"dtype", dtype}}); }
inline Value identity(const Value& x) { return apply("identity", {x}); }

// New arrays.
inline Value create(const Value& shape, DType dtype = DType::Float32, const std::string& order = "C",
                    bool initialize = false) {
  return apply("create", {shape}, {{"dtype", dtype}, {"order", order}, {"initialize", initialize}});
}
inline Value zeros(const Value& shape, DType dtype = DType::Float32) {
  return apply("zeros", {shape}, {{"dtype", dtype}});
}
inline Value ones(const Value& shape, DType dtype = DType::Float32) {
  return apply("ones", {shape}, {{"dtype", dtype}});
}
inline Value full(const Value& shape, const Value& value) { return apply("full", {shape, value}); }
inline Value zeros_like(const Value& x) { return apply("zeros_like", {x}); }
inline Value ones_like(const Value& x) { return apply("ones_like", {x}); }
inline Value arange(const Value& start, const Value& stop = {}, const Value& step = {}) {
  return apply("arange", {start, stop, step});
}
inline Value eye(const Value& size, DType dtype = DType::Float32) {
  return apply("eye", {size}, {{"dtype", dtype}});
}
inline Value one_hot(const Value& indices, const Value& depth, int64_t axis = -1,
                     DType dtype = DType::Float32) {
  return apply("one_hot", {indices, depth}, {{"axis", axis}, {"dtype", dtype}});
}

// Shapes and movement.
inline Value shape(const Value& x) { return apply("shape", {x}); }
inline Value size(const Value& x) { return apply("size", {x}); }
inline Value reshape(const Value& x, const Value& shape) { return apply("reshape", {x, shape}); }
inline Value ravel(const Value& x) { return apply("ravel", {x}); }
inline Value ensure_shape(const Value& x, const Shape& shape) {
  return apply("ensure_shape", {x}, {{"shape", shape}});
}
inline Value expand_dims(const Value& x, const Dims& axis) {
  return apply("expand_dims", {x}, {{"axis", axis}});
}
inline Value squeeze(const Value& x, const std::optional<Dims>& axis = {}) {
  return apply("squeeze", {x}, {{"axis", axis}});
}
inline Value transpose(const Value& x, const std::optional<Dims>& axes = {}) {
  return apply("transpose", {x}, {{"axes", axes}});
}
inline Value moveaxis(const Value& x, int64_t source, int64_t destination) {
  return apply("moveaxis", {x}, {{"source", source}, {"destination", destination}});
}
inline Value matrix_transpose(const Value& x) { return apply("matrix_transpose", {x}); }
inline Value broadcast_to(const Value& x, const Value& shape) { return apply("broadcast_to", {x, shape}); }
inline Value tile(const Value& x, const Value& repeats) { return apply("tile", {x, repeats}); }
inline Value flip(const Value& x, const std::optional<Dims>& axis = {}) {
  return apply("flip", {x}, {{"axis", axis}});
}
inline Value roll(const Value& x, const Dims& shift, const Dims& axis) {
  return apply("roll", {x}, {{"shift", shift}, {"axis", axis}});
}
inline Value concatenate(const Values& arrays, int64_t axis = 0) {
  return apply("concatenate", arrays, {{"axis", axis}});
}
inline Value stack(const Values& arrays, int64_t axis = 0) {
  return apply("stack", arrays, {{"axis", axis}});
}
inline Values split(const Value& x, int64_t sections, int64_t axis = 0) {
  return apply_all("split", {x}, {{"sections", sections}, {"axis", axis}});
}
inline Values unstack(const Value& x, int64_t axis = 0) {
  return apply_all("unstack", {x}, {{"axis", axis}});
}
inline Value pad(const Value& x, const Value& widths, const Value& value = {},
                 const std::string& mode = "constant") {
  return apply("pad", {x, widths, value}, {{"mode", mode}});
}
inline Value frame(const Value& x, int64_t size, int64_t step = 1, int64_t axis = -1) {
  return apply("frame", {x}, {{"size", size}, {"step", step}, {"axis", axis}});
}

// Positions.
inline Value take(const Value& x, const Value& indices, int64_t axis = 0) {
  return apply("take", {x, indices}, {{"axis", axis}});
}
inline Value take_along_axis(const Value& x, const Value& indices, int64_t axis = -1) {
  return apply("take_along_axis", {x, indices}, {{"axis", axis}});
}
inline Value put_along_axis(const Value& x, const Value& indices, const Value& values, int64_t axis = -1) {
  return apply("put_along_axis", {x, indices, values}, {{"axis", axis}});
}
inline Value gather_nd(const Value& x, const Value& indices, int64_t batch_dims = 0) {
  return apply("gather_nd", {x, indices}, {{"batch_dims", batch_dims}});
}
inline Value scatter_nd(const Value& x, const Value& indices, const Value& updates,
                        const std::string& combine = "replace") {
  return apply("scatter_nd", {x, indices, updates}, {{"combine", combine}});
}
inline Values top_k(const Value& x, const Value& k, int64_t axis = -1, bool largest = true) {
  return apply_all("top_k", {x, k}, {{"axis", axis}, {"largest", largest}});
}
inline Value sort(const Value& x, int64_t axis = -1) { return apply("sort", {x}, {{"axis", axis}}); }
inline Value argsort(const Value& x, int64_t axis = -1) { return apply("argsort", {x}, {{"axis", axis}}); }
inline Value searchsorted(const Value& sorted, const Value& values, const std::string& side = "left") {
  return apply("searchsorted", {sorted, values}, {{"side", side}});
}
inline Value argwhere(const Value& x) { return apply("argwhere", {x}); }
inline Value unique(const Value& x) { return apply("unique", {x}); }

// Reductions.
inline Value sum(const Value& x, const std::optional<Dims>& axis = {}, bool keepdims = false) {
  return apply("sum", {x}, {{"axis", axis}, {"keepdims", keepdims}});
}
inline Value prod(const Value& x, const std::optional<Dims>& axis = {}, bool keepdims = false) {
  return apply("prod", {x}, {{"axis", axis}, {"keepdims", keepdims}});
}
inline Value max(const Value& x, const std::optional<Dims>& axis = {}, bool keepdims = false) {
  return apply("max", {x}, {{"axis", axis}, {"keepdims", keepdims}});
}
inline Value min(const Value& x, const std::optional<Dims>& axis = {}, bool keepdims = false) {
  return apply("min", {x}, {{"axis", axis}, {"keepdims", keepdims}});
}
inline Value mean(const Value& x, const std::optional<Dims>& axis = {}, bool keepdims = false) {
  return apply("mean", {x}, {{"axis", axis}, {"keepdims", keepdims}});
}
inline Value var(const Value& x, const std::optional<Dims>& axis = {}, bool keepdims = false) {
  return apply("var", {x}, {{"axis", axis}, {"keepdims", keepdims}});
}
inline Value any(const Value& x, const std::optional<Dims>& axis = {}, bool keepdims = false) {
  return apply("any", {x}, {{"axis", axis}, {"keepdims", keepdims}});
}
inline Value all(const Value& x, const std::optional<Dims>& axis = {}, bool keepdims = false) {
  return apply("all", {x}, {{"axis", axis}, {"keepdims", keepdims}});
}
inline Value logsumexp(const Value& x, const std::optional<Dims>& axis = {}, bool keepdims = false) {
  return apply("logsumexp", {x}, {{"axis", axis}, {"keepdims", keepdims}});
}
inline Value argmax(const Value& x, std::optional<int64_t> axis = {}) {
  return apply("argmax", {x}, {{"axis", axis}});
}
inline Value argmin(const Value& x, std::optional<int64_t> axis = {}) {
  return apply("argmin", {x}, {{"axis", axis}});
}
inline Value cumsum(const Value& x, std::optional<int64_t> axis = {}) {
  return apply("cumsum", {x}, {{"axis", axis}});
}
inline Value cumprod(const Value& x, std::optional<int64_t> axis = {}) {
  return apply("cumprod", {x}, {{"axis", axis}});
}

// Linear algebra and Fourier transforms.
inline Value matmul(const Value& a, const Value& b) { return apply("matmul", {a, b}); }
inline Value einsum(const Values& operands, const std::string& equation) {
  return apply("einsum", operands, {{"equation", equation}});
}
inline Value cholesky(const Value& x) { return apply("cholesky", {x}); }
inline Value det(const Value& x) { return apply("det", {x}); }
inline Value inv(const Value& x) { return apply("inv", {x}); }
inline Values slogdet(const Value& x) { return apply_all("slogdet", {x}); }
inline Values lu(const Value& x) { return apply_all("lu", {x}); }
inline Values qr(const Value& x) { return apply_all("qr", {x}); }
inline Values svd(const Value& x, bool full_matrices = true) {
  return apply_all("svd", {x}, {{"full_matrices", full_matrices}});
}
inline Values eigh(const Value& x) { return apply_all("eigh", {x}); }
inline Value solve(const Value& a, const Value& b) { return apply("solve", {a, b}); }
inline Value solve_triangular(const Value& a, const Value& b, bool lower = false) {
  return apply("solve_triangular", {a, b}, {{"lower", lower}});
}
inline Value lstsq(const Value& a, const Value& b) { return apply("lstsq", {a, b}); }
inline Value fft(const Value& x, std::optional<int64_t> n = {}) { return apply("fft", {x}, {{"n", n}}); }
inline Value ifft(const Value& x, std::optional<int64_t> n = {}) { return apply("ifft", {x}, {{"n", n}}); }
inline Value rfft(const Value& x, std::optional<int64_t> n = {}) { return apply("rfft", {x}, {{"n", n}}); }
inline Value irfft(const Value& x, std::optional<int64_t> n = {}) { return apply("irfft", {x}, {{"n", n}}); }

inline Value operator+(const Value& a, const Value& b) { return add(a, b); }
inline Value operator-(const Value& a, const Value& b) { return subtract(a, b); }
inline Value operator*(const Value& a, const Value& b) { return multiply(a, b); }
inline Value operator/(const Value& a, const Value& b) { return divide(a, b); }
inline Value operator%(const Value& a, const Value& b) { return remainder(a, b); }
inline Value operator&(const Value& a, const Value& b) { return bitwise_and(a, b); }
inline Value operator|(const Value& a, const Value& b) { return bitwise_or(a, b); }
inline Value operator^(const Value& a, const Value& b) { return bitwise_xor(a, b); }
inline Value operator==(const Value& a, const Value& b) { return equal(a, b); }
inline Value operator!=(const Value& a, const Value& b) { return not_equal(a, b); }
inline Value operator<(const Value& a, const Value& b) { return less(a, b); }
inline Value operator<=(const Value& a, const Value& b) { return less_equal(a, b); }
inline Value operator>(const Value& a, const Value& b) { return greater(a, b); }
inline Value operator>=(const Value& a, const Value& b) { return greater_equal(a, b); }
inline Value operator-(const Value& x) { return negative(x); }
inline Value operator~(const Value& x) { return invert(x); }

}  // namespace weir::graphs
