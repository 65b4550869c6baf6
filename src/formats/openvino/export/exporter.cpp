#include "formats/openvino/export/exporter.h"

#include <algorithm>

#include "formats/openvino/port_map.h"
#include "formats/openvino/writer.h"
#include "transform/export/exporter.h"

namespace weir::openvino {
namespace {

constexpr int kExportOpset = 15;

class IrExporter : public Exporter {
 public:
  Subgraph export_model(const ExportedModel& model, Signature& signature) {
    const auto graph = std::make_shared<Graph>();
    graph->name = model.name;
    Values inputs;
    for (const Port& port : model.inputs) {
      inputs.push_back(add_parameter(*graph, {port.dtype, port.shape}, port.name));
      signature.inputs.push_back({port, inputs.back()});
    }
    for (const auto& [port, output, initial] : model.state) {
      const Attributes attributes{
          {"variable_id", port.name}, {"variable_type", port.dtype}, {"variable_shape", port.shape}};
      inputs.push_back(add_node(*graph, "ReadValue", {add_constant(*graph, initial, port.name)},
                                {{port.dtype, port.shape}}, attributes, port.name)
                           .output());
    }
    const Values results = add_graph(*graph, *model.graph, inputs).outputs;
    auto result = results.begin();
    for (const Port& port : model.outputs) {
      Value value = *result++;
      // OpenVINO keeps the name of only one input or output on a tensor.
      if (value.node->op == "Parameter" || std::ranges::count(graph->outputs(), value) > 0)
        value = add_node(*graph, "Convert", {value}, {value.type()}, {{"destination_type", port.dtype}},
                         port.name)
                    .output();
      graph->mark_output(value);
      signature.outputs.push_back({port, value});
    }
    auto read = inputs.begin() + std::ssize(model.inputs);
    for (const ExportedModel::State& state : model.state) {
      const Value next = *result++;
      // OpenVINO refuses a variable that nothing reads.
      if ((read++)->uses().empty()) continue;
      graph->mark_effect(add_node(*graph, "Assign", {next}, {next.type()}, {{"variable_id", state.port.name}},
                                  state.output));
    }
    return graph;
  }

 private:
  Value add_constant(Graph& graph, const Tensor& value, const std::string& origin) override {
    return add_const(graph, value, names_.take(origin + "/constant"));
  }

  void complete(Node& node) override {
    node.name = names_.take(node.name.empty() ? node.op : node.name);
    node.version = kExportOpset;
  }

  Value add_parameter(Graph& graph, const ValueType& type, const std::string& name) {
    const Value value =
        add_node(graph, "Parameter", {}, {type}, {{"shape", type.shape}, {"element_type", type.dtype}}, name)
            .output();
    graph.mark_input(value);
    return value;
  }

  /// The body's inputs are the layer's from `first_outer` on.
  Subgraph body_of(const Graph& core, int first_outer, PortMap& map) {
    const auto body = std::make_shared<Graph>();
    for (const Value input : core.inputs()) {
      add_parameter(*body, input.type(), "argument");
      map.inputs.push_back({first_outer++});
    }
    for (const Value output : add_graph(*body, core, body->inputs()).outputs)
      add_result(*body, output, names_.take("result"));
    return body;
  }

  Node& add_if(Graph& graph, const Node& core, const Values& inputs) override {
    Attributes attributes;
    int first_outer = 1;
    for (const std::string side : {"then", "else"}) {
      PortMap map;
      attributes.set(side + "_body", body_of(*core.attributes.get<Subgraph>(side), first_outer, map));
      first_outer += static_cast<int>(map.inputs.size());
      for (int index = 0; index < core.output_count(); ++index) map.outputs.push_back({index});
      attributes.set(side + "_port_map", Attribute::object(std::move(map)));
    }
    return add_node(graph, "If", inputs, output_types(core), attributes, core.name);
  }

  Node& add_while(Graph& graph, const Node& core, const Values& inputs) override {
    PortMap map{.condition = 0};
    const Subgraph body = body_of(*core.attributes.get<Subgraph>("body"), 2, map);
    for (int index = 0; index < core.output_count(); ++index) {
      map.inputs[index].back_edge = 1 + index;
      map.outputs.push_back({1 + index});
    }
    Values operands = inputs;
    const Tensor no_limit = Tensor::scalar<int64_t>(-1);
    operands.insert(operands.begin(), add_constant(graph, no_limit, core.name));
    return add_node(graph, "Loop", operands, output_types(core),
                    {{"body", body}, {"port_map", Attribute::object(std::move(map))}}, core.name);
  }

  UniqueNames names_;
};

}  // namespace

const ExportTarget& export_target() {
  static const ExportTarget kTarget{"OpenVINO IR", {arithmetic_rules(), array_rules(), layer_rules()}};
  return kTarget;
}

void write_exported(const ExportedModel& model, const std::filesystem::path& path) {
  Signature signature;
  const Subgraph graph = IrExporter().export_model(model, signature);
  write_network(graph, signature, {}, {}, path);
}

}  // namespace weir::openvino
