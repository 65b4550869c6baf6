#pragma once

#include "ops/builder.h"

/// Operands have one element type, with no promotion, and broadcast as in NumPy. Integers wrap.
namespace weir::ops {

/// Floats become integers by truncation, and anything but zero is true. A complex number gives its real part.
Expr cast(Expr x, DType dtype);
/// `function(x)`, computed in f32 and rounded once if `x` has half precision.
Expr in_full_precision(Expr x, FunctionRef<Expr(Expr)> function);
/// Of any element type, strings included.
Expr where(Expr condition, Expr if_true, Expr if_false);

Expr add(Expr a, Expr b);
Expr subtract(Expr a, Expr b);
Expr multiply(Expr a, Expr b);
/// Integers truncate. Dividing an integer by zero is an error, here and in the next three.
Expr divide(Expr a, Expr b);
Expr floor_divide(Expr a, Expr b);
/// Has the sign of `b`.
Expr remainder(Expr a, Expr b);
/// Has the sign of `a`.
Expr fmod(Expr a, Expr b);
Expr power(Expr a, Expr b);
/// NaN if either is.
Expr maximum(Expr a, Expr b);
Expr minimum(Expr a, Expr b);
Expr arctan2(Expr y, Expr x);

Expr equal(Expr a, Expr b);
Expr not_equal(Expr a, Expr b);
Expr less(Expr a, Expr b);
Expr less_equal(Expr a, Expr b);
Expr greater(Expr a, Expr b);
Expr greater_equal(Expr a, Expr b);

/// On booleans these four are the logical operations.
Expr bitwise_and(Expr a, Expr b);
Expr bitwise_or(Expr a, Expr b);
Expr bitwise_xor(Expr a, Expr b);
Expr invert(Expr x);
/// A count outside the type's width shifts everything out.
Expr left_shift(Expr x, Expr count);
Expr right_shift(Expr x, Expr count);

Expr negative(Expr x);
/// Of a complex number, a real.
Expr abs(Expr x);
Expr sign(Expr x);
Expr square(Expr x);
Expr sqrt(Expr x);
Expr rsqrt(Expr x);
Expr reciprocal(Expr x);
Expr exp(Expr x);
Expr expm1(Expr x);
Expr log(Expr x);
Expr log1p(Expr x);
Expr floor(Expr x);
Expr ceil(Expr x);
Expr trunc(Expr x);
/// Halves go to the even neighbour.
Expr rint(Expr x);
Expr sin(Expr x);
Expr cos(Expr x);
Expr tan(Expr x);
Expr arcsin(Expr x);
Expr arccos(Expr x);
Expr arctan(Expr x);
Expr sinh(Expr x);
Expr cosh(Expr x);
Expr tanh(Expr x);
Expr arcsinh(Expr x);
Expr arccosh(Expr x);
Expr arctanh(Expr x);
Expr isnan(Expr x);
Expr isinf(Expr x);
Expr isfinite(Expr x);

Expr erf(Expr x);
Expr erfc(Expr x);
Expr ndtri(Expr x);
Expr lgamma(Expr x);
Expr digamma(Expr x);
Expr polygamma(Expr order, Expr x);
Expr zeta(Expr x, Expr q);
Expr igamma(Expr a, Expr x);
Expr igammac(Expr a, Expr x);
Expr betainc(Expr a, Expr b, Expr x);

Expr complex(Expr real, Expr imaginary);
/// These four take real numbers too.
Expr real(Expr x);
Expr imag(Expr x);
Expr conj(Expr x);
Expr angle(Expr x);

/// Either bound may be null.
Expr clip(Expr x, Expr low, Expr high);
Expr relu(Expr x);
/// `x` where it is positive, else `slope * x`.
Expr leaky_relu(Expr x, Expr slope);
Expr sigmoid(Expr x);
/// `clip(alpha * x + beta, 0, 1)`
Expr hard_sigmoid(Expr x, double alpha, double beta);
Expr softplus(Expr x);
Expr softsign(Expr x);
Expr elu(Expr x, double alpha);
Expr gelu(Expr x, bool tanh_approximation);

}  // namespace weir::ops

namespace weir {

inline Expr operator+(Expr a, Expr b) { return ops::add(a, b); }
inline Expr operator-(Expr a, Expr b) { return ops::subtract(a, b); }
inline Expr operator*(Expr a, Expr b) { return ops::multiply(a, b); }
inline Expr operator/(Expr a, Expr b) { return ops::divide(a, b); }
inline Expr operator-(Expr x) { return ops::negative(x); }
inline Expr operator+(Expr a, double b) { return a + like(a, b); }
inline Expr operator-(Expr a, double b) { return a - like(a, b); }
inline Expr operator*(Expr a, double b) { return a * like(a, b); }
inline Expr operator/(Expr a, double b) { return a / like(a, b); }
inline Expr operator+(double a, Expr b) { return like(b, a) + b; }
inline Expr operator-(double a, Expr b) { return like(b, a) - b; }
inline Expr operator*(double a, Expr b) { return like(b, a) * b; }
inline Expr operator/(double a, Expr b) { return like(b, a) / b; }

}  // namespace weir
