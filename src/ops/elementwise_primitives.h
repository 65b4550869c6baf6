#pragma once

#include <optional>

#include "kernels/elementwise/program.h"
#include "ops/primitive.h"

namespace weir::prim {

/// There is a primitive for each `ElementOp`. `Cast` has the attribute "dtype", and `Activate` has
/// "activation", an `Activation` object. Only rewrites make `Activate`, `LeakyRelu` and `MultiplyAdd`: the
/// vocabulary spells activations out.
const Primitive& of(ElementOp op);

/// Attribute: "program", an `ElementwiseProgram` object.
extern const Primitive kFusedElementwise;

}  // namespace weir::prim

namespace weir {

/// Nothing if the node is of another family, or fused.
std::optional<ElementOp> element_op(const Node& node);
inline bool is(Expr x, ElementOp op) { return x.is(prim::of(op)); }

/// The instruction that computes an element-wise node, without its operands.
ElementwiseProgram::Instruction instruction_of(const Node& node);

/// The function of `x.input(0)` that `x` is, if a kernel's epilogue can compute it. Rewrites of the
/// `Recognize` stage bring every spelling of an activation to this form.
std::optional<Activation> activation_of(Expr x);
/// `x` is f32.
Expr activate(Expr x, const Activation& activation);

/// Whether broadcasting `x` against `other` is sure to leave the shape of `x` as it is.
bool keeps_shape(Expr x, Expr other);

}  // namespace weir
