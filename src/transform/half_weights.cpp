#include "transform/half_weights.h"

#include <algorithm>
#include <cmath>

#include "ops/primitive.h"
#include "ops/products.h"
#include "ops/recurrent.h"

namespace weir {
namespace {

/// Fewer weights come from the first-level cache, where reading them costs nothing.
constexpr int64_t kFewestWeights = 8192;
constexpr int64_t kFewestColumns = 16;
constexpr float kLargestHalf = 65504;
/// Below this an f16 has fewer digits. That matters if all weights are so small.
constexpr float kSmallestNormalHalf = 0x1p-14F;

bool suits_halves(const Tensor& weights) {
  if (weights.dtype() != DType::Float32 || weights.rank() != 2 || weights.size() < kFewestWeights ||
      weights.shape()[1] < kFewestColumns) {
    return false;
  }
  const std::span<const float> values = weights.values<const float>();
  return std::ranges::all_of(values, [](float value) { return std::abs(value) <= kLargestHalf; }) &&
         std::ranges::any_of(values, [](float value) { return std::abs(value) >= kSmallestNormalHalf; });
}

}  // namespace

void store_weights_as_halves(Graph& graph) {
  for (Node* node : graph.nodes()) {
    for (const auto& [name, value] : node->attributes) {
      // A core subgraph is made for its node alone, so it can be changed in place.
      if (value.kind() == Attribute::Kind::Graph)
        store_weights_as_halves(const_cast<Graph&>(*value.as<Subgraph>()));
    }
    const bool has_weights = node->primitive == &prim::kMatMul || node->primitive == &prim::kRecurrence;
    if (has_weights && suits_halves(node->input(1).type().constant))
      node->attributes.set("half_weights", true);
  }
}

}  // namespace weir
