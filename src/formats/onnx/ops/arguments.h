#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "formats/onnx/op_table.h"
#include "ops/convolution.h"
#include "ops/layers.h"
#include "ops/vocabulary.h"
#include "transform/choice.h"
#include "transform/lowering.h"

/// For signatures: the attributes of an op that slides a kernel.
#define WEIR_ONNX_WINDOW                                                                 \
  "kernel_shape: list(int), strides: list(int), dilations: list(int), pads: list(int), " \
  "auto_pad: string = 'NOTSET'"

/// What the lowerings of ONNX ops share: the format's conventions for inputs and attributes.
namespace weir::onnx {

using namespace ops;  // NOLINT(google-build-using-namespace): lowerings are written in this vocabulary.

/// Null for an input that is left out, or that is the empty vector which some opsets use to say so.
Expr given(Expr input);
/// A value with one element, as a scalar. Null stays null.
Expr as_scalar(Expr input);
/// The same, as int64.
Expr as_index(Expr input);
Expr flattened(Expr x);
/// `x` as float32 if it has half precision, as float64 if it is an integer, else as it is.
Expr widened(Expr x);
/// Counts negative positions from `size`.
Expr from_either_end(Expr positions, Expr size);

/// An integer vector that old opsets give as the attribute `name` and new ones as input `index`. May be null.
Expr attribute_or_input(const OpContext& op, std::string_view name, int index);
/// The entries of a constant vector. None if it is null.
Dims constant_dims(Expr vector);
/// Empty if the node does not set it.
Dims dims_attribute(const OpContext& op, std::string_view name);
/// An attribute that holds a `TensorProto.DataType`.
DType type_attribute(const OpContext& op, std::string_view name);
DType type_attribute_or(const OpContext& op, std::string_view name, DType fallback);
/// A list of floats or of strings, as a constant vector.
Expr floats_attribute(const OpContext& op, std::string_view name);
Expr strings_attribute(const OpContext& op, std::string_view name);
/// The attributes "strides", "dilations", "pads" and "auto_pad", with every list filled in.
Window window_attributes(const OpContext& op, int spatial_rank);

/// `x` where it exceeds `threshold`, else zero.
Expr thresholded_relu(Expr x, double threshold);

/// Refuses an input of another rank.
void expect_rank(Expr input, int rank, std::string_view name);

}  // namespace weir::onnx
