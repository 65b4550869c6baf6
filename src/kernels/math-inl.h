// Functions of f32 vectors, compiled once for each Highway target. Each keeps NaN, and gives what the C
// library gives at infinities. An error in ulp is the largest that tests/kernels/math_test.cpp allows.
// The polynomials are minimax fits on the reduced range.

#if defined(WEIR_KERNELS_MATH_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef WEIR_KERNELS_MATH_INL_H_
#undef WEIR_KERNELS_MATH_INL_H_
#else
#define WEIR_KERNELS_MATH_INL_H_
#endif

#include <hwy/highway.h>

#include <array>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numbers>

HWY_BEFORE_NAMESPACE();
namespace weir::HWY_NAMESPACE::math {

namespace hn = hwy::HWY_NAMESPACE;

inline constexpr float kInfinity = std::numeric_limits<float>::infinity();
inline constexpr float kPi = std::numbers::pi_v<float>;
/// Adding this to a number below 2^22 rounds it, and leaves the integer in the low bits of the sum.
inline constexpr float kRounder = 0x1.8p23F;
/// The two parts of ln 2. The first is so short that its product with an exponent is exact.
inline constexpr float kLn2High = 0x1.62e4p-1F;
inline constexpr float kLn2Low = 0x1.7f7d1cp-20F;

template <class V>
HWY_INLINE V splat(hn::TFromV<V> value) {
  return hn::Set(hn::DFromV<V>(), value);
}

template <class V>
HWY_INLINE auto bits_of(V x) {
  return hn::BitCast(hn::RebindToSigned<hn::DFromV<V>>(), x);
}

/// The larger of the two, and NaN where `x` is NaN.
template <class V>
HWY_INLINE V at_least(V x, V bound) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_SSSE3
  return hn::Max(bound, x);  // x86 returns the second operand if either is NaN.
#else
  return hn::IfThenElse(x < bound, bound, x);
#endif
}

/// The smaller of the two, and NaN where `x` is NaN.
template <class V>
HWY_INLINE V at_most(V x, V bound) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_SSSE3
  return hn::Min(bound, x);
#else
  return hn::IfThenElse(x > bound, bound, x);
#endif
}

template <class V>
HWY_INLINE V clamp(V x, hn::TFromV<V> low, hn::TFromV<V> high) {
  return at_most(at_least(x, splat<V>(low)), splat<V>(high));
}

/// The larger of the two, and NaN where either is NaN.
template <class V>
HWY_INLINE V maximum(V a, V b) {
  return hn::IfThenElse(hn::IsNaN(b), b, at_least(a, b));
}

template <class V>
HWY_INLINE V minimum(V a, V b) {
  return hn::IfThenElse(hn::IsNaN(b), b, at_most(a, b));
}

/// The coefficients start with the constant term.
template <class V, class... Rest>
HWY_INLINE V polynomial(V x, hn::TFromV<V> first, Rest... rest) {
  if constexpr (sizeof...(Rest) == 0) {
    return splat<V>(first);
  } else {
    return hn::MulAdd(polynomial(x, rest...), x, splat<V>(first));
  }
}

/// Leaves rare arguments to the C library.
template <class V>
HWY_NOINLINE V by_lane(V a, V b, float (*function)(float, float)) {
  const hn::DFromV<V> d;
  std::array<float, hn::MaxLanes(d)> left{};
  std::array<float, hn::MaxLanes(d)> right{};
  hn::StoreU(a, d, left.data());
  hn::StoreU(b, d, right.data());
  for (size_t lane = 0; lane < hn::Lanes(d); ++lane) left[lane] = function(left[lane], right[lane]);
  return hn::LoadU(d, left.data());
}

/// 2^n, from n + `kRounder` + 127. It is 0 for n = -127 and infinite for n = 128.
template <class V>
HWY_INLINE V power_of_two(V biased) {
  return hn::BitCast(hn::DFromV<V>(), hn::ShiftLeft<23>(bits_of(biased)));
}

/// x 2^n for a whole n within ±250, in two steps so that overflow and subnormal results come out right.
template <class V>
HWY_INLINE V scale_by_exponent(V x, V n) {
  const V bias = splat<V>(kRounder + 127);
  const V first = hn::MulAdd(n, splat<V>(0.5F), bias);
  const V second = (n - (first - bias)) + bias;
  return x * power_of_two(first) * power_of_two(second);
}

/// e^r - 1 for r within ±(ln 2) / 2.
template <class V>
HWY_INLINE V expm1_near_zero(V r) {
  return hn::MulAdd(polynomial(r, 0.49999997F, 0.16666543F, 0.0416672F, 0.008366538F, 0.0013882518F), r * r,
                    r);
}

