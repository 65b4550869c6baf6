// A step of a very small recurrent layer is one long chain of waits on a mostly empty vector. Layers that do
// not depend on each other, such as two directions or the groups of a grouped layer, can share it.

#include <algorithm>
#include <vector>

#include "kernels/dense/recurrence.h"
#include "ops/control.h"
#include "ops/movement.h"
#include "ops/primitive.h"
#include "ops/products.h"
#include "ops/recurrent.h"
#include "transform/rewrites/dense.h"

namespace weir::rewrites {
namespace {

constexpr int64_t kWidestMerged = 16;
/// With fewer rows over all steps, joining the inputs costs more than it saves.
constexpr int64_t kFewestRows = 8;
/// How many nodes are looked at in search of other layers.
constexpr size_t kSearchedNodes = 64;

constexpr int kProjected = 0;
constexpr int kWeights = 1;
constexpr int kState = 2;
constexpr int kExtra = 3;

/// A view of input 0, or a product of it with constants.
bool follows_first_input(const Node& node) {
  if (node.primitive->view == nullptr && node.primitive != &prim::kMatMul) return false;
  return std::all_of(node.inputs().begin() + 1, node.inputs().end(),
                     [](Value input) { return static_cast<bool>(input.type().constant); });
}

Expr source_of(Expr x) {
  for (size_t depth = 0; depth < kSearchedNodes && follows_first_input(x.node()); ++depth) x = x.input(0);
  return x;
}

const Cell& cell_of(Expr layer) { return layer.attributes().object<Cell>("cell"); }

/// Of all its inputs, only the projected one may be computed, so that nothing else can depend on a sibling.
bool can_merge(Expr y) {
  if (!y.is(prim::kRecurrence) || y.dtype() != DType::Float32 || !y.shape().is_static()) return false;
  if (y.dim(2) < 1 || y.dim(2) >= kWidestMerged || y.dim(0) * y.dim(1) < kFewestRows) return false;
  const Exprs inputs = Exprs(y.inputs()).sub(kWeights);
  return inputs[0].is_constant() && std::ranges::all_of(inputs, [](Expr input) {
           const Expr source = source_of(input);
           return input.dtype() == DType::Float32 && (source.is_constant() || source.is(prim::kParameter));
         });
}

bool are_alike(Expr a, Expr b) {
  Cell cell = cell_of(b);
  cell.reverse = cell_of(a).reverse;
  return cell == cell_of(a) && a.dims().sub(0, 2) == b.dims().sub(0, 2);
}

/// `root`, then as many layers with the same source as fit.
Exprs siblings_of(Expr root) {
  Exprs layers = root;
  int64_t hidden = root.dim(2);
  std::vector<Value> reached{source_of(root.input(kProjected)).value()};
  for (size_t next = 0; next < std::min(reached.size(), kSearchedNodes); ++next) {
    for (const Use& use : reached[next].uses()) {
      if (use.index != 0 || use.node->primitive == nullptr || !use.node->is_used()) continue;
      if (follows_first_input(*use.node)) reached.push_back(use.node->output());
      if (use.node->primitive != &prim::kRecurrence) continue;
      const Expr y(root.builder(), use.node->output());
      if (y == root || !can_merge(y) || !are_alike(root, y) || hidden + y.dim(2) > kWidestMerged) continue;
      layers.push_back(y);
      hidden += y.dim(2);
    }
  }
  return layers;
}

/// Joins the last axes of `parts`, which each hold `gates` blocks, block by block.
Expr interleave(Exprs parts, int64_t gates) {
  const int rank = parts[0].rank();
  for (Expr& part : parts) {
    Dims shape = part.dims();
    shape.back() /= gates;
    shape.insert(rank - 1, gates);
    part = ops::reshape(part, shape);
  }
  return ops::merge_axes(ops::concat(parts, rank), rank - 1, rank + 1);
}

Expr in_order_of(Expr root, Expr layer, Expr sequence) {
  return cell_of(layer).reverse == cell_of(root).reverse ? sequence : ops::reverse(sequence, {0});
}

Exprs merged_inputs(const Exprs& layers) {
  int64_t hidden = 0;
  for (const Expr layer : layers) hidden += layer.dim(2);
  std::vector<Exprs> parts(layers[0].node().input_count());
  int64_t first = 0;
  for (const Expr layer : layers) {
    const int64_t end = first + layer.dim(2);
    parts[kProjected].push_back(in_order_of(layers[0], layer, layer.input(kProjected)));
    parts[kWeights].push_back(ops::pad(layer.input(kWeights), Dims{first, 0}, Dims{hidden - end, 0}));
    for (int index = kState; index < std::ssize(parts); ++index) parts[index].push_back(layer.input(index));
    first = end;
  }
  const int64_t gates = gate_count(cell_of(layers[0]).kind);
  Exprs inputs{interleave(parts[kProjected], gates), interleave(parts[kWeights], gates),
               ops::concat(parts[kState], -1)};
  if (std::ssize(parts) > kExtra) inputs.push_back(ops::concat(parts[kExtra], -1));
  return inputs;
}

}  // namespace

Exprs merge_small_recurrences(Expr root) {
  if (!can_merge(root)) return {};
  const Exprs layers = siblings_of(root);
  if (layers.size() < 2) return {};
  const Exprs merged = root.builder().apply_all(prim::kRecurrence, merged_inputs(layers), root.attributes());
  Exprs replacement;
  int64_t first = 0;
  for (const Expr layer : layers) {
    for (int index = 0; index < std::ssize(merged); ++index) {
      Expr part = ops::slice(merged[index], -1, first, first + layer.dim(2));
      if (index == 0) part = in_order_of(root, layer, part);
      if (layer == root) {
        replacement.push_back(part);
      } else {
        Graph::replace_uses(layer.node().output(index), part.value());
      }
    }
    first += layer.dim(2);
  }
  return replacement;
}

}  // namespace weir::rewrites
