// Integers, an element at a time.

#include <limits>
#include <type_traits>
#include <utility>

#include "base/dispatch.h"
#include "kernels/elementwise/scalar_row.h"

namespace weir {
namespace {

template <class T>
bool is_negative(T x) {
  return std::cmp_less(x, 0);
}

/// The operand of arithmetic that wraps around.
template <class T>
uint64_t wide(T x) {
  return static_cast<uint64_t>(static_cast<int64_t>(x));
}

template <class T>
T negate(T x) {
  return static_cast<T>(-wide(x));
}

/// The lowest value divided by -1 would trap.
template <class T>
T divide(T a, T b) {
  return std::cmp_equal(b, -1) ? negate(a) : static_cast<T>(a / b);
}

template <class T>
T remainder(T a, T b) {
  return std::cmp_equal(b, -1) ? T{0} : static_cast<T>(a % b);
}

template <class T>
bool rounded_up(T a, T b) {
  return remainder(a, b) != 0 && is_negative(a) != is_negative(b);
}

template <class T>
T floor_divide(T a, T b) {
  return static_cast<T>(divide(a, b) - (rounded_up(a, b) ? 1 : 0));
}

template <class T>
T floor_mod(T a, T b) {
  return static_cast<T>(remainder(a, b) + (rounded_up(a, b) ? b : 0));
}

/// A negative power is cut toward zero.
template <class T>
T power(T base, T exponent) {
  if (is_negative(exponent) && base != 1 && !std::cmp_equal(base, -1)) return 0;
  uint64_t result = 1;
  uint64_t square = wide(base);
  for (uint64_t rest = wide(exponent); rest != 0; rest /= 2, square *= square) {
    if (rest % 2 != 0) result *= square;
  }
  return static_cast<T>(result);
}

template <class T>
T shift_left(T x, T amount) {
  return static_cast<T>(wide(amount) < 8 * sizeof(T) ? wide(x) << amount : 0);
}

template <class T>
T shift_right(T x, T amount) {
  if (wide(amount) < 8 * sizeof(T)) return static_cast<T>(x >> amount);
  return static_cast<T>(is_negative(x) ? -1 : 0);
}

/// The ops that give the same bits with and without a sign, so `T` has none.
template <class T>
RowFunction wrapping_row(ElementOp op) {
  using Op = ElementOp;
  // clang-format off
  switch (op) {
    case Op::Negate: return unary_row<T>([](T x) { return negate(x); });
    case Op::Square: return unary_row<T>([](T x) { return static_cast<T>(wide(x) * x); });
    case Op::Not: return unary_row<T>([](T x) { return static_cast<T>(~x); });
    case Op::Add: return binary_row<T>([](T a, T b) { return static_cast<T>(a + b); });
    case Op::Subtract: return binary_row<T>([](T a, T b) { return static_cast<T>(a - b); });
    case Op::Multiply: return binary_row<T>([](T a, T b) { return static_cast<T>(wide(a) * b); });
    case Op::And: return binary_row<T>([](T a, T b) { return static_cast<T>(a & b); });
    case Op::Or: return binary_row<T>([](T a, T b) { return static_cast<T>(a | b); });
    case Op::Xor: return binary_row<T>([](T a, T b) { return static_cast<T>(a ^ b); });
    case Op::ShiftLeft: return binary_row<T>([](T a, T b) { return shift_left(a, b); });
    default: return nullptr;
  }
  // clang-format on
}

template <class T>
RowFunction integer_row(ElementOp op) {
  if (const RowFunction row = wrapping_row<std::make_unsigned_t<T>>(op)) return row;
  using Op = ElementOp;
  // clang-format off
  switch (op) {
    case Op::Abs: return unary_row<T>([](T x) { return is_negative(x) ? negate(x) : x; });
    case Op::Sign: return unary_row<T>([](T x) { return static_cast<T>(is_negative(x) ? -1 : x != 0); });
    case Op::Divide: return binary_row<T, true>([](T a, T b) { return divide(a, b); });
    case Op::FloorDivide: return binary_row<T, true>([](T a, T b) { return floor_divide(a, b); });
    case Op::Remainder: return binary_row<T, true>([](T a, T b) { return remainder(a, b); });
    case Op::FloorMod: return binary_row<T, true>([](T a, T b) { return floor_mod(a, b); });
    case Op::Power: return binary_row<T>([](T a, T b) { return power(a, b); });
    case Op::ShiftRight: return binary_row<T>([](T a, T b) { return shift_right(a, b); });
    default: return ordering_row<T>(op);
  }
  // clang-format on
}

}  // namespace

RowFunction integer_row(ElementOp op, DType operands) {
  return dispatch(kIntegerTypes, operands, [&]<class T>() { return integer_row<T>(op); });
}

}  // namespace weir
