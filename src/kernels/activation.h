#pragma once

#include <cstdint>
#include <limits>

namespace weir {

/// A function of one number that a kernel can apply to its results before it stores them.
struct Activation {
  enum class Kind : uint8_t {
    None,
    Clamp,      ///< min(max(x, alpha), beta)
    LeakyRelu,  ///< x < 0 ? alpha x : x
    Elu,        ///< beta (x < 0 ? alpha (e^x - 1) : x)
    Sigmoid,
    Tanh,
    HardSigmoid,  ///< alpha x + beta, clamped to [0, 1]
    Swish,        ///< x sigmoid(alpha x)
    HardSwish,    ///< x HardSigmoid(x)
    Gelu,         ///< x (1 + erf(x / √2)) / 2
    GeluTanh,     ///< x (1 + tanh(√(2/π) (x + 0.044715 x³))) / 2
    Softplus,     ///< log(1 + e^x)
  };

  Kind kind = Kind::None;
  float alpha = 0;
  float beta = 0;

  static constexpr Activation relu() { return {Kind::Clamp, 0, std::numeric_limits<float>::infinity()}; }

  friend bool operator==(const Activation&, const Activation&) = default;
};

}  // namespace weir
