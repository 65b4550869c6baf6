#pragma once

#include <span>
#include <string_view>

#include "base/function_ref.h"
#include "weir/value.h"

namespace weir::graphs {

/// Runs an op on eager values, none of them literal, by a plan that this thread keeps. Hands each result to
/// `take`.
void run_eagerly(std::string_view op, std::span<const Value> inputs, const Attributes& attributes,
                 const NodeOptions& options, FunctionRef<void(Value&&)> take);

/// A literal as a tensor of `dtype`, or of its own default type if that is unknown. Any other value stays.
Value settle_literal(const Value& value, DType dtype = DType::Unknown);

/// A result of the op `create` with the strides that its attribute "order" asks for.
Tensor in_order(const Tensor& zeros, std::string_view order);

}  // namespace weir::graphs