/// Splits e^x into 2^n (1 + result), with n as `power_of_two` takes it.
template <class V>
HWY_INLINE V reduce_exponential(V x, V& biased) {
  const V bias = splat<V>(kRounder + 127);
  biased = hn::MulAdd(x, splat<V>(std::numbers::log2e_v<float>), bias);
  const V n = biased - bias;
  return expm1_near_zero(hn::NegMulAdd(n, splat<V>(kLn2Low), hn::NegMulAdd(n, splat<V>(kLn2High), x)));
}

/// 2 ulp.
template <class V>
HWY_INLINE V exp(V x) {
  V biased;
  if (HWY_LIKELY(hn::AllTrue(hn::DFromV<V>(), hn::Abs(x) < splat<V>(87.0F)))) {
    const V rest = reduce_exponential(x, biased);
    return (rest + splat<V>(1)) * power_of_two(biased);
  }
  const V rest = reduce_exponential(clamp(x, -105.0F, 89.0F), biased);
  return scale_by_exponent(rest + splat<V>(1), biased - splat<V>(kRounder + 127));
}

/// As `exp` for x <= 0, and quicker; zero below -87.6.
template <class V>
HWY_INLINE V exp_of_negative(V x) {
  V biased;
  const V rest = reduce_exponential(at_least(x, splat<V>(-88.0F)), biased);
  const V scale = power_of_two(biased);
  return hn::MulAdd(scale, rest, scale);
}

/// e^x - 1 for x within ±88.
template <class V>
HWY_INLINE V expm1_of_moderate(V x) {
  V biased;
  const V rest = reduce_exponential(x, biased);
  const V scale = power_of_two(biased);
  return hn::MulAdd(scale, rest, scale - splat<V>(1));
}

/// 3 ulp.
template <class V>
HWY_INLINE V expm1(V x) {
  const auto large = x > splat<V>(80.0F);
  const V moderate = expm1_of_moderate(clamp(x, -20.0F, 80.0F));
  return hn::AllFalse(hn::DFromV<V>(), large) ? moderate : hn::IfThenElse(large, exp(x), moderate);
}

/// Splits a positive finite x into result * 2^exponent, with the result between √½ and √2.
template <class V>
HWY_INLINE V reduce_logarithm(V x, V& exponent) {
  const hn::DFromV<V> d;
  const auto subnormal = x < splat<V>(std::numeric_limits<float>::min());
  const auto bits = bits_of(hn::IfThenElse(subnormal, x * splat<V>(0x1p23F), x));
  const auto n = hn::ShiftRight<23>(bits - bits_of(splat<V>(0.70710678F)));
  exponent = hn::ConvertTo(d, n) - hn::IfThenElseZero(subnormal, splat<V>(23.0F));
  return hn::BitCast(d, bits - hn::ShiftLeft<23>(n));
}

/// log(1 + f) for what `reduce_logarithm` gives, less one.
template <class V>
HWY_INLINE V log_near_one(V f) {
  const V tail = polynomial(f, -0.49999988F, 0.33333325F, -0.25001585F, 0.20001988F, -0.16608995F,
                            0.14181472F, -0.13243385F, 0.12906967F, -0.07623956F);
  return hn::MulAdd(tail, f * f, f);
}

/// 2 ulp.
template <class V>
HWY_INLINE V log(V x) {
  const hn::DFromV<V> d;
  V n;
  const V rest = log_near_one(reduce_logarithm(x, n) - splat<V>(1));
  const V result = hn::MulAdd(n, splat<V>(kLn2High), hn::MulAdd(n, splat<V>(kLn2Low), rest));
  const V not_positive = hn::IfThenElse(x == hn::Zero(d), splat<V>(-kInfinity), hn::NaN(d));
  return hn::IfThenElse(x > hn::Zero(d), hn::IfThenElse(x == splat<V>(kInfinity), x, result), not_positive);
}

/// 3 ulp.
template <class V>
HWY_INLINE V log1p(V x) {
  const V sum = x + splat<V>(1);
  const V rounded_away = (x - (sum - splat<V>(1))) / sum;
  return log(sum) + hn::IfThenZeroElse(hn::IsNaN(rounded_away), rounded_away);
}

/// 4 ulp, within [0, 1]; zero below -88.3.
template <class V>
HWY_INLINE V sigmoid(V x) {
  V biased;
  const V one = splat<V>(1);
  const V rest = reduce_exponential(clamp(hn::Neg(x), -30.0F, 89.0F), biased);
  return one / hn::MulAdd(power_of_two(biased), rest + one, one);
}

/// 4 ulp, within [-1, 1].
template <class V>
HWY_INLINE V tanh(V x) {
  const V size = hn::Abs(x);
  const V grown = expm1_of_moderate(at_most(size + size, splat<V>(20.0F)));
  return hn::CopySignToAbs(grown / (grown + splat<V>(2)), x);
}

