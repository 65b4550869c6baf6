#include "formats/onnx/types.h"

#include <algorithm>
#include <array>

#include "base/check.h"
#include "formats/onnx/fields.h"
#include "formats/wire.h"

namespace weir::onnx {
namespace {

using enum DType;
constexpr std::array kTypes{Unknown, Float32, UInt8,   Int8,   UInt16, Int16,     Int32,      Int64,   String,
                            Bool,    Float16, Float64, UInt32, UInt64, Complex64, Complex128, BFloat16};

void read_shape(std::string_view message, ValueInfo& info) {
  Dims dims;
  info.dim_names.clear();
  for (const std::string_view dimension : wire::find_all(message, shape_proto::kDim)) {
    dims.push_back(kUnknownDim);
    info.dim_names.emplace_back();
    for (wire::Reader in(dimension); in.next();) {
      // Exporters write any negative size for one that is free.
      if (in.field() == shape_proto::kDimValue) dims.back() = std::max(in.integer(), kUnknownDim);
      if (in.field() == shape_proto::kDimParam) info.dim_names.back() = in.bytes();
    }
  }
  info.type.shape = dims;
}

void read_tensor_type(std::string_view message, ValueInfo& info) {
  for (wire::Reader in(message); in.next();) {
    if (in.field() == type_proto::kElement && in.integer() != 0) info.type.dtype = element_type(in.integer());
    if (in.field() == type_proto::kShape) read_shape(in.bytes(), info);
  }
}

void read_type(std::string_view message, bool is_element, ValueInfo& info) {
  for (wire::Reader in(message); in.next();) {
    switch (in.field()) {
      case type_proto::kTensor:
        read_tensor_type(in.bytes(), info);
        break;
      case type_proto::kSequence: {
        if (is_element) unsupported("a sequence of sequences");
        ValueInfo element;
        read_type(wire::find_bytes(in.bytes(), type_proto::kElement), true, element);
        info.type = {DType::List, Shape::scalar()};
        info.type.list = std::make_shared<ListType>(ListType{element.type.dtype, element.type.shape});
        break;
      }
      case type_proto::kMap:
        unsupported("a map type");
      case type_proto::kOpaque:
        unsupported("an opaque type");
      case type_proto::kSparseTensor:
        unsupported("a sparse tensor type");
      case type_proto::kOptional:
        unsupported("an optional type");
      default:
        break;
    }
  }
}

}  // namespace

DType element_type(int64_t code) {
  static constexpr std::array kNarrowTypes{
      "float8e4m3fn", "float8e4m3fnuz", "float8e5m2", "float8e5m2fnuz", "uint4",
      "int4",         "float4e2m1",     "float8e8m0", "uint2",          "int2"};
  check(code > 0, "{} is not an element type", code);
  if (code < std::ssize(kTypes)) return kTypes[code];
  const int64_t narrow = code - std::ssize(kTypes);
  unsupported("element type {}", narrow < std::ssize(kNarrowTypes) ? kNarrowTypes[narrow] : to_text(code));
}

int64_t type_code(DType dtype) {
  const auto* found = std::ranges::find(kTypes, dtype);
  if (found == kTypes.end()) unsupported("a tensor of {}", dtype);
  return found - kTypes.begin();
}

std::string_view value_info_name(std::string_view message) {
  return wire::find_bytes(message, value_info_proto::kName);
}

ValueInfo read_value_info(std::string_view message) {
  ValueInfo info{value_info_name(message)};
  try {
    for (wire::Reader in(message); in.next();) {
      if (in.field() == value_info_proto::kType) {
        read_type(in.bytes(), false, info);
      } else if (in.field() != value_info_proto::kName) {
        info.unknown_fields += in.encoded();
      }
    }
  } catch (const Error& error) {
    throw error.within(format("value '{}'", info.name));
  }
  return info;
}

}  // namespace weir::onnx
