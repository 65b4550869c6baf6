#include "transform/gradient.h"

#include <algorithm>
#include <array>

#include "base/check.h"
#include "ops/control.h"
#include "ops/convolution.h"
#include "ops/elementwise.h"
#include "ops/elementwise_primitives.h"
#include "ops/primitive.h"
#include "ops/recurrent.h"
#include "ops/scan.h"
#include "transform/pullback.h"
#include "transform/rewrite.h"
#include "transform/rewrites/loops.h"
#include "transform/rewrites/movement.h"

namespace weir {
namespace {

Exprs spell_out_recurrence(Expr root) {
  return root.is(prim::kRecurrence) ? ops::recurrence_as_loop(root.inputs(), root.attributes()) : Exprs{};
}

/// A rectifier and a maximum commute, and the rectifier's gradient then covers only the pooled image.
Exprs pool_before_rectifying(Expr root) {
  if (!root.is(prim::kMaxPool)) return {};
  const Expr rectified = root.input(0);
  if (!is(rectified, ElementOp::Maximum) || !rectified.has_one_use()) return {};
  const Expr x = rectified.input(1);
  const auto& window = root.attributes().object<ops::Window>("window");
  // A window that meets only padding gives the lowest number, not zero.
  const auto is_zero = [](int64_t size) { return size == 0; };
  const bool is_unpadded = window.dilations.product() == 1 && std::ranges::all_of(window.before, is_zero) &&
                           std::ranges::all_of(window.after, is_zero);
  if (!is_unpadded || !rectified.input(0).is_all(0) || x.shape() != rectified.shape()) return {};
  return ops::relu(root.builder().apply(prim::kMaxPool, {x}, root.attributes()));
}

/// A recurrent layer is differentiated as the loop that it stands for. Loops that count need no lists, and
/// lifting makes what they index into sequences, whose gradients take a row each trip rather than all rows.
constexpr auto kPreparations = std::to_array<Rewrite>({
    {"spell_out_recurrence", Stage::Simplify, spell_out_recurrence},
    {"pool_before_rectifying", Stage::Simplify, pool_before_rectifying},
    {"simplify_again", Stage::Simplify, rewrites::simplify_again},
    {"count_loop", Stage::Simplify, rewrites::count_loop},
    {"lift_from_loop", Stage::Simplify, rewrites::lift_from_loop},
});

}  // namespace

Pullback::Pullback(Builder& builder, const Graph& graph, const Exprs& inputs, const std::vector<bool>& wanted,
                   bool runs_effects, const Known& known)
    : builder_(builder), graph_(graph), values_(graph.id_limit()), is_active_(graph.id_limit()) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    values_[graph.inputs()[i].node->id()] = inputs[i];
    is_active_[graph.inputs()[i].node->id()] = wanted[i];
  }
  Region region = Region::whole(Subgraph(Subgraph(), &graph));
  if (!runs_effects) region.targets.clear();
  for (const Node* node : region.nodes()) {
    const bool is_active =
        std::ranges::any_of(node->inputs(), [&](Value input) { return this->is_active(input); });
    const Exprs operands = look_up(node->inputs());
    builder.origin = node->name;
    is_active_[node->id()] = is_active;
    if (is_active) order_.push_back(node);
    if (const auto found = known.find(node); found != known.end()) {
      values_[node->id()] = found->second;
    } else if (is_active && node->primitive == &prim::kScan) {
      values_[node->id()] = scan_with_tape(*node, operands);
    } else if (is_active && node->primitive == &prim::kWhile) {
      values_[node->id()] = while_with_tape(*node, operands);
    } else {
      values_[node->id()] = builder.replay(*node, operands);
    }
  }
}

Exprs Pullback::look_up(const std::vector<Value>& values) const {
  Exprs found;
  for (const Value value : values) found.push_back(values_[value.node->id()][value.index]);
  return found;
}

Exprs Pullback::gradients_of_inputs(const Node& node, const Exprs& output_gradients) const {
  std::vector<bool> wanted;
  for (const Value input : node.inputs()) wanted.push_back(is_active(input));
  const Backward op(node, look_up(node.inputs()), values_[node.id()], output_gradients, std::move(wanted));
  const Primitive* primitive = node.primitive;
  if (primitive == &prim::kIf) return if_gradient(op);
  if (primitive == &prim::kScan) return scan_gradient(op);
  if (primitive == &prim::kWhile) return while_gradient(op);
  if (primitive == &prim::kDeferred) return deferred_gradient(op);
  if (primitive->gradient == nullptr) unsupported("the gradient of {}", node.op);
  return primitive->gradient(op);
}

