#pragma once

#include "base/function_ref.h"
#include "ops/builder.h"

namespace weir {

struct Differentiated {
  Exprs outputs;
  /// One for each of `xs`, zeros where no output depends on it. Null if its type carries no gradient.
  Exprs gradients;
};

/// Reverse-mode differentiation. Builds `function(xs)`, asks `seed` for the gradient of each output, any of
/// which may be null, and carries those back to `xs`.
///
/// `function` may use other values and cells freely, and its writes and effects happen once. The result is
/// made of ordinary ops, so it can be differentiated again. An op with no rule is an error that names it.
Differentiated differentiate(Builder& builder, const Exprs& xs, FunctionRef<Exprs(const Exprs& xs)> function,
                             FunctionRef<Exprs(const Exprs& outputs)> seed);

/// The gradients of `xs`, given those of `function`'s outputs.
Exprs pull_back(const Exprs& xs, FunctionRef<Exprs(const Exprs& xs)> function, const Exprs& output_gradients);

}  // namespace weir
