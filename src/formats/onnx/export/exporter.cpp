#include "formats/onnx/export/exporter.h"

#include <algorithm>

#include "formats/onnx/graph_reader.h"
#include "transform/export/exporter.h"

namespace weir::onnx {
namespace {

Value add_input(Graph& graph, const ValueType& type) {
  Node& node = graph.add_node(std::string(kInputOp), {}, 1);
  node.set_type(0, type.without_value());
  graph.mark_input(node.output());
  return node.output();
}

class OnnxExporter : public Exporter {
 private:
  Value add_constant(Graph& graph, const Tensor& value, const std::string& origin) override {
    return add_node(graph, kInitializerOp, {}, {ValueType::of(value)}, {{"value", value}},
                    origin + "/constant")
        .output();
  }

  /// The writer names values, after their nodes.
  void complete(Node& node) override {
    node.name = names_.take(node.name.empty() ? node.op : node.name);
    node.version = kExportOpset;
  }

  /// A subgraph with an input of each type. `core` takes its own from `first` on.
  Subgraph body_of(const Graph& core, const std::vector<ValueType>& types, size_t first) {
    const auto body = std::make_shared<Graph>();
    Values inputs;
    for (const ValueType& type : types) inputs.push_back(add_input(*body, type));
    inputs.erase(inputs.begin(), inputs.begin() + static_cast<ptrdiff_t>(first));
    inputs.resize(core.inputs().size());
    for (const Value output : add_graph(*body, core, inputs).outputs) body->mark_output(output);
    return body;
  }

  /// Both branches capture what either needs.
  Node& add_if(Graph& graph, const Node& core, const Values& inputs) override {
    std::vector<ValueType> types;
    for (const Value input : std::span(inputs).subspan(1)) types.push_back(input.type());
    const auto then_graph = core.attributes.get<Subgraph>("then");
    return add_node(
        graph, "If", inputs, output_types(core),
        {{"then_branch", body_of(*then_graph, types, 0)},
         {"else_branch", body_of(*core.attributes.get<Subgraph>("else"), types, then_graph->inputs().size())},
         {std::string(kCaptureCount), std::ssize(types)}},
        core.name);
  }

  /// A Loop with no trip count, whose body ignores the counter and the condition.
  Node& add_while(Graph& graph, const Node& core, const Values& inputs) override {
    const auto body = core.attributes.get<Subgraph>("body");
    std::vector<ValueType> types{{DType::Int64, Shape::scalar()}, {DType::Bool, Shape::scalar()}};
    for (const Value input : body->inputs()) types.push_back(input.type());
    Values operands = inputs;
    operands.insert(operands.begin(), Value{});
    return add_node(graph, "Loop", operands, output_types(core),
                    {{"body", body_of(*body, types, 2)},
                     {std::string(kCaptureCount), std::ssize(body->inputs()) - core.output_count()}},
                    core.name);
  }

  UniqueNames names_;
};

}  // namespace

const ExportTarget& export_target() {
  static const ExportTarget kTarget{"ONNX", {arithmetic_rules(), array_rules(), layer_rules()}};
  return kTarget;
}

Subgraph export_graph(const ExportedModel& model, Signature& signature) {
  const auto graph = std::make_shared<Graph>();
  graph->name = model.name;
  std::vector<Port> inputs = model.inputs;
  std::vector<Port> outputs = model.outputs;
  for (const ExportedModel::State& state : model.state) {
    inputs.push_back(state.port);
    outputs.push_back({state.output, state.port.dtype, state.port.shape});
  }
  for (const Port& port : inputs)
    signature.inputs.push_back({port, add_input(*graph, {port.dtype, port.shape})});
  const std::vector<Value> results = OnnxExporter().add_graph(*graph, *model.graph, graph->inputs()).outputs;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const bool is_listed =
        i >= model.outputs.size() && std::ranges::count(model.outputs, outputs[i].name, &Port::name) > 0;
    if (is_listed) continue;
    graph->mark_output(results[i]);
    signature.outputs.push_back({outputs[i], results[i]});
  }
  return graph;
}

}  // namespace weir::onnx