Exprs Pullback::backward(const Exprs& output_gradients) const {
  std::vector<Exprs> gradients(graph_.id_limit());
  const auto add = [&](Value value, Expr gradient) {
    if (!gradient || !is_active(value)) return;
    Exprs& of_node = gradients[value.node->id()];
    of_node.resize(value.node->output_count());
    of_node[value.index] = add_gradients(of_node[value.index], gradient);
  };
  for (size_t i = 0; i < output_gradients.size(); ++i) add(graph_.outputs()[i], output_gradients[i]);
  for (auto next = order_.rbegin(); next != order_.rend(); ++next) {
    const Node& node = **next;
    if (gradients[node.id()].empty()) continue;
    builder_.origin = "gradients/" + node.name;
    try {
      const Exprs of_inputs = gradients_of_inputs(node, gradients[node.id()]);
      for (int index = 0; index < node.input_count(); ++index) add(node.input(index), of_inputs[index]);
    } catch (const Error& error) {
      throw error.within(format("node '{}'", node.name));
    }
  }
  Exprs of_inputs;
  for (const Value input : graph_.inputs()) {
    const Exprs& found = gradients[input.node->id()];
    of_inputs.push_back(found.empty() ? Expr() : found[0]);
  }
  return of_inputs;
}

Differentiated differentiate(Builder& builder, const Exprs& xs, FunctionRef<Exprs(const Exprs&)> function,
                             FunctionRef<Exprs(const Exprs&)> seed) {
  // The function is traced aside first, where no constant among `xs` can fold into its neighbours.
  Builder::Scope scope(builder);
  const Builder::Checkpoint start = builder.checkpoint();
  Exprs parameters;
  for (const Expr& x : xs) {
    ValueType type = x.type().without_value();
    type.sources = x.type().sources;
    parameters.push_back(builder.parameter(type));
  }
  Exprs arguments = parameters;
  for (size_t i = 0; i < xs.size(); ++i) {
    if (!is_differentiable(xs[i].type())) arguments[i] = xs[i];
  }
  Exprs outputs;
  try {
    outputs = function(arguments);
  } catch (...) {
    builder.roll_back(start);
    throw;
  }
  const size_t count = outputs.size();
  std::vector<Tensor> written;
  for (const Expr& handle : builder.cells_written_since(start)) {
    written.push_back(handle.constant());
    outputs.push_back(builder.peek(handle));
  }
  builder.roll_back({start.writes, builder.checkpoint().effects, start.cells});
  const Builder::Scope::Body body = scope.finish(outputs);
  apply_rewrites(*body.graph, kPreparations);

  Exprs inputs = xs;
  inputs.append(body.captures);
  std::vector<bool> wanted(inputs.size());
  std::fill_n(wanted.begin(), xs.size(), true);
  const std::string origin = builder.origin;
  const Pullback pullback(builder, *body.graph, inputs, wanted, true);
  outputs = pullback.outputs();
  for (size_t i = 0; i < written.size(); ++i) builder.write(builder.constant(written[i]), outputs[count + i]);

  Differentiated result{outputs.sub(0, count)};
  const Exprs seeds = seed(result.outputs);
  check(seeds.size() == count, "there are {} outputs, but gradients for {}", count, seeds.size());
  for (size_t i = 0; i < count; ++i) {
    const ValueType& output = outputs[i].type();
    check(!seeds[i] ||
              (seeds[i].shape().is_compatible_with(output.shape) && seeds[i].dtype() == outputs[i].dtype()),
          "an output is {}, but its gradient is {}", output, seeds[i] ? seeds[i].type() : output);
  }
  result.gradients = pullback.backward(seeds).sub(0, xs.size());
  builder.origin = origin;
  for (size_t i = 0; i < xs.size(); ++i) {
    if (!result.gradients[i] && is_differentiable(xs[i].type())) result.gradients[i] = zero_gradient(xs[i]);
  }
  return result;
}

Exprs pull_back(const Exprs& xs, FunctionRef<Exprs(const Exprs&)> function, const Exprs& output_gradients) {
  return differentiate(xs.at(0).builder(), xs, function,
                       [&](const Exprs& /*outputs*/) { return output_gradients; })
      .gradients;
}

}  // namespace weir
