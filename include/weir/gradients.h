#pragma once

#include "weir/graph.h"

// A function is recorded before it is differentiated, even in eager mode, so its branches and loops on values
// are `cond`, `while_loop` and `scan`. The results are functions that may be differentiated again.
namespace weir::graphs {

/// `function` gives one real scalar. The result gives that, then its gradient by each argument.
WEIR_API Callable value_and_grad(Callable function);
/// The gradients alone.
WEIR_API Callable grad(Callable function);

/// `x`, through which no gradient flows.
inline Value stop_gradient(const Value& x) { return apply("stop_gradient", {x}); }

/// From the gradient of a result, the result and the arguments, to a gradient for each argument.
using GradientRule = std::function<Values(const Value& gradient, const Value& y, const Values& xs)>;
/// `y`, but its gradient flows to `xs` alone, as `rule` says.
WEIR_API Value with_gradient(const Value& y, const Values& xs, const GradientRule& rule);

}  // namespace weir::graphs
