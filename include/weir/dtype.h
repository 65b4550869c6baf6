#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "weir/export.h"

namespace weir {

/// The type of a tensor's elements.
enum class DType : uint8_t {
  Unknown,
  Bool,
  Int8,
  Int16,
  Int32,
  Int64,
  UInt8,
  UInt16,
  UInt32,
  UInt64,
  Float16,
  BFloat16,
  Float32,
  Float64,
  Complex64,
  Complex128,
  String,     ///< Each element is a `std::string_view` of bytes that the tensor keeps alive.
  List,       ///< A scalar that holds a sequence of tensors.
  Object,     ///< A scalar that holds something opaque, such as a lookup table.
  Handle,     ///< Names a variable or another mutable cell.
  Reference,  ///< A handle that stands for its cell's value, read when the consumer runs.
};

/// The NumPy name, such as "float32".
WEIR_API std::string_view dtype_name(DType dtype);
WEIR_API std::optional<DType> dtype_from_name(std::string_view name);
WEIR_API size_t element_size(DType dtype);

constexpr bool is_signed_integer(DType t) { return t >= DType::Int8 && t <= DType::Int64; }
constexpr bool is_unsigned_integer(DType t) { return t >= DType::UInt8 && t <= DType::UInt64; }
constexpr bool is_integer(DType t) { return is_signed_integer(t) || is_unsigned_integer(t); }
constexpr bool is_half(DType t) { return t == DType::Float16 || t == DType::BFloat16; }
constexpr bool is_float(DType t) { return t >= DType::Float16 && t <= DType::Float64; }
constexpr bool is_complex(DType t) { return t == DType::Complex64 || t == DType::Complex128; }
/// Whether the elements are plain numbers (or booleans), which own nothing.
constexpr bool is_numeric(DType t) { return t >= DType::Bool && t <= DType::Complex128; }

/// The `DType` of a C++ type.
template <class T>
inline constexpr DType kDTypeOf = DType::Unknown;
// clang-format off
template <> inline constexpr DType kDTypeOf<bool> = DType::Bool;
template <> inline constexpr DType kDTypeOf<int8_t> = DType::Int8;
template <> inline constexpr DType kDTypeOf<int16_t> = DType::Int16;
template <> inline constexpr DType kDTypeOf<int32_t> = DType::Int32;
template <> inline constexpr DType kDTypeOf<int64_t> = DType::Int64;
template <> inline constexpr DType kDTypeOf<uint8_t> = DType::UInt8;
template <> inline constexpr DType kDTypeOf<uint16_t> = DType::UInt16;
template <> inline constexpr DType kDTypeOf<uint32_t> = DType::UInt32;
template <> inline constexpr DType kDTypeOf<uint64_t> = DType::UInt64;
template <> inline constexpr DType kDTypeOf<float> = DType::Float32;
template <> inline constexpr DType kDTypeOf<double> = DType::Float64;
template <> inline constexpr DType kDTypeOf<std::string_view> = DType::String;
// clang-format on

}  // namespace weir
