#include "transform/rewritten.h"

#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "ops/primitive.h"
#include "transform/rewrite.h"

namespace weir {
namespace {

/// On constants, building a graph again computes it.
Tensors compute(const Graph& graph, const std::vector<Dims>& shapes) {
  Graph folded;
  Builder builder(folded);
  Exprs inputs;
  for (const Dims& shape : shapes) {
    inputs.push_back(builder.constant(random_tensor(shape, static_cast<int>(inputs.size()))));
  }
  Tensors results;
  for (const Expr& output : builder.replay(graph, inputs)) results.push_back(output.constant());
  return results;
}

void expect_close(const Tensor& actual, const Tensor& expected, double tolerance) {
  ASSERT_EQ(actual.shape(), expected.shape());
  const std::vector<double> got = actual.to_doubles();
  const std::vector<double> wanted = expected.to_doubles();
  for (size_t i = 0; i < got.size(); ++i)
    ASSERT_NEAR(got[i], wanted[i], tolerance * (1 + std::abs(wanted[i])));
}

}  // namespace

Tensor random_tensor(const Dims& shape, int seed) {
  std::mt19937 random(seed);
  Tensor tensor = Tensor::empty(DType::Float32, shape);
  for (float& element : tensor.values<float>())
    element = std::uniform_real_distribution<float>(-3, 3)(random);
  return tensor;
}

std::vector<std::string> rewritten(const std::vector<Dims>& shapes,
                                   const std::function<Exprs(const Exprs&)>& function, double tolerance) {
  Graph graph;
  {
    Builder builder(graph);
    Exprs inputs;
    for (const Dims& shape : shapes) inputs.push_back(builder.parameter({DType::Float32, shape}));
    builder.finish(function(inputs));
    builder.remove_unused();
  }
  const Tensors expected = compute(graph, shapes);
  rewrite(graph, {});
  const Tensors actual = compute(graph, shapes);
  for (size_t i = 0; i < expected.size(); ++i) expect_close(actual[i], expected[i], tolerance);

  std::vector<std::string> names;
  for (const Node* node : needed_nodes(graph)) {
    if (node->input_count() > 0 && node->primitive->bind != nullptr) names.push_back(node->op);
  }
  return names;
}

}  // namespace weir
