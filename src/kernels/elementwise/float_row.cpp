// Real and complex floating-point numbers, an element at a time.

#include <algorithm>
#include <cmath>
#include <complex>

#include "kernels/elementwise/scalar_row.h"

namespace weir {
namespace {

template <class T>
RowFunction analytic_row(ElementOp op) {
  using Op = ElementOp;
  // clang-format off
  switch (op) {
    case Op::Negate: return unary_row<T>([](T x) { return -x; });
    case Op::Square: return unary_row<T>([](T x) { return x * x; });
    case Op::Reciprocal: return unary_row<T>([](T x) { return T{1} / x; });
    case Op::Rsqrt: return unary_row<T>([](T x) { return T{1} / std::sqrt(x); });
    case Op::Sigmoid: return unary_row<T>([](T x) { return T{1} / (T{1} + std::exp(-x)); });
    case Op::Sqrt: return unary_row<T>([](T x) { return std::sqrt(x); });
    case Op::Exp: return unary_row<T>([](T x) { return std::exp(x); });
    case Op::Log: return unary_row<T>([](T x) { return std::log(x); });
    case Op::Sin: return unary_row<T>([](T x) { return std::sin(x); });
    case Op::Cos: return unary_row<T>([](T x) { return std::cos(x); });
    case Op::Tan: return unary_row<T>([](T x) { return std::tan(x); });
    case Op::Asin: return unary_row<T>([](T x) { return std::asin(x); });
    case Op::Acos: return unary_row<T>([](T x) { return std::acos(x); });
    case Op::Atan: return unary_row<T>([](T x) { return std::atan(x); });
    case Op::Sinh: return unary_row<T>([](T x) { return std::sinh(x); });
    case Op::Cosh: return unary_row<T>([](T x) { return std::cosh(x); });
    case Op::Tanh: return unary_row<T>([](T x) { return std::tanh(x); });
    case Op::Asinh: return unary_row<T>([](T x) { return std::asinh(x); });
    case Op::Acosh: return unary_row<T>([](T x) { return std::acosh(x); });
    case Op::Atanh: return unary_row<T>([](T x) { return std::atanh(x); });
    case Op::Add: return binary_row<T>([](T a, T b) { return a + b; });
    case Op::Subtract: return binary_row<T>([](T a, T b) { return a - b; });
    case Op::Multiply: return binary_row<T>([](T a, T b) { return a * b; });
    case Op::Divide: return binary_row<T>([](T a, T b) { return a / b; });
    default: return nullptr;
  }
  // clang-format on
}

template <class T>
T softplus(T x) {
  return std::max<T>(x, 0) + std::log1p(std::exp(-std::abs(x)));
}

template <class T>
T floor_mod(T a, T b) {
  const T remainder = std::fmod(a, b);
  return remainder != 0 && (remainder < 0) != (b < 0) ? remainder + b : remainder;
}

template <class T>
RowFunction real_row(ElementOp op) {
  if (const RowFunction row = analytic_row<T>(op)) return row;
  using Op = ElementOp;
  // clang-format off
  switch (op) {
    case Op::Abs: return unary_row<T>([](T x) { return std::abs(x); });
    case Op::Expm1: return unary_row<T>([](T x) { return std::expm1(x); });
    case Op::Log1p: return unary_row<T>([](T x) { return std::log1p(x); });
    case Op::Erf: return unary_row<T>([](T x) { return std::erf(x); });
    case Op::Erfc: return unary_row<T>([](T x) { return std::erfc(x); });
    case Op::Floor: return unary_row<T>([](T x) { return std::floor(x); });
    case Op::Ceil: return unary_row<T>([](T x) { return std::ceil(x); });
    case Op::Sign: return unary_row<T>([](T x) { return x > 0 || x < 0 ? std::copysign(T{1}, x) : x; });
    case Op::Softplus: return unary_row<T>([](T x) { return softplus(x); });
    case Op::Round: return unary_row<T>([](T x) { return std::nearbyint(x); });
    case Op::FloorDivide: return binary_row<T>([](T a, T b) { return std::floor(a / b); });
    case Op::Remainder: return binary_row<T>([](T a, T b) { return std::fmod(a, b); });
    case Op::FloorMod: return binary_row<T>([](T a, T b) { return floor_mod(a, b); });
    case Op::Power: return binary_row<T>([](T a, T b) { return std::pow(a, b); });
    case Op::Atan2: return binary_row<T>([](T a, T b) { return std::atan2(a, b); });
    case Op::Hypot: return binary_row<T>([](T a, T b) { return std::hypot(a, b); });
    case Op::Complex: return binary_row<T>([](T a, T b) { return std::complex<T>(a, b); });
    default: return ordering_row<T>(op);
  }
  // clang-format on
}

template <class Real>
std::complex<Real> complex_expm1(std::complex<Real> z) {
  const Real half_sine = std::sin(z.imag() / 2);
  return {std::expm1(z.real()) * std::cos(z.imag()) - 2 * half_sine * half_sine,
          std::exp(z.real()) * std::sin(z.imag())};
}

template <class Real>
std::complex<Real> complex_log1p(std::complex<Real> z) {
  if (std::abs(z) > Real{0.5}) return std::log(Real{1} + z);
  return {std::log1p(2 * z.real() + std::norm(z)) / 2, std::arg(Real{1} + z)};
}

template <class T>
RowFunction complex_row(ElementOp op) {
  if (const RowFunction row = analytic_row<T>(op)) return row;
  using Op = ElementOp;
  // clang-format off
  switch (op) {
    case Op::Sign: return unary_row<T>([](T x) { return x == T{} ? x : x / std::abs(x); });
    case Op::Expm1: return unary_row<T>([](T x) { return complex_expm1(x); });
    case Op::Log1p: return unary_row<T>([](T x) { return complex_log1p(x); });
    case Op::Real: return unary_row<T>([](T x) { return x.real(); });
    case Op::Imag: return unary_row<T>([](T x) { return x.imag(); });
    case Op::Conjugate: return unary_row<T>([](T x) { return std::conj(x); });
    case Op::Power: return binary_row<T>([](T a, T b) { return b == T{} ? T{1} : std::pow(a, b); });
    case Op::Equal: return binary_row<T>([](T a, T b) { return a == b; });
    case Op::NotEqual: return binary_row<T>([](T a, T b) { return a != b; });
    default: return nullptr;
  }
  // clang-format on
}

}  // namespace

RowFunction float_row(ElementOp op, DType operands) {
  if (operands == DType::Float32) return real_row<float>(op);
  return operands == DType::Float64 ? real_row<double>(op) : nullptr;
}

RowFunction complex_row(ElementOp op, DType operands) {
  if (operands == DType::Complex64) return complex_row<std::complex<float>>(op);
  return operands == DType::Complex128 ? complex_row<std::complex<double>>(op) : nullptr;
}

}  // namespace weir
