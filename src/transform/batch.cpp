#include "transform/batch.h"

#include <algorithm>

#include "base/check.h"
#include "ops/control.h"
#include "ops/movement.h"
#include "ops/primitive.h"
#include "ops/scan.h"

namespace weir {
namespace {

std::vector<MaybeBatched> operands(const Batching& op, int first, int last) {
  std::vector<MaybeBatched> inputs;
  for (int i = first; i < last; ++i) inputs.push_back({op.input(i), op.is_batched(i)});
  return inputs;
}

/// Where the examples may disagree, each takes its own branch in `one_at_a_time`.
Exprs batch_if(const Batching& op) {
  if (op.is_batched(0)) return {};
  const auto yes = op.attributes().get<Subgraph>("then");
  const auto no = op.attributes().get<Subgraph>("else");
  const int split = 1 + static_cast<int>(yes->inputs().size());
  return ops::cond(
      op.input(0), [&] { return batch(*yes, operands(op, 1, split), op.size()); },
      [&] { return batch(*no, operands(op, split, op.input_count()), op.size()); });
}

Exprs batch_scan(const Batching& op) {
  if (op.is_batched(0) || !op.size().is_constant()) return {};
  const ScanParts scan(op.node());
  Exprs initial;
  Exprs sequences;
  for (int i = 1; i <= scan.carried; ++i) initial.push_back(op.as_batch(i));
  for (int i = scan.carried + 1; i <= scan.carried + scan.sequences; ++i) {
    sequences.push_back(op.is_batched(i) ? ops::move_axis(op.input(i), 0, 1) : op.input(i));
  }
  Exprs results =
      ops::counted_loop(op.input(0), initial, sequences, [&](const Exprs& carried, const Exprs& rows) {
        std::vector<MaybeBatched> inputs = operands(op, 1, op.input_count());
        for (int i = 0; i < scan.carried; ++i) inputs[i] = {carried[i], true};
        for (int i = 0; i < scan.sequences; ++i) inputs[scan.carried + i].value = rows[i];
        return batch(*scan.body, inputs, op.size());
      });
  for (size_t i = scan.carried; i < results.size(); ++i) results[i] = ops::move_axis(results[i], 1, 0);
  return results;
}

Exprs one_at_a_time(const Batching& op) {
  Exprs sequences;
  for (int i = 0; i < op.input_count(); ++i) {
    if (op.is_batched(i)) sequences.push_back(op.input(i));
  }
  const auto body = [&](const Exprs& /*carried*/, const Exprs& rows) {
    Exprs inputs = op.inputs();
    auto row = rows.begin();
    for (int i = 0; i < op.input_count(); ++i) {
      if (op.is_batched(i)) inputs[i] = *row++;
    }
    return op.builder().replay(op.node(), inputs);
  };
  return ops::counted_loop(op.size(), {}, sequences, body, true);
}

Exprs batch_node(const Batching& op) {
  const Primitive& primitive = *op.node().primitive;
  Exprs results;
  if (&primitive == &prim::kIf) {
    results = batch_if(op);
  } else if (&primitive == &prim::kScan) {
    results = batch_scan(op);
  } else if (primitive.is_elementwise) {
    results = batch_elementwise(op);
  } else if (primitive.batch != nullptr) {
    results = primitive.batch(op);
  }
  return results.empty() ? one_at_a_time(op) : results;
}

}  // namespace

void Batcher::set(Value value, MaybeBatched replacement) {
  std::vector<MaybeBatched>& outputs = values_[value.node->id()];
  outputs.resize(value.node->output_count());
  outputs[value.index] = replacement;
}

bool Batcher::has(Value value) const {
  const std::vector<MaybeBatched>& outputs = values_[value.node->id()];
  return !outputs.empty() && outputs[value.index].value;
}

MaybeBatched Batcher::get(Value value) {
  if (!has(value)) build(*value.node);
  return values_[value.node->id()][value.index];
}

void Batcher::build(const Node& node) {
  std::vector<std::pair<const Node*, int>> stack{{&node, 0}};
  while (!stack.empty()) {
    const Node* top = stack.back().first;
    const int next = stack.back().second++;
    if (next == top->input_count()) {
      add(*top);
      stack.pop_back();
    } else if (!has(top->input(next))) {
      stack.emplace_back(top->input(next).node, 0);
    }
  }
}

void Batcher::add(const Node& node) {
  if (node.primitive == &prim::kParameter)
    fail(ErrorCode::Internal, "a graph is copied without one of its inputs");
  std::vector<MaybeBatched> inputs;
  for (const Value input : node.inputs()) inputs.push_back(values_[input.node->id()][input.index]);
  const bool is_batched = std::ranges::any_of(inputs, &MaybeBatched::is_batched);
  const Batching op(node, std::move(inputs), size_);
  op.builder().origin = node.name;
  const Exprs results = is_batched ? batch_node(op) : op.builder().replay(node, op.inputs());
  for (int index = 0; index < node.output_count(); ++index)
    set(node.output(index), {results[index], is_batched});
}

Exprs batch(const Graph& graph, const std::vector<MaybeBatched>& inputs, Expr size) {
  Batcher batcher(graph, size);
  for (size_t i = 0; i < inputs.size(); ++i) batcher.set(graph.inputs()[i], inputs[i]);
  for (const Node* effect : graph.effects()) batcher.build(*effect);
  Exprs outputs;
  for (const Value output : graph.outputs()) outputs.push_back(batcher.get_batch(output));
  return outputs;
}

}  // namespace weir
