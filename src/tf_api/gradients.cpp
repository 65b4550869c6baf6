// Gradients: the nodes between the xs and the ys are lowered, differentiated, and exported as new nodes.

#include <algorithm>
#include <set>

#include "formats/tensorflow/export/graph_exporter.h"
#include "formats/tensorflow/export/rules.h"
#include "formats/tensorflow/graph_def.h"
#include "ops/vocabulary.h"
#include "runtime/function.h"
#include "tf_api/graph.h"
#include "transform/driver.h"
#include "transform/gradient.h"

using namespace weir;
using namespace weir::tf_api;

namespace {

using Values = std::vector<Value>;

bool stops_gradient(const Node& node) { return node.op == "StopGradient" || node.op == "Floor"; }

/// The values of `nodes` that depend on `sources`, those included.
std::set<Value> dependents(const std::vector<Node*>& nodes, const Values& sources, bool sees_stops) {
  std::set<Value> found(sources.begin(), sources.end());
  for (const Node* node : nodes) {
    if (sees_stops && stops_gradient(*node)) continue;
    if (std::ranges::none_of(node->inputs(), [&](Value input) { return found.contains(input); })) continue;
    for (int index = 0; index < node->output_count(); ++index) found.insert(node->output(index));
  }
  return found;
}

bool has_any(const std::set<Value>& set, const Values& values) {
  return std::ranges::any_of(values, [&](Value value) { return set.contains(value); });
}

/// From the xs, and the other values that the nodes after them need, to the ys. Frames are never cut.
Region region_between(const ClientGraph& graph, const Values& xs, const Values& ys) {
  Region region{graph.graph(), xs, ys};
  std::set<Value> inside(xs.begin(), xs.end());
  std::set<const Node*> inner_nodes;
  const auto take_in = [&](Value value) {
    if (inside.insert(value).second) region.inputs.push_back(value);
  };
  const std::vector<Node*> nodes = region.nodes();
  for (const Node* node : nodes) {
    const bool follows =
        is_frame_op(node->op) || (!stops_gradient(*node) && has_any(inside, node->inputs())) ||
        std::ranges::any_of(node->control_inputs(),
                            [&](const Node* before) { return inner_nodes.contains(before); });
    if (!follows) continue;
    inner_nodes.insert(node);
    for (int index = 0; index < node->output_count(); ++index) inside.insert(node->output(index));
  }
  for (const Node* node : nodes) {
    if (inner_nodes.contains(node)) std::ranges::for_each(node->inputs(), take_in);
  }
  std::ranges::for_each(ys, take_in);
  return region;
}

/// Copies the nodes of an exportable core graph into `graph`.
Values add_exported(ClientGraph& graph, const Subgraph& core, const Values& inputs,
                    const std::string& prefix) {
  tensorflow::GraphExporter exporter;
  for (const auto& [name, function] : graph.library.functions()) exporter.names.reserve(name);
  Graph scratch;
  ClientGraph::Adoption adoption{[&](const Node& node) { return prefix + "/" + node.name; }};
  for (size_t i = 0; i < inputs.size(); ++i) {
    Node& argument = scratch.add_node(std::string(tensorflow::kArgumentOp), {}, 1);
    argument.set_type(0, core->inputs()[i].type().without_value());
    scratch.mark_input(argument.output());
    adoption.values[argument.output()] = inputs[i];
  }
  Values outputs =
      exporter.add_graph(scratch, *apply_export_rules(core, tensorflow::export_target()), scratch.inputs())
          .outputs;
  for (const std::string& function : exporter.functions) graph.library.add(SharedBytes::from(function));
  std::vector<Node*> nodes = scratch.nodes();
  nodes.erase(nodes.begin(), nodes.begin() + std::ssize(inputs));
  const std::vector<Node*> copies = graph.adopt(nodes, adoption);
  for (Value& output : outputs)
    output = adoption.values.contains(output) ? adoption.values[output]
                                              : Value{copies[output.node->id()], output.index};
  return outputs;
}

/// No x depends on another.
Values add_gradients(ClientGraph& graph, const Values& ys, const Values& xs, const Values& seeds,
                     const std::string& prefix) {
  const Region region = region_between(graph, xs, ys);
  Values inputs = region.inputs;
  inputs.insert(inputs.end(), seeds.begin(), seeds.end());
  std::vector<ValueType> types;
  std::vector<bool> is_resource;
  for (Value& input : inputs) {
    const StaticType type = graph.type(input);
    is_resource.push_back(type.value.dtype == DType::Handle);
    if (is_resource.back()) {
      if (!type.variable) unsupported("a gradient through {}", *input.node);
      const Settings settings{{{"dtype", type.variable->declaration->dtype}}};
      input =
          graph.add("ReadVariableOp", graph.unique_name(prefix + "/read"), settings, {input})->node->output();
    }
    const ValueType seen = graph.type(input).seen();
    // Sizes and axes stay constants. A float may be fed another value.
    types.push_back(is_float(seen.dtype) ? seen.without_value() : seen);
  }

  const std::shared_ptr<Source> source = graph.library.new_source();
  const Schedule& schedule = source->schedule(snapshot(region));
  const auto tracer = [&](Builder& builder, const Exprs& arguments) {
    const auto forward = [&](const Exprs& varied) {
      Exprs values = varied;
      values.append(arguments.sub(xs.size(), region.inputs.size()));
      for (size_t i = 0; i < values.size(); ++i) {
        if (is_resource[i]) values[i] = builder.new_cell("a variable", values[i]);
      }
      return Lowering(source, builder).lower(schedule, values);
    };
    const auto seed = [&](const Exprs& outputs) {
      Exprs given = arguments.sub(region.inputs.size());
      for (size_t i = given.size(); i < outputs.size(); ++i) given.push_back(ops::full_like(outputs[i], 1));
      return given;
    };
    Exprs gradients = differentiate(builder, arguments.sub(0, xs.size()), forward, seed).gradients;
    for (size_t i = 0; i < xs.size(); ++i)
      check(static_cast<bool>(gradients[i]), "{} is {}, which has no gradient", *xs[i].node, types[i]);
    return gradients;
  };
  try {
    return add_exported(graph, trace(tracer, types), inputs, prefix);
  } catch (const NotYetKnown&) {
    unsupported("a gradient through these ops while their shapes are not known");
  }
}

}  // namespace

