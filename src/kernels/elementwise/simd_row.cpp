// The rows that models spend their time in: f32, and what leads to and from it.

#include <algorithm>
#include <cmath>
#include <type_traits>

#include "base/half.h"
#include "kernels/elementwise/row.h"
#include "kernels/target.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/elementwise/simd_row.cpp"
#include <hwy/foreach_target.h>

#include "kernels/activation-inl.h"
#include "kernels/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weir::HWY_NAMESPACE {
namespace {

using Op = ElementOp;
using Floats = hn::ScalableTag<float>;
using math::splat;

// A bool or a uint8 is one byte in memory and a 32-bit lane in a vector.

template <class D>
HWY_INLINE hn::Vec<D> load(D d, const float* from) {
  return hn::LoadU(d, from);
}

template <class D>
HWY_INLINE auto load(D /*d*/, const int32_t* from) {
  return hn::LoadU(hn::RebindToSigned<D>(), from);
}

template <class D>
HWY_INLINE auto load(D /*d*/, const uint8_t* from) {
  return hn::PromoteTo(hn::RebindToSigned<D>(), hn::LoadU(hn::Rebind<uint8_t, D>(), from));
}

template <class V>
HWY_INLINE void store(V value, hn::TFromV<V>* to) {
  hn::StoreU(value, hn::DFromV<V>(), to);
}

template <class V>
HWY_INLINE void store(V value, uint8_t* to) {
  const hn::Rebind<uint8_t, hn::DFromV<V>> bytes;
  hn::StoreU(hn::DemoteTo(bytes, value), bytes, to);
}

/// One operand of a row. A repeated element is read from a vector's worth of copies, so that one loop serves
/// every mix of operands.
template <class D, class T>
class Operand {
 public:
  HWY_INLINE Operand(const void* data, int64_t step, T* copies)
      : data_(step != 0 ? static_cast<const T*>(data) : copies), step_(step) {
    const hn::Rebind<T, D> d;
    hn::StoreU(hn::Set(d, *static_cast<const T*>(data)), d, copies);
  }

  HWY_INLINE auto at(int64_t index) const { return load(D(), data_ + index * step_); }

  HWY_INLINE auto first(int64_t count) const {
    if constexpr (sizeof(T) == 1) {
      std::array<T, kLanesOf<D>> padded{};
      std::copy_n(data_, count, padded.begin());
      return load(D(), padded.data());
    } else {
      return load_first(hn::Rebind<T, D>(), data_, count);
    }
  }

