#pragma once

#include <utility>
#include <vector>

#include "ops/builder.h"

namespace weir {

/// Floats, complex numbers and lists of them carry gradients.
bool is_differentiable(const ValueType& type);
/// The gradient of a value that nothing depends on. For a list, one with nothing written.
Expr zero_gradient(Expr x);
/// Either may be null.
Expr add_gradients(Expr a, Expr b);
/// Undoes broadcasting: sums `gradient` down to the shape of `x`.
Expr sum_to_shape_of(Expr gradient, Expr x);

/// What a gradient rule sees: one application of a primitive, and the gradients of its results, of which at
/// least one is not null. The rule gives one for each input, null where none flows or none is wanted.
///
/// The gradient of a complex value is that of its real part plus `i` times that of its imaginary part.
class Backward {
 public:
  Backward(const Node& node, Exprs inputs, Exprs outputs, Exprs gradients, std::vector<bool> wanted)
      : node_(node),
        inputs_(std::move(inputs)),
        outputs_(std::move(outputs)),
        gradients_(std::move(gradients)),
        wanted_(std::move(wanted)) {}

  const Node& node() const { return node_; }
  const Attributes& attributes() const { return node_.attributes; }
  Builder& builder() const { return inputs_[0].builder(); }

  const Exprs& inputs() const { return inputs_; }
  Expr input(int index) const { return inputs_[index]; }
  const Exprs& outputs() const { return outputs_; }
  Expr output(int index = 0) const { return outputs_[index]; }
  /// Zeros if none reached the result.
  Expr gradient(int index = 0) const {
    return gradients_[index] ? gradients_[index] : zero_gradient(outputs_[index]);
  }
  bool has_gradient(int index) const { return static_cast<bool>(gradients_[index]); }
  bool wants(int index) const { return wanted_[index]; }

 private:
  const Node& node_;
  Exprs inputs_;
  Exprs outputs_;
  Exprs gradients_;
  std::vector<bool> wanted_;
};

namespace ops {

/// `y`, but gradients flow from it to `xs` alone, as `backward` says. That is given the gradient of `y`, then
/// `y` and `xs`, and returns one gradient for each of `xs`.
Expr with_gradient(Expr y, const Exprs& xs, Tracer backward);
Expr stop_gradient(Expr x);
/// `x`, which is known to be of this type though its own says less.
Expr assume_type(Expr x, const ValueType& type);

}  // namespace ops

namespace prim {
/// Its value is its first input's. A rewrite removes it.
extern const Primitive kCustomGradient;
}  // namespace prim

}  // namespace weir
