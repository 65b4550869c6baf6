#pragma once

#include <cstdint>

namespace weir {

/// A function from one, two or three elements to one. The operands share a type, but for the condition of
/// `Select`. Integers wrap around.
enum class ElementOp : uint8_t {
  // One operand.
  Cast,      ///< To the instruction's type. See `cast_row`.
  Activate,  ///< The instruction's `Activation`, on f32.
  Negate,
  Abs,
  Sign,
  Square,
  Reciprocal,
  Sqrt,
  Rsqrt,
  Exp,
  Expm1,
  Log,
  Log1p,
  Sin,
  Cos,
  Tan,
  Asin,
  Acos,
  Atan,
  Sinh,
  Cosh,
  Tanh,
  Asinh,
  Acosh,
  Atanh,
  Sigmoid,
  Softplus,
  Erf,
  Erfc,
  Lgamma,
  Digamma,
  Ndtri,  ///< The inverse of the normal distribution function.
  Floor,
  Ceil,
  Round,  ///< Halves go to the even neighbour.
  Not,    ///< Of a bool, or of each bit.
  Real,
  Imag,
  Conjugate,
  // Two operands.
  Add,
  Subtract,
  Multiply,
  Divide,  ///< Integers round toward zero.
  FloorDivide,
  Remainder,  ///< Has the sign of the dividend.
  FloorMod,   ///< Has the sign of the divisor.
  Power,
  Maximum,  ///< NaN if either is.
  Minimum,
  Atan2,
  Hypot,
  LeakyRelu,  ///< a < 0 ? a b : a, on f32.
  Igamma,
  Igammac,
  Zeta,
  Polygamma,
  Equal,
  NotEqual,
  Less,
  LessEqual,
  And,
  Or,
  Xor,
  ShiftLeft,  ///< A negative or too large amount shifts every bit out.
  ShiftRight,
  Complex,
  // Three operands.
  Select,
  MultiplyAdd,  ///< a b + c, on f32.
  Betainc,
};

constexpr int operand_count(ElementOp op) {
  if (op < ElementOp::Add) return 1;
  return op < ElementOp::Select ? 2 : 3;
}

}  // namespace weir
