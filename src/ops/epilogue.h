#pragma once

#include "kernels/activation.h"
#include "kernels/dense/tiled_product.h"
#include "ops/primitive.h"

namespace weir {

/// What an f32 product or convolution does to its sums before storing them:
/// `activation(sum + bias + addend)`. Only rewrites give a node this, as the attribute "epilogue".
struct Epilogue {
  /// A vector with an entry for each place along the last axis. It is input 2.
  bool has_bias = false;
  /// Has that whole last axis too, and broadcasts along the others. It is the last input.
  bool has_addend = false;
  Activation activation;

  static Epilogue of(const Attributes& attributes);

  int addend_input() const { return has_bias ? 3 : 2; }
  /// Refuses inputs that do not fit a result of this shape.
  void check_inputs(const Inference& op, const Dims& result) const;
  /// With the result's rank, or empty if there is no addend.
  Dims addend_strides(const Binding& binding) const;

  ProductOperands operands(const Buffers& buffers, const float* b) const {
    return {buffers.in<float>(0), b, has_bias ? buffers.in<float>(2) : nullptr,
            has_addend ? buffers.in<float>(addend_input()) : nullptr, buffers.out<float>()};
  }

  friend bool operator==(const Epilogue&, const Epilogue&) = default;
};

/// A `LayoutRule` for kernels whose f32 form needs only dense rows.
bool dense_f32_rows(const Attributes& attributes, int index, DType dtype, const Layout& layout);

}  // namespace weir
