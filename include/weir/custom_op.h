#pragma once

#include <functional>
#include <string>
#include <vector>

#include "weir/value.h"

namespace weir::graphs {

/// An op of the user's own. Its functions may be called from any thread, and must have no side effects.
struct CustomOp {
  /// Such as "clamp(x: T) -> (y: T) {limit: float = 1}". The name may be that of an op which a file uses and
  /// Weir lacks.
  std::string signature;
  /// The outputs' types, from what is known of the inputs'.
  std::function<std::vector<Type>(const std::vector<Type>& inputs, const Attributes&)> infer;
  /// The inputs are dense, and last only for the call. The results must fit what `infer` said.
  std::function<std::vector<Tensor>(const std::vector<Tensor>& inputs, const Attributes&)> kernel;
  /// Optional. For each input its gradient, or null, written with ordinary ops.
  std::function<Values(const Values& inputs, const Values& outputs, const Values& output_gradients,
                       const Attributes&)>
      gradient;
};

/// For the life of the process. A name can be registered once.
WEIR_API void register_op(CustomOp op);

}  // namespace weir::graphs
