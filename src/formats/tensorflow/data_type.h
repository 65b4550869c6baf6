#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "weir/dtype.h"

namespace weir::tensorflow {

/// A `DataType` number plus this is a reference to that type.
inline constexpr int64_t kReferenceTypeOffset = 100;

/// From TensorFlow's `DataType` number. A quantised type gives the integer that stores it, a reference the
/// type that it refers to, `resource` gives `Handle` and `variant` gives `List`. `Unknown` if Weir lacks it.
DType dtype_from_number(int64_t number);
/// The reverse, never a quantised type. Zero if TensorFlow lacks it.
int64_t number_of(DType dtype);
/// Such as "DT_FLOAT", or the digits of a number that has no name.
std::string data_type_name(int64_t number);
/// From a name such as "DT_FLOAT". Negative if there is no such type.
int64_t data_type_number(std::string_view name);

}  // namespace weir::tensorflow
