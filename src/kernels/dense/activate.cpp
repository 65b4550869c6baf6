#include "kernels/dense/activate.h"

#include "kernels/target.h"

#define HWY_TARGET_INCLUDE "kernels/dense/activate.cpp"
#include <hwy/foreach_target.h>

#include "kernels/dense/tiles-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weir::HWY_NAMESPACE::dense {
namespace {

template <Activation::Kind kKind>
void activate_in_place(const Activation& activation, float* values, int64_t count) {
  const Vector alpha = hn::Set(Tag(), activation.alpha);
  const Vector beta = hn::Set(Tag(), activation.beta);
  for (; count > 0; count -= kLanes, values += kLanes) {
    const int64_t lanes = count < kLanes ? count : kLanes;
    store_up_to(activate_as<kKind>(load_up_to(values, lanes), alpha, beta), values, lanes);
  }
}

}  // namespace

InPlaceActivation choose_activation(Activation::Kind kind) {
  return with_activation_kind(kind,
                              []<Activation::Kind kKind>() HWY_ATTR { return &activate_in_place<kKind>; });
}

}  // namespace weir::HWY_NAMESPACE::dense
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weir {

InPlaceActivation in_place_activation(Activation::Kind kind) {
  if (kind == Activation::Kind::None || kind == Activation::Kind::Clamp) return nullptr;
  return WEIR_SIMD_FUNCTION(dense::choose_activation)(kind);
}

}  // namespace weir
#endif
