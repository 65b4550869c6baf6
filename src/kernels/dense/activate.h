#pragma once

#include <cstdint>

#include "kernels/activation.h"

namespace weir {

using InPlaceActivation = void (*)(const Activation& activation, float* values, int64_t count);

/// The current target's loop for activations of this kind. Null for none and for a clamp, which tiles apply.
InPlaceActivation in_place_activation(Activation::Kind kind);

}  // namespace weir