void TF_AddGradientsWithPrefix(TF_Graph* graph, const char* prefix, TF_Output* y, int y_count, TF_Output* x,
                               int x_count, TF_Output* dx, TF_Status* status, TF_Output* dy) {
  locked(*graph->state, status, [&](ClientGraph& state) {
    check(prefix == nullptr || !state.uses_name(prefix), "the prefix '{}' is in use",
          prefix != nullptr ? prefix : "");
    const std::string scope = prefix != nullptr ? prefix : state.unique_name("gradients");
    const Values ys = state.values(y, y_count);
    const Values xs = state.values(x, x_count);
    const Values seeds = state.values(dx, dx != nullptr ? y_count : 0);
    const std::vector<Node*> nodes = Region{state.graph(), {}, ys}.nodes();

    // An x that leads to another gets a pass of its own, since a pass is cut at its xs.
    std::vector<std::vector<int>> passes(1);
    for (int i = 0; i < x_count; ++i) {
      std::set<Value> after = dependents(nodes, {xs[i]}, false);
      check(has_any(after, ys), "no y depends on {}", *xs[i].node);
      dy[i] = {nullptr, -1};
      if (!has_any(dependents(nodes, {xs[i]}, true), ys)) continue;
      after.erase(xs[i]);
      (has_any(after, xs) || std::ranges::count(xs, xs[i]) > 1 ? passes.emplace_back() : passes[0])
          .push_back(i);
    }
    for (const std::vector<int>& pass : passes) {
      if (pass.empty()) continue;
      Values chosen;
      for (const int i : pass) chosen.push_back(xs[i]);
      const Values gradients = add_gradients(
          state, ys, chosen, seeds, state.uses_name(scope) ? state.unique_name(scope + "/more") : scope);
      for (size_t i = 0; i < pass.size(); ++i) dy[pass[i]] = state.output(gradients[i]);
    }
  });
}
void TF_AddGradients(TF_Graph* graph, TF_Output* y, int y_count, TF_Output* x, int x_count, TF_Output* dx,
                     TF_Status* status, TF_Output* dy) {
  TF_AddGradientsWithPrefix(graph, nullptr, y, y_count, x, x_count, dx, status, dy);
}
