#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ops/builder.h"

namespace weir {

/// Each stage runs until none of its rewrites applies, and then the next starts.
enum class Stage : uint8_t {
  /// Brings equivalent graphs to one form: moves transposes and reshapes away, drops needless work.
  Simplify,
  /// Replaces what a file spells out by the primitive that it amounts to. `Simplify` rewrites run too.
  Recognize,
  /// Folds neighbours into products, convolutions and other heavy kernels.
  Fuse,
  /// Groups what is left: element-wise chains and runs of data movement.
  Group,
};

/// A change to a core graph that keeps its results, up to rounding.
struct Rewrite {
  std::string_view name;
  Stage stage;
  /// Given a node's first output, returns what replaces each of its outputs, or nothing. It may build nodes
  /// and then decline, or throw `NotYetKnown` to decline. It is offered every node, so it should say no
  /// quickly. To replace other nodes' values as well, it calls `Graph::replace_uses` itself.
  Exprs (*apply)(Expr root);
  /// Offers consumers before producers, so that a rewrite can take the largest pattern that ends at a node.
  bool starts_from_outputs = false;
  /// Also runs before the first stage, which scatters transposes and reshapes through a long formula.
  bool reads_formulas = false;
};

/// Every rewrite, in the order in which they are tried.
const std::vector<Rewrite>& all_rewrites();

/// Applies these rewrites alone, whatever their stages, to a core graph and its subgraphs.
void apply_rewrites(Graph& graph, std::span<const Rewrite> rewrites);

/// Rewrites a core graph and its subgraphs. `disabled` holds names of rewrites, or "all".
void rewrite(Graph& graph, std::span<const std::string> disabled, Stage last = Stage::Group);

}  // namespace weir
