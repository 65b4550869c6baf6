#pragma once

#include <string>
#include <vector>

#include "base/function_ref.h"
#include "ops/builder.h"
#include "weir/error.h"

namespace weir::ops {

// The callbacks below may use outer values and cells freely, and may be called several times. An error
// that one throws is raised only by a step that takes that path.

/// `predicate` is a boolean with one element. If it is a constant, only the branch taken is built.
Exprs cond(Expr predicate, FunctionRef<Exprs()> then_branch, FunctionRef<Exprs()> else_branch);

/// `while (condition(values)) values = body(values)`. Shapes may change from trip to trip. A loop whose few
/// trips are known is unrolled.
Exprs while_loop(const Exprs& initial, FunctionRef<Expr(const Exprs&)> condition,
                 FunctionRef<Exprs(const Exprs&)> body);

/// Fails the step unless every element of `condition` is true. The message shows `details`.
void assert_that(Expr condition, ErrorCode code, const std::string& message, const Exprs& details = {});

/// Writes `message` and `values` to standard error.
void print(Builder& builder, const std::string& message, const Exprs& values);

/// Runs `tracer` during the step, when the inputs' shapes and values are known, and keeps what it compiles.
Exprs defer(Builder& builder, Tracer tracer, const Exprs& inputs, const std::vector<ValueType>& results,
            bool is_effect);

}  // namespace weir::ops

namespace weir::prim {

extern const Primitive kParameter;
/// The value is `type().constant`.
extern const Primitive kConstant;
/// Stands where a path has no value to give. Its result is the null tensor.
extern const Primitive kAbsent;
/// Inputs: the predicate, then the inputs of the graph "then", then those of the graph "else".
extern const Primitive kIf;
/// Inputs: whether to start, the carried values, then the values that stay the same. The graph "body" takes
/// all but the first, and gives whether to go on and the next carried values.
extern const Primitive kWhile;
/// The attribute "tracer" holds a `Tracer`.
extern const Primitive kDeferred;

}  // namespace weir::prim