/// log(1 + e^x). 5 ulp; zero below -87.6.
template <class V>
HWY_INLINE V softplus(V x) {
  return at_least(x, splat<V>(0)) + log1p(exp_of_negative(hn::Neg(hn::Abs(x))));
}

/// 4 ulp, within [-1, 1].
template <class V>
HWY_INLINE V erf(V x) {
  const V size = at_most(hn::Abs(x), splat<V>(4.1F));
  const V log_of_complement =
      size * polynomial(size, -1.1283792F, -0.636615F, -0.10283108F, 0.019387113F, -0.00032182332F,
                        -0.0011506362F, 0.00033910485F, -3.414115e-05F);
  return hn::CopySign(expm1_of_moderate(log_of_complement), x);
}

/// x Φ(x), within 3e-7 plus an ulp. It is max(x, 0) less |x| Φ(-|x|), whose logarithm a polynomial fits well.
template <class V>
HWY_INLINE V gelu(V x) {
  const V size = hn::Abs(x);
  const V exponent = polynomial(size, -0.99999934F, -1.1511356F, -0.4589788F, -0.053124864F, 0.007881097F,
                                -0.000696992F, 2.0133304e-05F, 9.194056e-07F);
  const V biased = exponent + splat<V>(kRounder + 127);
  const V fraction = exponent - (biased - splat<V>(kRounder + 127));
  const V tail =
      size * power_of_two(biased) *
      polynomial(fraction, 1.0F, 0.693147F, 0.24022242F, 0.055507336F, 0.009671513F, 0.0013264727F);
  return at_least(x, splat<V>(0)) - hn::IfThenElseZero(size < splat<V>(6), tail);
}

/// sin(x + kQuarterTurns π/2) for x within ±8192.
template <int kQuarterTurns, class V>
HWY_INLINE V shifted_sine(V x) {
  const hn::DFromV<V> d;
  const hn::RebindToSigned<decltype(d)> integers;
  const V rounded = hn::MulAdd(x, splat<V>(2 / kPi), splat<V>(kRounder));
  const V n = rounded - splat<V>(kRounder);
  // π/2 in parts so short that their products with n are exact.
  V r = hn::NegMulAdd(n, splat<V>(0x1.92p+0F), x);
  r = hn::NegMulAdd(n, splat<V>(0x1.fb4p-12F), r);
  r = hn::NegMulAdd(n, splat<V>(0x1.444p-24F), r);
  r = hn::NegMulAdd(n, splat<V>(0x1.68c234p-39F), r);
  const V square = r * r;
  const V sine = hn::MulAdd(polynomial(square, -0.16666655F, 0.008332167F, -0.00019515658F), square * r, r);
  const V cosine = polynomial(square, 1.0F, -0.5F, 0.041666623F, -0.0013886743F, 2.4388368e-05F);
  const auto quadrant = bits_of(rounded) + hn::Set(integers, kQuarterTurns);
  const auto odd = hn::RebindMask(d, hn::TestBit(quadrant, hn::Set(integers, 1)));
  const V sign = hn::And(hn::BitCast(d, hn::ShiftLeft<30>(quadrant)), hn::SignBit(d));
  return hn::Xor(hn::IfThenElse(odd, cosine, sine), sign);
}

template <class V>
HWY_INLINE bool has_large_angle(V x) {
  return !hn::AllFalse(hn::DFromV<V>(), hn::Abs(x) > splat<V>(8192.0F));
}

/// 3 ulp.
template <class V>
HWY_INLINE V sin(V x) {
  if (HWY_LIKELY(!has_large_angle(x))) return shifted_sine<0>(x);
  return by_lane(x, x, [](float angle, float /*unused*/) { return std::sin(angle); });
}

/// 3 ulp.
template <class V>
HWY_INLINE V cos(V x) {
  if (HWY_LIKELY(!has_large_angle(x))) return shifted_sine<1>(x);
  return by_lane(x, x, [](float angle, float /*unused*/) { return std::cos(angle); });
}

/// 3 ulp.
template <class V>
HWY_INLINE V atan2(V y, V x) {
  const hn::DFromV<V> d;
  const V rise = hn::Abs(y);
  const V run = hn::Abs(x);
  const auto steep = rise > run;
  const V quotient = hn::IfThenElse(steep, run, rise) / hn::IfThenElse(steep, rise, run);
  // The quotient is NaN for two zeros or two infinities.
  const V slope = hn::IfThenElse(rise == run, hn::IfThenZeroElse(run == hn::Zero(d), splat<V>(1)), quotient);
  const V square = slope * slope;
  V angle = hn::MulAdd(polynomial(square, -0.33333167F, 0.19994137F, -0.14214209F, 0.106789395F, -0.07580576F,
                                  0.043553516F, -0.016581168F, 0.0029745866F),
                       square * slope, slope);
  angle = hn::IfThenElse(steep, splat<V>(kPi / 2) - angle, angle);
  angle = hn::IfThenElse(hn::CopySign(splat<V>(1), x) < hn::Zero(d), splat<V>(kPi) - angle, angle);
  return hn::CopySign(angle, y);
}

