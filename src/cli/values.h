#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "weir/tensor.h"

namespace weir::cli {

/// A real tensor rounded to a floating-point type.
Tensor to_float_type(const Tensor& tensor, DType dtype);

/// `count` rows along a new first axis that all show `tensor`.
Tensor repeated(const Tensor& tensor, int64_t count);

/// Tensors of one type and shape, along a new axis.
Tensor stacked(std::span<const Tensor> tensors, int axis);

/// Element `index` of a dense tensor, as a person reads it.
std::string element_text(const Tensor& tensor, int64_t index);

}  // namespace weir::cli
