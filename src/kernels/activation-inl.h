// Applies an `Activation` to f32 vectors. Compiled once for each Highway target.

#if defined(WEIR_KERNELS_ACTIVATION_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef WEIR_KERNELS_ACTIVATION_INL_H_
#undef WEIR_KERNELS_ACTIVATION_INL_H_
#else
#define WEIR_KERNELS_ACTIVATION_INL_H_
#endif

#include "kernels/activation.h"
#include "kernels/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weir::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// For a loop that has chosen the kind already. `alpha` and `beta` hold the parameters in every lane.
template <Activation::Kind kKind, class V>
HWY_INLINE V activate_as(V x, [[maybe_unused]] V alpha, [[maybe_unused]] V beta) {
  using Kind = Activation::Kind;
  using math::splat;
  if constexpr (kKind == Kind::Clamp) {
    return math::at_most(math::at_least(x, alpha), beta);
  } else if constexpr (kKind == Kind::LeakyRelu) {
    return hn::IfThenElse(x < splat<V>(0), alpha * x, x);
  } else if constexpr (kKind == Kind::Elu) {
    const V below = alpha * math::expm1_of_moderate(math::clamp(x, -20.0F, 0.0F));
    return beta * hn::IfThenElse(x < splat<V>(0), below, x);
  } else if constexpr (kKind == Kind::Sigmoid) {
    return math::sigmoid(x);
  } else if constexpr (kKind == Kind::Tanh) {
    return math::tanh(x);
  } else if constexpr (kKind == Kind::HardSigmoid) {
    return math::clamp(hn::MulAdd(alpha, x, beta), 0.0F, 1.0F);
  } else if constexpr (kKind == Kind::Swish) {
    return x * math::sigmoid(alpha * x);
  } else if constexpr (kKind == Kind::HardSwish) {
    return x * activate_as<Kind::HardSigmoid>(x, alpha, beta);
  } else if constexpr (kKind == Kind::Gelu) {
    return math::gelu(x);
  } else if constexpr (kKind == Kind::GeluTanh) {
    // (1 + tanh(u)) / 2 = sigmoid(2u)
    return x * math::sigmoid(x * math::polynomial(x * x, 1.5957691F, 0.071354814F));
  } else if constexpr (kKind == Kind::Softplus) {
    return math::softplus(x);
  } else {
    return x;
  }
}

/// Calls `body.operator()<kKind>()` with `kind` as a constant, to keep the choice out of a loop.
template <class Body>
HWY_INLINE auto with_activation_kind(Activation::Kind kind, const Body& body) {
  using Kind = Activation::Kind;
  // clang-format off
  switch (kind) {
    case Kind::None: break;
    case Kind::Clamp: return body.template operator()<Kind::Clamp>();
    case Kind::LeakyRelu: return body.template operator()<Kind::LeakyRelu>();
    case Kind::Elu: return body.template operator()<Kind::Elu>();
    case Kind::Sigmoid: return body.template operator()<Kind::Sigmoid>();
    case Kind::Tanh: return body.template operator()<Kind::Tanh>();
    case Kind::HardSigmoid: return body.template operator()<Kind::HardSigmoid>();
    case Kind::Swish: return body.template operator()<Kind::Swish>();
    case Kind::HardSwish: return body.template operator()<Kind::HardSwish>();
    case Kind::Gelu: return body.template operator()<Kind::Gelu>();
    case Kind::GeluTanh: return body.template operator()<Kind::GeluTanh>();
    case Kind::Softplus: return body.template operator()<Kind::Softplus>();
  }
  // clang-format on
  return body.template operator()<Kind::None>();
}

/// Any activation of one vector. Out of line, so a call spills the caller's vector registers: a register tile
/// should use `activate_as` for a clamp, and apply the other kinds to what it has stored.
template <class V>
HWY_NOINLINE V activate(const Activation& activation, V x) {
  return with_activation_kind(activation.kind, [&]<Activation::Kind kKind>() HWY_ATTR {
    return activate_as<kKind>(x, math::splat<V>(activation.alpha), math::splat<V>(activation.beta));
  });
}

}  // namespace weir::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
