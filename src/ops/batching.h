#pragma once

#include <vector>

#include "ops/builder.h"

namespace weir {

/// One example's value, or with `is_batched` every example's along a new first axis.
struct MaybeBatched {
  Expr value;
  bool is_batched = false;

  /// With the first axis, which repeats the value if all examples share it. `size` is an int64 scalar.
  Expr as_batch(Expr size) const;
};

/// What a batching rule sees: a node of one example's graph, with new inputs of which at least one is
/// batched. The rule's results are all batched.
class Batching {
 public:
  Batching(const Node& node, std::vector<MaybeBatched> inputs, Expr size)
      : node_(node), inputs_(std::move(inputs)), size_(size) {}

  const Node& node() const { return node_; }
  const Attributes& attributes() const { return node_.attributes; }
  Builder& builder() const { return size_.builder(); }
  Expr size() const { return size_; }

  int input_count() const { return static_cast<int>(inputs_.size()); }
  Expr input(int index) const { return inputs_[index].value; }
  Exprs inputs() const;
  bool is_batched(int index) const { return inputs_[index].is_batched; }
  /// Whether no input but the first is batched.
  bool only_first_is_batched() const;
  Expr as_batch(int index) const { return inputs_[index].as_batch(size_); }
  /// The input, ready to broadcast against a batch of examples of this rank.
  Expr aligned(int index, int example_rank) const;

  /// The node's own primitive again.
  Exprs apply(const Exprs& inputs, const Attributes& attributes) const;
  /// Cuts `axis` of `x`, in which the batch was merged with what follows it, in two again.
  Expr split_batch(Expr x, int axis, Expr example_size) const;

 private:
  const Node& node_;
  std::vector<MaybeBatched> inputs_;
  Expr size_;
};

// Rules that many primitives share.

Exprs batch_elementwise(const Batching& op);
/// For an op that leaves leading axes alone. Moves any "axis" or "axes" attribute along by one.
Exprs batch_leading_axes(const Batching& op);
/// For an op whose first input and results have a batch axis of their own.
Exprs batch_into_first_axis(const Batching& op);

}  // namespace weir