/// √(a² + b²) without overflow or underflow on the way. 2 ulp.
template <class V>
HWY_INLINE V hypot(V a, V b) {
  const V size = hn::Abs(a) + hn::Abs(b);
  const auto moderate =
      hn::And(size < splat<V>(0x1p60F), hn::Or(size > splat<V>(0x1p-60F), size == splat<V>(0)));
  if (HWY_LIKELY(hn::AllTrue(hn::DFromV<V>(), moderate))) return hn::Sqrt(hn::MulAdd(a, a, b * b));
  return by_lane(a, b, [](float left, float right) { return std::hypot(left, right); });
}

/// x^y for a y within ±4 that is not whole. 4 ulp, and quicker than `pow`.
template <class V>
HWY_INLINE V fractional_power(V x, V y) {
  const hn::DFromV<V> d;
  const V zero = hn::Zero(d);
  V n;
  const V rest = y * log_near_one(reduce_logarithm(x, n) - splat<V>(1));
  // The leading bits of y give an exact product with the exponent.
  const V leading = hn::BitCast(d, hn::ShiftLeft<12>(hn::ShiftRight<12>(bits_of(y))));
  const V exact = leading * n;
  const V small = hn::MulAdd((y - leading) * n, splat<V>(std::numbers::ln2_v<float>), rest);
  const V whole = hn::MulAdd(small, splat<V>(std::numbers::log2e_v<float>), exact) + splat<V>(kRounder) -
                  splat<V>(kRounder);
  const V r = hn::MulAdd(exact - whole, splat<V>(std::numbers::ln2_v<float>), small);
  const V result = scale_by_exponent(expm1_near_zero(r) + splat<V>(1), clamp(whole, -200.0F, 200.0F));
  const V limit = hn::IfThenZeroElse(hn::Xor(x == zero, y < zero), splat<V>(kInfinity));
  return hn::IfThenElse(hn::Or(x == zero, hn::IsInf(x)), limit, hn::IfThenElse(x > zero, result, hn::NaN(d)));
}

/// The f32 vectors that `pow` takes: those with as many lanes as an f64 vector.
using PowTag = hn::Rebind<float, hn::ScalableTag<double>>;

/// 1 ulp, and exact where the result is an f32, because the logarithm is kept in f64.
template <class V>
HWY_INLINE V pow(V x, V y) {
  const hn::DFromV<V> d;
  const hn::Rebind<double, decltype(d)> wide;
  using Wide = hn::Vec<decltype(wide)>;
  const V zero = hn::Zero(d);
  const V size = hn::Abs(x);
  if (HWY_UNLIKELY(!hn::AllTrue(d, hn::And(hn::IsFinite(x), hn::IsFinite(y))))) {
    return by_lane(x, y, [](float base, float exponent) { return std::pow(base, exponent); });
  }
  V exponent;
  const Wide mantissa = hn::PromoteTo(wide, reduce_logarithm(size, exponent));
  exponent = hn::IfThenElse(size == zero, splat<V>(-kInfinity), exponent);
  // The series of 2 artanh, then of the exponential.
  const Wide s = (mantissa - splat<Wide>(1)) / (mantissa + splat<Wide>(1));
  const Wide natural = s * polynomial(s * s, 2.0, 2.0 / 3, 2.0 / 5, 2.0 / 7, 2.0 / 9, 2.0 / 11);
  const Wide binary = hn::MulAdd(natural, splat<Wide>(std::numbers::log2e), hn::PromoteTo(wide, exponent));
  const Wide product = clamp(binary * hn::PromoteTo(wide, y), -160.0, 130.0);
  const Wide whole = hn::Round(product);
  const Wide rest = polynomial((product - whole) * splat<Wide>(std::numbers::ln2), 1.0, 1.0, 1.0 / 2, 1.0 / 6,
                               1.0 / 24, 1.0 / 120, 1.0 / 720, 1.0 / 5040, 1.0 / 40320);
  V result = scale_by_exponent(hn::DemoteTo(d, rest), hn::DemoteTo(d, whole));
  const V half = y * splat<V>(0.5F);
  const auto integral = hn::Trunc(y) == y;
  result = hn::IfThenElse(hn::AndNot(hn::Trunc(half) == half, integral), hn::CopySign(result, x), result);
  result = hn::IfThenElse(hn::AndNot(integral, x < zero), hn::NaN(d), result);
  return hn::IfThenElse(y == zero, splat<V>(1), result);
}

}  // namespace weir::HWY_NAMESPACE::math
HWY_AFTER_NAMESPACE();

#endif
