// Wraps an exported step as TensorFlow's first version saves a graph: with a saver and collections, and with
// no object graph. Sessions and `tf.saved_model.load` both take that.

#include <algorithm>

#include "base/check.h"
#include "formats/tensorflow/encoding.h"
#include "formats/tensorflow/export/graph_exporter.h"
#include "formats/tensorflow/fields.h"
#include "formats/tensorflow/graph_def.h"
#include "formats/tensorflow/package.h"
#include "formats/wire_writer.h"

namespace weir::tensorflow {

namespace {

using namespace meta_field;

class Packager {
 public:
  Packager(const ExportedModel& model, bool has_variables) : model_(model), has_variables_(has_variables) {}

  std::string graph_def() {
    std::vector<Port> inputs = model_.inputs;
    std::vector<Port> outputs = model_.outputs;
    for (const ExportedModel::State& state : model_.state) {
      if (has_variables_) break;
      inputs.push_back(state.port);
      outputs.push_back({state.output, state.port.dtype, state.port.shape});
    }
    // The ends of the graph have the first choice of names.
    Exporter::Values arguments;
    for (const Port& port : inputs) arguments.push_back(add_input(port));
    std::map<std::string, std::string> output_names;
    for (const Port& port : outputs) {
      if (!output_names.contains(port.name))
        output_names[port.name] = exporter_.names.take(node_name_for(port));
    }
    for (const ExportedModel::State& state : model_.state) {
      if (has_variables_) arguments.push_back(add_variable(state));
    }

    Exporter::Added step = exporter_.add_graph(graph_, *model_.graph, arguments);
    const std::vector<Node*> checks = step.effects;
    for (size_t i = 0; i < variables_.size(); ++i) {
      Node& write = assign(variables_[i].handle, step.outputs[model_.outputs.size() + i], "Update");
      Graph::add_control_input(write, *variables_[i].value.node);
      for (Node* before : checks) Graph::add_control_input(write, *before);
      step.effects.push_back(&write);
    }
    Node* done = step.effects.empty() ? nullptr : &group(step.effects, "step");
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (const auto name = output_names.extract(outputs[i].name))
        add_output(outputs[i], name.mapped(), step.outputs[i], done);
    }
    if (!variables_.empty()) add_saver();
    return encode_graph(graph_, exporter_.functions);
  }

  std::string meta_graph() {
    wire::Writer out;
    const std::string graph = graph_def();
    out.encoded(serving_meta_graph(graph, signature_));
    if (!variables_.empty()) {
      constexpr uint32_t kBytesList = 2;
      const std::string collection = wire::Writer().bytes(kBytesList, variable_list_.take()).take();
      out.bytes(Saver, saver_.take()).bytes(Collections, encode_map_entry("variables", collection));
    }
    return out.take();
  }

  std::optional<CheckpointFiles> checkpoint() const {
    if (variables_.empty()) return {};
    CheckpointWriter writer;
    for (size_t i = 0; i < variables_.size(); ++i)
      writer.add(variables_[i].handle.node->name, model_.state[i].initial);
    return std::move(writer).finish();
  }

 private:
  struct Resource {
    Value handle;
    /// Before the step.
    Value value;
    Node* initializer;
  };

  Node& add(std::string_view op, const Exporter::Values& inputs, const std::vector<ValueType>& results,
            const std::string& name, const Attributes& attributes = {}) {
    return exporter_.add_node(graph_, op, inputs, results, attributes, name);
  }

  Node& group(const std::vector<Node*>& nodes, const std::string& name) {
    Node& all = add("NoOp", {}, {}, name);
    for (Node* node : nodes) Graph::add_control_input(all, *node);
    return all;
  }

  Node& assign(Value handle, Value value, std::string_view name) {
    return add("AssignVariableOp", {handle, value}, {}, format("{}/{}", handle.node->name, name));
  }

  /// A signature's keys are free, but a GraphDef has only the names of its nodes.
  std::string node_name_for(const Port& port) const {
    const auto [name, index] = split_tensor_name(port.name);
    std::string valid = valid_node_name(name);
    if (!has_variables_ && (valid != name || index != 0)) {
      fail(ErrorCode::Unimplemented, "no node of a GraphDef can be named '{}': save a SavedModel", port.name);
    }
    return valid;
  }

