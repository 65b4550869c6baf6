#pragma once

#include <vector>

#include "ops/batching.h"

namespace weir {

/// Builds values of a core graph again, on demand, for a batch of examples. With no batched input it is a
/// plain copy. Throws `NotYetKnown` where an op can only run one example at a time and its shapes are not
/// fixed.
class Batcher {
 public:
  /// `size` is an int64 scalar.
  Batcher(const Graph& graph, Expr size) : size_(size), values_(graph.id_limit()) {}

  /// Says what stands for a value. Each parameter that is needed must be given.
  void set(Value value, MaybeBatched replacement);
  MaybeBatched get(Value value);
  Expr get_batch(Value value) { return get(value).as_batch(size_); }
  /// Builds the node, and whatever it needs that has not been built.
  void build(const Node& node);

 private:
  bool has(Value value) const;
  void add(const Node& node);

  Expr size_;
  /// By node id, then output.
  std::vector<std::vector<MaybeBatched>> values_;
};

/// The graph's effects and outputs for a batch of examples. Every output is batched.
Exprs batch(const Graph& graph, const std::vector<MaybeBatched>& inputs, Expr size);

}  // namespace weir
