#pragma once

#include <cstdint>

#include "weir/dtype.h"

namespace weir {

/// Storage for IEEE binary16. Arithmetic happens in f32.
struct Float16 {
  uint16_t bits = 0;

  Float16() = default;
  explicit Float16(float value);
  explicit operator float() const;
};

/// Storage for the upper half of an f32.
struct BFloat16 {
  uint16_t bits = 0;

  BFloat16() = default;
  explicit BFloat16(float value);
  explicit operator float() const;
};

template <>
inline constexpr DType kDTypeOf<Float16> = DType::Float16;
template <>
inline constexpr DType kDTypeOf<BFloat16> = DType::BFloat16;

}  // namespace weir
