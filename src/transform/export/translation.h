#pragma once

#include <memory>

#include "ops/builder.h"

/// Changes in how a whole graph holds some kind of value, for formats that lack that kind.
namespace weir {

/// Gives what stands for a node's results, from what stands for its inputs.
using NodeTranslator = FunctionRef<Exprs(Builder&, const Node&, const Exprs& inputs)>;

/// Builds a core graph again, with each node but its inputs, branches and loops going through `translator`.
std::shared_ptr<Graph> translate(const Subgraph& graph, NodeTranslator translator);

/// Each list becomes a tensor with a row for each item.
std::shared_ptr<Graph> lists_as_tensors(const Subgraph& graph);
/// Each complex tensor becomes a real one with a last axis of two.
std::shared_ptr<Graph> complex_as_pairs(const Subgraph& graph);

namespace prim {
/// `kFourier` with complex numbers as pairs. The input has exactly the length that the transform takes.
extern const Primitive kFourierOfPairs;
}  // namespace prim

}  // namespace weir
