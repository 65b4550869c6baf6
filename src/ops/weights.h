#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

#include "ops/primitive.h"

namespace weir {

/// Whether the node asks for its weights, input 1, to be kept as f16.
inline bool has_half_weights(const Binding& binding) { return binding.attributes().has("half_weights"); }

/// `Binding::pack` for those weights. `bytes` and `packer` are for f32; the result is narrowed if the node
/// asks.
Packed pack_weights(Binding& binding, std::string_view tag, int64_t bytes,
                    std::function<void(const float* from, float* to)> packer);

}  // namespace weir
