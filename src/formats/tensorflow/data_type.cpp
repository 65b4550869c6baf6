#include "formats/tensorflow/data_type.h"

#include <algorithm>
#include <array>

namespace weir::tensorflow {

namespace {

struct DataType {
  std::string_view name;
  DType dtype = DType::Unknown;
};

/// By number.
constexpr auto kDataTypes = std::to_array<DataType>({
    {"DT_INVALID"},
    {"DT_FLOAT", DType::Float32},
    {"DT_DOUBLE", DType::Float64},
    {"DT_INT32", DType::Int32},
    {"DT_UINT8", DType::UInt8},
    {"DT_INT16", DType::Int16},
    {"DT_INT8", DType::Int8},
    {"DT_STRING", DType::String},
    {"DT_COMPLEX64", DType::Complex64},
    {"DT_INT64", DType::Int64},
    {"DT_BOOL", DType::Bool},
    {"DT_QINT8", DType::Int8},
    {"DT_QUINT8", DType::UInt8},
    {"DT_QINT32", DType::Int32},
    {"DT_BFLOAT16", DType::BFloat16},
    {"DT_QINT16", DType::Int16},
    {"DT_QUINT16", DType::UInt16},
    {"DT_UINT16", DType::UInt16},
    {"DT_COMPLEX128", DType::Complex128},
    {"DT_HALF", DType::Float16},
    {"DT_RESOURCE", DType::Handle},
    {"DT_VARIANT", DType::List},
    {"DT_UINT32", DType::UInt32},
    {"DT_UINT64", DType::UInt64},
    {"DT_FLOAT8_E5M2"},
    {"DT_FLOAT8_E4M3FN"},
    {"DT_FLOAT8_E4M3FNUZ"},
    {"DT_FLOAT8_E4M3B11FNUZ"},
    {"DT_FLOAT8_E5M2FNUZ"},
    {"DT_INT4"},
    {"DT_UINT4"},
});

}  // namespace

DType dtype_from_number(int64_t number) {
  if (number > kReferenceTypeOffset) number -= kReferenceTypeOffset;
  return number >= 0 && number < std::ssize(kDataTypes) ? kDataTypes[number].dtype : DType::Unknown;
}

int64_t number_of(DType dtype) {
  const auto* const found = std::ranges::find_if(kDataTypes, [&](const DataType& type) {
    return type.dtype == dtype && !type.name.starts_with("DT_Q");
  });
  return found == kDataTypes.end() ? 0 : found - kDataTypes.begin();
}

std::string data_type_name(int64_t number) {
  const bool is_reference = number > kReferenceTypeOffset;
  const int64_t plain = is_reference ? number - kReferenceTypeOffset : number;
  if (plain < 0 || plain >= std::ssize(kDataTypes)) return std::to_string(number);
  return std::string(kDataTypes[plain].name) + (is_reference ? "_REF" : "");
}

int64_t data_type_number(std::string_view name) {
  constexpr std::string_view kSuffix = "_REF";
  const bool is_reference = name.ends_with(kSuffix);
  if (is_reference) name.remove_suffix(kSuffix.size());
  const auto* const found = std::ranges::find(kDataTypes, name, &DataType::name);
  if (found == kDataTypes.end()) return -1;
  return (found - kDataTypes.begin()) + (is_reference ? kReferenceTypeOffset : 0);
}

}  // namespace weir::tensorflow
