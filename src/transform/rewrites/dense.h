#pragma once

#include "ops/expr.h"

/// Rewrites that feed the kernels of products, convolutions and recurrent layers.
namespace weir::rewrites {

/// Gives a convolution the zeros that its input was padded with.
Exprs fold_padding(Expr root);
/// A transposed convolution with no stride as an ordinary one.
Exprs untranspose_convolution(Expr root);
/// A convolution with a kernel of one tap as a matrix product.
Exprs pointwise_as_product(Expr root);
/// A depthwise convolution with several outputs for each channel as one with a single output, on copies.
Exprs repeat_depthwise_channels(Expr root);
/// A strided transposed convolution with few outputs computes all places of a stride as channels of one
/// pixel.
Exprs upsample_by_channels(Expr root);
/// Computes only the part of a product or convolution that a slice takes.
Exprs push_slice_into_linear(Expr root);
/// `weights @ x` with few columns as `(xᵀ @ weightsᵀ)ᵀ`, so that the weights are packed.
Exprs put_weights_on_the_right(Expr root);
/// A one-hot matrix times a table as rows of the table.
Exprs one_hot_product_as_gather(Expr root);

/// These two make a `prim::kRecurrence` of one step.
Exprs recognize_lstm_cell(Expr root);
Exprs recognize_gru_cell(Expr root);

/// Folds a constant for each column, added or multiplied, into the product or convolution before it.
Exprs fuse_column_constant(Expr root);
/// Folds a constant scale of the input into the weights.
Exprs fuse_input_scale(Expr root);
/// Lets a product or convolution add another value to its result.
Exprs fuse_addend(Expr root);
Exprs fuse_activation(Expr root);
/// Makes one product or convolution of several small ones with the same input.
Exprs merge_linear_siblings(Expr root);
/// Makes one recurrent layer of several tiny ones with the same source, their weights along a diagonal.
Exprs merge_small_recurrences(Expr root);

/// Gives a convolution the attribute "winograd", which lets it use that algorithm where it is quicker.
Exprs allow_winograd(Expr root);

}  // namespace weir::rewrites
