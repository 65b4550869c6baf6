#include <array>
#include <numbers>

#include "ops/vocabulary.h"
#include "transform/export/spellings.h"

namespace weir {
namespace {

using namespace ops;
using Context = const ExportContext&;

/// Kahan's way: the rounding errors of `exp` and `log` cancel near zero.
Exprs spell_expm1(Context op) {
  const Expr x = op[0];
  const Expr power = exp(x);
  const Expr near_zero = where(equal(power, like(x, 1)), x, (power - 1.0) * x / log(power));
  return where(less(abs(x), like(x, 0.5)), near_zero, power - 1.0);
}

/// Near zero by its series, since an optimiser may take `(1 + x) - 1` for `x`.
Exprs spell_log1p(Context op) {
  const Expr x = op[0];
  const int terms = x.dtype() == DType::Float64 ? 9 : 4;
  const Expr ratio = x / (x + 2.0);
  Expr series = like(x, 2.0 / (2 * terms - 1));
  for (int term = terms - 1; term > 0; --term) series = series * square(ratio) + 2.0 / (2 * term - 1);
  return where(less(abs(x), like(x, 0.25)), ratio * series, log(x + 1.0));
}

Exprs spell_atan2(Context op) {
  const Expr y = op[0];
  const Expr x = op[1];
  const Expr zero = like(x, 0);
  const Expr half_turn = where(less(y, zero), like(x, -std::numbers::pi), like(x, std::numbers::pi));
  const Expr angle = arctan(y / x);
  return where(equal(x, zero), sign(y) * (std::numbers::pi / 2),
               where(less(x, zero), angle + half_turn, angle));
}

Exprs spell_floor_divide(Context op) {
  return is_float(op[0].dtype()) ? floor(op[0] / op[1]) : (op[0] - remainder(op[0], op[1])) / op[1];
}

Exprs spell_floor_mod(Context op) {
  const Expr rest = fmod(op[0], op[1]);
  const Expr zero = like(rest, 0);
  const Expr has_wrong_sign =
      bitwise_and(not_equal(rest, zero), bitwise_xor(less(rest, zero), less(op[1], zero)));
  return where(has_wrong_sign, rest + op[1], rest);
}

Exprs spell_select(Context op) {
  if (op[1].dtype() != DType::Bool) return {};
  return bitwise_or(bitwise_and(op[0], op[1]), bitwise_and(invert(op[0]), op[2]));
}

constexpr auto kSpellings = std::to_array<ExportRule>({
    {"square", [](Context op) -> Exprs { return op[0] * op[0]; }},
    {"reciprocal", [](Context op) -> Exprs { return 1.0 / op[0]; }},
    {"rsqrt", [](Context op) -> Exprs { return 1.0 / sqrt(op[0]); }},
    {"expm1", spell_expm1},
    {"log1p", spell_log1p},
    {"erfc", [](Context op) -> Exprs { return 1.0 - erf(op[0]); }},
    {"softplus", [](Context op) -> Exprs { return relu(op[0]) + log1p(exp(-abs(op[0]))); }},
    {"hypot", [](Context op) -> Exprs { return sqrt(square(op[0]) + square(op[1])); }},
    {"atan2", spell_atan2},
    {"floor_divide", spell_floor_divide},
    {"floor_mod", spell_floor_mod},
    {"not_equal", [](Context op) -> Exprs { return invert(equal(op[0], op[1])); }},
    {"select", spell_select},
    {"leaky_relu", [](Context op) -> Exprs { return leaky_relu(op[0], op[1]); }},
    {"multiply_add", [](Context op) -> Exprs { return op[0] * op[1] + op[2]; }},
});

}  // namespace

std::span<const ExportRule> arithmetic_spellings() { return kSpellings; }

}  // namespace weir
