#pragma once

#include <complex>
#include <cstdint>
#include <type_traits>

#include "base/check.h"
#include "base/half.h"
#include "weir/dtype.h"

namespace weir {

template <>
inline constexpr DType kDTypeOf<std::complex<float>> = DType::Complex64;
template <>
inline constexpr DType kDTypeOf<std::complex<double>> = DType::Complex128;

template <class... Ts>
struct Types {};

template <class... As, class... Bs>
constexpr Types<As..., Bs...> operator|(Types<As...> /*a*/, Types<Bs...> /*b*/) {
  return {};
}

inline constexpr Types<bool> kBoolType;
inline constexpr Types<int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t>
    kIntegerTypes;
inline constexpr Types<Float16, BFloat16> kHalfTypes;
inline constexpr Types<float, double> kFloatTypes;
inline constexpr Types<std::complex<float>, std::complex<double>> kComplexTypes;
inline constexpr auto kRealTypes = kFloatTypes | kIntegerTypes;
inline constexpr auto kNumberTypes = kRealTypes | kComplexTypes;

/// Calls `body.operator()<T>()` for the listed `T` that `dtype` stands for, and refuses any other type:
/// `dispatch(kFloatTypes, dtype, [&]<class T>() { ... })`.
template <class First, class... Rest, class Body>
decltype(auto) dispatch(Types<First, Rest...> /*types*/, DType dtype, const Body& body) {
  if constexpr (sizeof...(Rest) > 0) {
    if (dtype != kDTypeOf<First>) return dispatch(Types<Rest...>{}, dtype, body);
  } else {
    if (dtype != kDTypeOf<First>) unsupported("element type {}", dtype);
  }
  return body.template operator()<First>();
}

}  // namespace weir