 private:
  const T* data_;
  int64_t step_;
};

template <class D, class Out, class Function, class... Operands>
HWY_INLINE void map_row(Out* out, int64_t count, const Function& function, const Operands&... operands) {
  constexpr int64_t kLanes = kLanesOf<D>;
  // The last vector overlaps the one before it. It goes first, as `out` may be an operand.
  const int64_t last = count - kLanes;
  const auto tail = function((last >= 0 ? operands.at(last) : operands.first(count))...);
  for (int64_t i = 0; i < last; i += kLanes) store(function(operands.at(i)...), out + i);
  if (last >= 0) {
    store(tail, out + last);
  } else if constexpr (sizeof(Out) == 1) {
    std::array<Out, kLanes> padded{};
    store(tail, padded.data());
    std::copy_n(padded.begin(), count, out);
  } else {
    store_first(tail, hn::Rebind<Out, D>(), out, count);
  }
}

template <class V>
HWY_INLINE auto as_bools(hn::Mask<hn::DFromV<V>> mask) {
  return hn::Neg(math::bits_of(hn::VecFromMask(hn::DFromV<V>(), mask)));
}

template <Op kOp, class Out, class V>
HWY_INLINE auto apply(V x) {
  const hn::Rebind<float, hn::DFromV<V>> floats;
  if constexpr (kOp == Op::Cast && std::is_same_v<Out, float>) {
    return hn::ConvertTo(floats, x);
  } else if constexpr (kOp == Op::Cast) {
    const V fitting = hn::IfThenElse(hn::Abs(x) < splat<V>(0x1p31F), x, splat<V>(-0x1p31F));
    return hn::ConvertTo(hn::RebindToSigned<decltype(floats)>(), fitting);
  } else if constexpr (kOp == Op::Sign) {
    return hn::IfThenElse(hn::Abs(x) > splat<V>(0), hn::CopySign(splat<V>(1), x), x);
  }
  // clang-format off
  else if constexpr (kOp == Op::Negate) { return hn::Neg(x); }
  else if constexpr (kOp == Op::Abs) { return hn::Abs(x); }
  else if constexpr (kOp == Op::Square) { return x * x; }
  else if constexpr (kOp == Op::Reciprocal) { return splat<V>(1) / x; }
  else if constexpr (kOp == Op::Sqrt) { return hn::Sqrt(x); }
  else if constexpr (kOp == Op::Rsqrt) { return splat<V>(1) / hn::Sqrt(x); }
  else if constexpr (kOp == Op::Exp) { return math::exp(x); }
  else if constexpr (kOp == Op::Expm1) { return math::expm1(x); }
  else if constexpr (kOp == Op::Log) { return math::log(x); }
  else if constexpr (kOp == Op::Log1p) { return math::log1p(x); }
  else if constexpr (kOp == Op::Sin) { return math::sin(x); }
  else if constexpr (kOp == Op::Cos) { return math::cos(x); }
  else if constexpr (kOp == Op::Atan) { return math::atan2(x, splat<V>(1)); }
  else if constexpr (kOp == Op::Erf) { return math::erf(x); }
  else if constexpr (kOp == Op::Floor) { return hn::Floor(x); }
  else if constexpr (kOp == Op::Ceil) { return hn::Ceil(x); }
  else if constexpr (kOp == Op::Round) { return hn::Round(x); }
  // clang-format on
}

template <Op kOp, class V>
HWY_INLINE auto apply(V a, V b) {
  // clang-format off
  if constexpr (kOp == Op::Add) { return a + b; }
  else if constexpr (kOp == Op::Subtract) { return a - b; }
  else if constexpr (kOp == Op::Multiply) { return a * b; }
  else if constexpr (kOp == Op::Divide) { return a / b; }
  else if constexpr (kOp == Op::Power) { return math::pow(a, b); }
  else if constexpr (kOp == Op::Maximum) { return math::maximum(a, b); }
  else if constexpr (kOp == Op::Minimum) { return math::minimum(a, b); }
  else if constexpr (kOp == Op::Atan2) { return math::atan2(a, b); }
  else if constexpr (kOp == Op::Hypot) { return math::hypot(a, b); }
  else if constexpr (kOp == Op::LeakyRelu) { return activate_as<Activation::Kind::LeakyRelu>(a, b, b); }
  else if constexpr (kOp == Op::Equal) { return as_bools<V>(a == b); }
  else if constexpr (kOp == Op::NotEqual) { return as_bools<V>(hn::Not(a == b)); }
  else if constexpr (kOp == Op::Less) { return as_bools<V>(a < b); }
  else if constexpr (kOp == Op::LessEqual) { return as_bools<V>(a <= b); }
  // clang-format on
}

template <class T>
using Copies = std::array<T, kLanesOf<Floats>>;

template <Op kOp, class In = float, class Out = In>
bool unary(const RowParameters& parameters, void* out, const void* a, const void* /*b*/, const void* /*c*/,
           int64_t count) {
  HWY_ALIGN Copies<In> copies;
  map_row<Floats>(
      static_cast<Out*>(out), count, [](auto x) HWY_ATTR { return apply<kOp, Out>(x); },
      Operand<Floats, In>(a, parameters.steps[0], copies.data()));
  return true;
}

template <Activation::Kind kKind>
bool activation(const RowParameters& parameters, void* out, const void* a, const void* /*b*/,
                const void* /*c*/, int64_t count) {
  HWY_ALIGN Copies<float> copies;
  const auto alpha = hn::Set(Floats(), parameters.activation.alpha);
  const auto beta = hn::Set(Floats(), parameters.activation.beta);
  map_row<Floats>(
      static_cast<float*>(out), count, [&](auto x) HWY_ATTR { return activate_as<kKind>(x, alpha, beta); },
      Operand<Floats, float>(a, parameters.steps[0], copies.data()));
  return true;
}

template <Op kOp, class In = float, class Out = In, class D = Floats>
bool binary(const RowParameters& parameters, void* out, const void* a, const void* b, const void* /*c*/,
            int64_t count) {
  HWY_ALIGN std::array<Copies<In>, 2> copies;
  map_row<D>(
      static_cast<Out*>(out), count, [](auto left, auto right) HWY_ATTR { return apply<kOp>(left, right); },
      Operand<D, In>(a, parameters.steps[0], copies[0].data()),
      Operand<D, In>(b, parameters.steps[1], copies[1].data()));
  return true;
}

bool power(const RowParameters& parameters, void* out, const void* a, const void* b, const void* c,
           int64_t count) {
  // Powers that may come out whole, as 81 ^ 0.25 does, take the exact way.
  const float exponent = *static_cast<const float*>(b);
  if (parameters.steps[1] != 0 || !(std::abs(exponent) < 4) || std::trunc(4 * exponent) == 4 * exponent) {
    return binary<Op::Power, float, float, math::PowTag>(parameters, out, a, b, c, count);
  }
  HWY_ALIGN Copies<float> copies;
  map_row<Floats>(
      static_cast<float*>(out), count,
      [=](auto x) HWY_ATTR { return math::fractional_power(x, hn::Set(Floats(), exponent)); },
      Operand<Floats, float>(a, parameters.steps[0], copies.data()));
  return true;
}

/// Converts whole vectors with `convert(from, to)`, and leaves the rest to the scalar cast.
template <class From, class To, class Convert>
HWY_INLINE bool cast_vectors(const RowParameters& parameters, void* out, const void* a, int64_t count,
                             const Convert& convert) {
  const auto* from = static_cast<const From*>(a);
  auto* to = static_cast<To*>(out);
  int64_t i = 0;
  for (; i + kLanesOf<Floats> <= count * parameters.steps[0]; i += kLanesOf<Floats>)
    convert(from + i, to + i);
  for (; i < count; ++i) to[i] = static_cast<To>(from[i * parameters.steps[0]]);
  return true;
}

template <class Half>
bool widen(const RowParameters& parameters, void* out, const void* a, const void* /*b*/, const void* /*c*/,
           int64_t count) {
  using Lane = std::conditional_t<std::is_same_v<Half, Float16>, hwy::float16_t, hwy::bfloat16_t>;
  return cast_vectors<Half, float>(parameters, out, a, count, [](const Half* from, float* to) HWY_ATTR {
    const hn::Rebind<Lane, Floats> halves;
    store(
        hn::PromoteTo(Floats(), hn::BitCast(halves, hn::LoadU(hn::Rebind<uint16_t, Floats>(), &from->bits))),
        to);
  });
}

template <class Half>
bool narrow(const RowParameters& parameters, void* out, const void* a, const void* /*b*/, const void* /*c*/,
            int64_t count) {
  return cast_vectors<float, Half>(parameters, out, a, count, [](const float* from, Half* to) HWY_ATTR {
    const hn::Rebind<uint16_t, Floats> words;
    const auto x = load(Floats(), from);
    if constexpr (std::is_same_v<Half, Float16>) {
      hn::StoreU(hn::BitCast(words, hn::DemoteTo(hn::Rebind<hwy::float16_t, Floats>(), x)), words, &to->bits);
    } else {
      // Highway's own conversion cuts, where this must round to even.
      const auto bits = math::bits_of(hn::IfThenElse(x == x, x, hn::CopySign(hn::Set(Floats(), NAN), x)));
      using Bits = std::remove_const_t<decltype(bits)>;
      const Bits rounded = bits + splat<Bits>(0x7fff) + hn::And(hn::ShiftRight<16>(bits), splat<Bits>(1));
      hn::StoreU(hn::DemoteTo(words, hn::And(hn::ShiftRight<16>(rounded), splat<Bits>(0xffff))), words,
                 &to->bits);
    }
  });
}

template <Op kOp, class First>
bool ternary(const RowParameters& parameters, void* out, const void* a, const void* b, const void* c,
             int64_t count) {
  HWY_ALIGN Copies<First> first_copies;
  HWY_ALIGN std::array<Copies<float>, 2> copies;
  const auto function = [](auto first, auto second, auto third) HWY_ATTR {
    if constexpr (kOp == Op::Select) {
      return hn::IfThenElse(hn::RebindMask(Floats(), first == splat<decltype(first)>(0)), third, second);
    } else {
      return hn::MulAdd(first, second, third);
    }
  };
  map_row<Floats>(static_cast<float*>(out), count, function,
                  Operand<Floats, First>(a, parameters.steps[0], first_copies.data()),
                  Operand<Floats, float>(b, parameters.steps[1], copies[0].data()),
                  Operand<Floats, float>(c, parameters.steps[2], copies[1].data()));
  return true;
}

/// The real (0) or imaginary (1) parts of complex numbers.
template <int kPart>
bool complex_part(const RowParameters& parameters, void* out, const void* a, const void* /*b*/,
                  const void* /*c*/, int64_t count) {
  const Floats d;
  const auto* pairs = static_cast<const float*>(a);
  auto* parts = static_cast<float*>(out);
  const int64_t step = parameters.steps[0];
  int64_t i = 0;
  for (; i + kLanesOf<Floats> <= count * step; i += kLanesOf<Floats>) {
    const auto low = hn::LoadU(d, pairs + 2 * i);
    const auto high = hn::LoadU(d, pairs + 2 * i + kLanesOf<Floats>);
    store(kPart == 0 ? hn::ConcatEven(d, high, low) : hn::ConcatOdd(d, high, low), parts + i);
  }
  for (; i < count; ++i) parts[i] = pairs[2 * i * step + kPart];
  return true;
}

bool make_complex(const RowParameters& parameters, void* out, const void* a, const void* b, const void* /*c*/,
                  int64_t count) {
  HWY_ALIGN std::array<Copies<float>, 2> copies;
  const Operand<Floats, float> real(a, parameters.steps[0], copies[0].data());
  const Operand<Floats, float> imaginary(b, parameters.steps[1], copies[1].data());
  auto* pairs = static_cast<float*>(out);
  int64_t i = 0;
  for (; i + kLanesOf<Floats> <= count; i += kLanesOf<Floats>) {
    hn::StoreInterleaved2(real.at(i), imaginary.at(i), Floats(), pairs + 2 * i);
  }
  for (; i < count; ++i) {
    pairs[2 * i] = static_cast<const float*>(a)[i * parameters.steps[0]];
    pairs[2 * i + 1] = static_cast<const float*>(b)[i * parameters.steps[1]];
  }
  return true;
}

RowFunction float32_row(Op op, Activation::Kind kind) {
  // clang-format off
  switch (op) {
    case Op::Activate:
      return with_activation_kind(kind, []<Activation::Kind kKind>() HWY_ATTR { return &activation<kKind>; });
    case Op::Tanh: return activation<Activation::Kind::Tanh>;
    case Op::Sigmoid: return activation<Activation::Kind::Sigmoid>;
    case Op::Softplus: return activation<Activation::Kind::Softplus>;
    case Op::Negate: return unary<Op::Negate>;
    case Op::Abs: return unary<Op::Abs>;
    case Op::Sign: return unary<Op::Sign>;
    case Op::Square: return unary<Op::Square>;
    case Op::Reciprocal: return unary<Op::Reciprocal>;
    case Op::Sqrt: return unary<Op::Sqrt>;
    case Op::Rsqrt: return unary<Op::Rsqrt>;
    case Op::Exp: return unary<Op::Exp>;
    case Op::Expm1: return unary<Op::Expm1>;
    case Op::Log: return unary<Op::Log>;
    case Op::Log1p: return unary<Op::Log1p>;
    case Op::Sin: return unary<Op::Sin>;
    case Op::Cos: return unary<Op::Cos>;
    case Op::Atan: return unary<Op::Atan>;
    case Op::Erf: return unary<Op::Erf>;
    case Op::Floor: return unary<Op::Floor>;
    case Op::Ceil: return unary<Op::Ceil>;
    case Op::Round: return unary<Op::Round>;
    case Op::Add: return binary<Op::Add>;
    case Op::Subtract: return binary<Op::Subtract>;
    case Op::Multiply: return binary<Op::Multiply>;
    case Op::Divide: return binary<Op::Divide>;
    case Op::Maximum: return binary<Op::Maximum>;
    case Op::Minimum: return binary<Op::Minimum>;
    case Op::Atan2: return binary<Op::Atan2>;
    case Op::Hypot: return binary<Op::Hypot>;
    case Op::LeakyRelu: return binary<Op::LeakyRelu>;
    case Op::Equal: return binary<Op::Equal, float, uint8_t>;
    case Op::NotEqual: return binary<Op::NotEqual, float, uint8_t>;
    case Op::Less: return binary<Op::Less, float, uint8_t>;
    case Op::LessEqual: return binary<Op::LessEqual, float, uint8_t>;
    case Op::Power: return power;
    case Op::Complex: return make_complex;
    case Op::Select: return ternary<Op::Select, uint8_t>;
    case Op::MultiplyAdd: return ternary<Op::MultiplyAdd, float>;
    default: return nullptr;
  }
  // clang-format on
}

RowFunction int32_row(Op op) {
  // clang-format off
  switch (op) {
    case Op::Add: return binary<Op::Add, int32_t>;
    case Op::Subtract: return binary<Op::Subtract, int32_t>;
    case Op::Multiply: return binary<Op::Multiply, int32_t>;
    case Op::Equal: return binary<Op::Equal, int32_t, uint8_t>;
    case Op::Less: return binary<Op::Less, int32_t, uint8_t>;
    default: return nullptr;
  }
  // clang-format on
}

RowFunction conversion_row(DType from, DType to) {
  if (from == DType::Float32 && to == DType::Int32) return unary<Op::Cast, float, int32_t>;
  if (from == DType::Float32 && to == DType::BFloat16) return narrow<BFloat16>;
  if (from == DType::BFloat16 && to == DType::Float32) return widen<BFloat16>;
#if HWY_TARGET != HWY_SSSE3  // Highway emulates f16 there, without infinities or NaN.
  if (from == DType::Float32 && to == DType::Float16) return narrow<Float16>;
  if (from == DType::Float16 && to == DType::Float32) return widen<Float16>;
#endif
  if (to != DType::Float32) return nullptr;
  if (from == DType::Int32) return unary<Op::Cast, int32_t, float>;
  return from == DType::UInt8 || from == DType::Bool ? unary<Op::Cast, uint8_t, float> : nullptr;
}

RowFunction choose_row(Op op, DType operands, DType result, Activation::Kind kind) {
  if (op == Op::Cast) return conversion_row(operands, result);
  if (operands == DType::Float32) return float32_row(op, kind);
  if (operands == DType::Int32) return int32_row(op);
  if (operands == DType::Complex64 && op == Op::Real) return complex_part<0>;
  if (operands == DType::Complex64 && op == Op::Imag) return complex_part<1>;
  return nullptr;
}

}  // namespace
}  // namespace weir::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weir {

RowFunction simd_row(ElementOp op, DType operands, DType result, Activation::Kind activation) {
  return WEIR_SIMD_FUNCTION(choose_row)(op, operands, result, activation);
}

}  // namespace weir
#endif
