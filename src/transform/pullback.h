#pragma once

#include <map>
#include <vector>

#include "ops/gradients/backward.h"

namespace weir {

/// Builds a core graph again while keeping what its gradient needs, and then builds that gradient.
class Pullback {
 public:
  /// Results that need not be computed again.
  using Known = std::map<const Node*, Expr>;

  /// Gradients will be asked of the inputs that are `wanted`. Without `runs_effects`, as when a loop's trip
  /// is computed a second time, assertions and prints are left out.
  Pullback(Builder& builder, const Graph& graph, const Exprs& inputs, const std::vector<bool>& wanted,
           bool runs_effects, const Known& known = {});

  Exprs outputs() const { return look_up(graph_.outputs()); }
  /// From a gradient for each output to one for each input. Any may be null.
  Exprs backward(const Exprs& output_gradients) const;

 private:
  Exprs look_up(const std::vector<Value>& values) const;
  bool is_active(Value value) const {
    return is_active_[value.node->id()] && is_differentiable(value.type());
  }
  Exprs gradients_of_inputs(const Node& node, const Exprs& output_gradients) const;

  Builder& builder_;
  const Graph& graph_;
  std::vector<const Node*> order_;
  /// By node id. A loop's results are followed by its tape.
  std::vector<Exprs> values_;
  /// By node id: whether the node depends on a wanted input.
  std::vector<bool> is_active_;
};

/// A loop that also records, after its results, what each trip started from. A scan keeps its products too.
Exprs scan_with_tape(const Node& node, const Exprs& inputs);
Exprs while_with_tape(const Node& node, const Exprs& inputs);

// Each computes the forward values of its body again. The loops' outputs include their tapes.
Exprs if_gradient(const Backward& op);
Exprs scan_gradient(const Backward& op);
Exprs while_gradient(const Backward& op);
Exprs deferred_gradient(const Backward& op);

}  // namespace weir