  static Endpoint endpoint(const Port& port, Value value) {
    if (!is_numeric(port.dtype) && port.dtype != DType::String)
      unsupported("'{}', of type {}, in a TensorFlow signature", port.name, port.dtype);
    return {port, value};
  }

  Value add_input(const Port& port) {
    const Value value =
        add("Placeholder", {}, {{port.dtype, port.shape}}, node_name_for(port), {{"shape", port.shape}})
            .output();
    signature_.inputs.push_back(endpoint(port, value));
    return value;
  }

  void add_output(const Port& port, const std::string& name, Value value, Node* after) {
    Node& node = graph_.add_node("Identity", {&value, 1}, 1, {{"T", value.type().dtype}});
    node.name = name;
    if (after != nullptr) Graph::add_control_input(node, *after);
    signature_.outputs.push_back(endpoint(port, node.output()));
  }

  Value add_variable(const ExportedModel::State& state) {
    const auto& [name, dtype, shape] = state.port;
    const Value handle = add("VarHandleOp", {}, {{DType::Handle, Shape::scalar()}}, name,
                             {{"shared_name", name}, {"dtype", dtype}, {"shape", shape}})
                             .output();
    const Value value =
        add("ReadVariableOp", {handle}, {{dtype, shape}}, handle.node->name + "/Read").output();
    const Value initial = exporter_.add_constant(graph_, state.initial, handle.node->name);
    variables_.push_back({handle, value, &assign(handle, initial, "Assign")});

    enum VariableField : uint8_t { Name = 1, Initializer, Snapshot, IsResource = 5, InitialValue };
    wire::Writer out;
    out.bytes(Name, tensor_name(handle)).bytes(Initializer, variables_.back().initializer->name);
    out.bytes(Snapshot, tensor_name(value)).integer(IsResource, 1).bytes(InitialValue, tensor_name(initial));
    variable_list_.bytes(1, out.take());
    return value;
  }

  void add_saver() {
    const ValueType text{DType::String, Shape::scalar()};
    const Value usual_prefix =
        exporter_.add_constant(graph_, Tensor::scalar<std::string_view>("model"), "save");
    const Value prefix =
        add("PlaceholderWithDefault", {usual_prefix}, {text}, "save/prefix", {{"shape", text.shape}})
            .output();
    std::vector<std::string_view> keys;
    std::vector<ValueType> types;
    for (const Resource& variable : variables_) {
      keys.emplace_back(variable.handle.node->name);
      types.push_back(variable.value.type());
    }
    const std::vector<std::string_view> slices(keys.size());
    Exporter::Values inputs{prefix,
                            exporter_.add_constant(graph_, Tensor::vector<std::string_view>(keys), "save"),
                            exporter_.add_constant(graph_, Tensor::vector<std::string_view>(slices), "save")};
    const Node& restore = add("RestoreV2", inputs, types, "save/RestoreV2");
    std::vector<Node*> restores;
    std::vector<Node*> initializers;
    for (const Resource& variable : variables_) {
      restores.push_back(
          &assign(variable.handle, restore.output(static_cast<int>(restores.size())), "Restore"));
      initializers.push_back(variable.initializer);
      inputs.push_back(variable.value);
    }
    group(initializers, "init");
    Node& saved = add("Identity", {prefix}, {text}, "save/control_dependency");
    Graph::add_control_input(
        saved, add("SaveV2", inputs, {}, "save/SaveV2", {{"dtypes", restore.attributes.at("dtypes")}}));
    saver_.bytes(PrefixTensor, tensor_name(prefix)).bytes(SaveTensor, tensor_name(saved.output()));
    saver_.bytes(RestoreOp, group(restores, "save/restore_all").name).integer(SaverVersion, 2);
  }

  const ExportedModel& model_;
  bool has_variables_;
  Graph graph_;
  GraphExporter exporter_;
  std::vector<Resource> variables_;
  Signature signature_;
  wire::Writer saver_;
  wire::Writer variable_list_;
};

}  // namespace

Package package_exported(const ExportedModel& model, Container container) {
  Packager packager(model, container != Container::GraphDef);
  if (container == Container::GraphDef) return {packager.graph_def()};
  const std::string meta_graph = packager.meta_graph();
  return {container == Container::SavedModel ? saved_model_of(meta_graph) : meta_graph,
          packager.checkpoint()};
}

}  // namespace weir::tensorflow
