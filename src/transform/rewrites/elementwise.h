#pragma once

#include "ops/expr.h"

/// Rewrites of element-wise ops, reductions and what is spelled out in them.
namespace weir::rewrites {

/// Gives squares, roots and reciprocals their own ops, and drops the addition of zero.
Exprs simplify_arithmetic(Expr root);
/// Lets an element-wise op do an operand's broadcasting itself.
Exprs drop_broadcast_operand(Expr root);
/// Computes complex64 arithmetic on the real and imaginary parts, which run on vectors.
Exprs split_complex_arithmetic(Expr root);

/// Maximum and minimum with a number, and a hard sigmoid.
Exprs recognize_clamp(Expr root);
/// Leaky ReLU and ELU.
Exprs recognize_rectifier(Expr root);
/// Swish, hard swish and both forms of GELU: x times a function of x.
Exprs recognize_gated_activation(Expr root);
/// `x * s + (b - mean(x) * s)` as `(x - mean(x)) * s + b`, which `recognize_normalization` knows.
Exprs center_before_scaling(Expr root);
/// Layer, instance and RMS normalisation.
Exprs recognize_normalization(Expr root);
Exprs recognize_softmax(Expr root);
/// A product, any scale and mask, a softmax and a second product.
Exprs recognize_attention(Expr root);
/// A convolution or product whose weights are a windowed Fourier basis.
Exprs recognize_fourier_basis(Expr root);

/// Folds the scale and bias that follow a normalisation into it.
Exprs fuse_normalization_affine(Expr root);
/// A sum over an axis of two, such as that of a complex number's parts, as an addition.
Exprs unroll_pair_sum(Expr root);

/// Makes one kernel of an element-wise op and those that only it needs.
Exprs fuse_elementwise(Expr root);

}  // namespace weir::rewrites
