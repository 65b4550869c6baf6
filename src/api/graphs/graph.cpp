// Building, inspecting, running and the local edits.

#include "weir/graph.h"

#include <algorithm>
#include <set>

#include "api/formats.h"
#include "api/graphs/eager.h"
#include "api/graphs/picture.h"
#include "api/graphs/recording.h"
#include "api/graphs/vocabulary.h"
#include "api/model_impl.h"
#include "api/save_whole.h"
#include "base/check.h"

namespace weir::graphs {
namespace {

/// Sets one field of a graph's recording state until the scope ends.
template <class T>
Scope scoped(const SharedGraph& graph, T RecordingState::* field, T value) {
  return Scope([graph, field, previous = std::exchange(graph->recording.*field, std::move(value))] {
    graph->recording.*field = previous;
  });
}

std::vector<Node> wrap_nodes(const SharedGraph& graph, const std::vector<weir::Node*>& nodes) {
  std::vector<Node> wrapped;
  wrapped.reserve(nodes.size());
  for (const weir::Node* node : nodes) wrapped.push_back(Access::wrap(graph, *node));
  return wrapped;
}

NamedValues named_values(const SharedGraph& graph, const std::vector<Endpoint>& endpoints) {
  NamedValues values;
  for (const Endpoint& endpoint : endpoints)
    values.emplace_back(endpoint.port.name, Access::wrap(graph, endpoint.value));
  return values;
}

Endpoint endpoint_of(EditableGraph& graph, const std::string& name, weir::Value value) {
  const ValueType type = graph.type(value).seen();
  return {{name, type.dtype, type.shape}, value};
}

Tensors run_checked(EditableGraph& graph, const std::vector<std::pair<weir::Value, Tensor>>& feeds,
                    const std::vector<weir::Value>& outputs, const std::vector<weir::Node*>& targets) {
  for (const weir::Value output : outputs)
    check(static_cast<bool>(output), "an output names a tensor that does not exist");
  Tensors results = graph.run(feeds, outputs, targets);
  for (size_t i = 0; i < outputs.size(); ++i) {
    const weir::Node& node = *outputs[i].node;
    if (!results[i]) fail(ErrorCode::FailedPrecondition, "{} has no value on the path taken", node);
    check(results[i].dtype() != DType::Handle, "{} gives a handle, which has no value to return", node);
    if (node.op == "create")
      results[i] = in_order(results[i], node.attributes.get_or<std::string>("order", "C"));
  }
  return results;
}

Interface interface_of(EditableGraph& graph, LoadOptions& options) {
  if (options.inputs || options.outputs || !options.state.empty()) graph.infer_all_types();
  if (!options.signature && !graph.signature().name.empty()) options.signature = graph.signature().name;
  return {graph.snapshot(), options};
}

}  // namespace

Graph::Graph() : Graph(std::string_view()) {}

Graph::Graph(std::string_view format) : graph_(std::make_shared<EditableGraph>(MixedFile(format))) {}

Scope Graph::record() const { return record_into(innermost(graph_)); }

Scope Graph::name_scope(const std::string& name) const {
  check(!name.empty(), "a name scope needs a name");
  const SharedGraph graph = innermost(graph_);
  return scoped(graph, &RecordingState::name_prefix,
                graph->unique_name(graph->recording.name_prefix + name) + "/");
}

Scope Graph::device(const std::string& device) const {
  return scoped(innermost(graph_), &RecordingState::device, device);
}

Scope Graph::control_dependencies(const std::vector<Node>& nodes) const {
  const SharedGraph graph = innermost(graph_);
  std::vector<int> ids = graph->recording.control_inputs;
  for (const Node& node : nodes) ids.push_back(Access::unwrap(graph, node).id());
  return scoped(graph, &RecordingState::control_inputs, ids);
}

Value Graph::input(const std::string& name, DType dtype, const Shape& shape) const {
  std::vector<Endpoint>& inputs = graph_->signature().inputs;
  check(!name.empty() && find_endpoint(inputs, name) == nullptr,
        "an input cannot be named '{}': it needs a name of its own", name);
  weir::Node& node =
      graph_->add({.op = kGraphInputOp, .attributes = {{"dtype", dtype}, {"shape", shape}}, .name = name});
  node.device = graph_->recording.device;
  inputs.push_back(endpoint_of(*graph_, name, node.output()));
  return Access::wrap(graph_, node.output());
}

void Graph::output(const std::string& name, const Value& value) const {
  check(!value.is_null(), "output '{}' needs a value", name);
  const Endpoint endpoint = endpoint_of(*graph_, name, localize(graph_, value));
  std::vector<Endpoint>& outputs = graph_->signature().outputs;
  const auto known =
      std::ranges::find(outputs, name, [](const Endpoint& output) { return output.port.name; });
  (known == outputs.end() ? outputs.emplace_back() : *known) = endpoint;
}

void Graph::remove_output(const std::string& name) const {
  std::vector<Endpoint>& outputs = graph_->signature().outputs;
  if (std::erase_if(outputs, [&](const Endpoint& output) { return output.port.name == name; }) == 0)
    fail(ErrorCode::NotFound, "there is no output '{}'; the outputs are {}", name,
         quoted_names(ports_of(outputs)));
}

Value Graph::constant(const Value& value, const std::string& name) const {
  return add_node("constant", {}, {{"value", settle_literal(value).tensor()}}, {name}).output();
}

Variable Graph::variable(const Value& initial, const VariableOptions& options) const {
  const Scope recording = record();
  return Variable(initial, options);
}

Variable Graph::variable(DType dtype, const Shape& shape, const VariableOptions& options) const {
  const Scope recording = record();
  return {dtype, shape, options};
}

Node Graph::add_node(std::string_view op, const Values& inputs, const Attributes& attributes,
                     const NodeOptions& options) const {
  const SharedGraph graph = innermost(graph_);
  const weir::Node& node = add_from_values(graph, op, inputs, Access::unwrap(attributes), options);
  if (graph == graph_ && is_placeholder(*graph->dialect().find_op(node)))
    graph->signature().inputs.push_back(endpoint_of(*graph, node.name, node.output()));
  return Access::wrap(graph, node);
}

void Graph::set_effect(const Node& node, bool is_effect) const {
  graph_->set_effect(Access::unwrap(graph_, node), is_effect);
}

void Graph::add_to_collection(const std::string& name, const Node& node) const {
  const int id = Access::unwrap(graph_, node).id();
  graph_->collections[name].push_back(id);
}

std::vector<Node> Graph::nodes() const { return wrap_nodes(graph_, graph_->graph().nodes()); }

Node Graph::node(std::string_view name) const {
  const weir::Node* node = graph_->find_node(name);
  if (node == nullptr) node = find_value(graph_->graph(), name).node;
  if (node == nullptr) fail(ErrorCode::NotFound, "there is no node '{}'", name);
  return Access::wrap(graph_, *node);
}

Value Graph::value(std::string_view name) const { return Access::wrap(graph_, graph_->value_named(name)); }
NamedValues Graph::inputs() const { return named_values(graph_, graph_->signature().inputs); }
NamedValues Graph::outputs() const { return named_values(graph_, graph_->signature().outputs); }
std::vector<Node> Graph::effects() const { return wrap_nodes(graph_, graph_->effects()); }

std::vector<Variable> Graph::variables() const {
  std::vector<Variable> all;
  for (const Slot& slot : graph_->slots()) {
    if (!slot->declaration->is_hidden) all.push_back(Access::wrap(graph_, slot));
  }
  return all;
}

std::vector<Node> Graph::collection(const std::string& name) const {
  std::vector<weir::Node*> nodes;
  if (const auto found = graph_->collections.find(name); found != graph_->collections.end()) {
    for (const int id : found->second) nodes.push_back(graph_->graph().node(id));
  }
  std::erase(nodes, nullptr);
  return wrap_nodes(graph_, nodes);
}

std::string Graph::to_dot(const LoadOptions& options, int max_boxes) const {
  LoadOptions chosen = options;
  return draw(interface_of(*graph_, chosen), max_boxes);
}

std::vector<StatePair> Graph::save(const std::filesystem::path& path, const LoadOptions& load_options,
                                   const SaveOptions& options) const {
  graph_->infer_all_types();
  if (!graph_->is_low_latency && save_whole(*graph_->snapshot(), path, load_options, options)) return {};
  return weir::save(load(*this, load_options), path, options);
}

void Graph::update_edge(const Node& node, int input, const Value& value) const {
  weir::Node& user = Access::unwrap(graph_, node);
  check(!value.is_null(), "an edge needs a value");
  const int first_id = graph_->graph().id_limit();
  const bool has_input = input >= 0 && user.input(input);
  const DType dtype = has_input ? graph_->type(user.input(input)).seen().dtype : DType::Unknown;
  try {
    graph_->set_inputs({{&user, input}}, localize(graph_, settle_literal(value, dtype)));
  } catch (...) {
    remove_added(*graph_, first_id);
    throw;
  }
}

void Graph::add_control_edge(const Node& before, const Node& after) const {
  graph_->add_control_edge(Access::unwrap(graph_, before), Access::unwrap(graph_, after));
}

void Graph::remove_control_edge(const Node& before, const Node& after) const {
  graph_->remove_control_edge(Access::unwrap(graph_, before), Access::unwrap(graph_, after));
}

void Graph::replace_all_uses(const Value& old_value, const Value& new_value) const {
  insert(old_value, [&](const Value& /*old*/) { return new_value; });
}

Value Graph::insert(const Value& value, const std::function<Value(const Value&)>& make) const {
  const weir::Value old_value = Access::unwrap(graph_, value);
  const int first_id = graph_->graph().id_limit();
  try {
    const Value made = settle_literal(make(value), value.dtype());
    check(!made.is_null(), "expected a value, but got none");
    const weir::Value new_value = localize(graph_, made);
    std::vector<Use> uses = Access::unwrap(value).uses();
    std::erase_if(uses,
                  [&](const Use& use) { return use.node == new_value.node || use.node->id() >= first_id; });
    graph_->redirect(old_value, uses, new_value);
    return Access::wrap(graph_, new_value);
  } catch (...) {
    remove_added(*graph_, first_id);
    throw;
  }
}

void Graph::remove(const Node& node) const { graph_->remove(Access::unwrap(graph_, node)); }

Node Graph::clone(const Node& node, const Values& inputs) const {
  const weir::Node& original = Access::unwrap(graph_, node);
  check(std::ssize(inputs) == original.input_count(), "{} has {} inputs, but its clone is given {}", original,
        original.input_count(), inputs.size());
  const int first_id = graph_->graph().id_limit();
  try {
    EditableGraph::NewNode request{original.op,
                                   {},
                                   original.attributes,
                                   node.name(),
                                   original.version,
                                   original.output_count(),
                                   original.variable ? graph_->slot_of(original.variable) : nullptr};
    for (int index = 0; index < original.input_count(); ++index)
      request.inputs.push_back(localize(
          graph_, settle_literal(inputs[index], Access::wrap(graph_, original.input(index)).dtype())));
    weir::Node& made = graph_->add(std::move(request));
    made.device = original.device;
    return Access::wrap(graph_, made);
  } catch (...) {
    remove_added(*graph_, first_id);
    throw;
  }
}

void Graph::low_latency() const { graph_->is_low_latency = true; }

TensorMap Graph::run(const TensorMap& inputs) const {
  const Signature signature = graph_->signature();
  std::vector<std::pair<weir::Value, Tensor>> feeds;
  for (const auto& [name, tensor] : inputs) {
    const Endpoint* input = find_endpoint(signature.inputs, name);
    if (input == nullptr || !input->value)
      fail(ErrorCode::NotFound, "there is no input '{}'; the inputs are {}", name,
           quoted_names(ports_of(signature.inputs)));
    Interface::check_input(graph_->retyped(*input), tensor, "input");
    feeds.emplace_back(input->value, tensor);
  }
  std::vector<weir::Value> outputs;
  for (const Endpoint& output : signature.outputs) outputs.push_back(output.value);
  Tensors results = run_checked(*graph_, feeds, outputs, graph_->effects());
  TensorMap named;
  for (size_t i = 0; i < results.size(); ++i)
    named.emplace(signature.outputs[i].port.name, std::move(results[i]));
  return named;
}

std::vector<Tensor> Graph::evaluate(const Values& outputs, const std::vector<std::pair<Value, Tensor>>& feeds,
                                    const std::vector<Node>& targets) const {
  std::vector<std::pair<weir::Value, Tensor>> fed;
  for (const auto& [value, tensor] : feeds) {
    fed.emplace_back(Access::unwrap(graph_, value), tensor);
    Interface::check_input(endpoint_of(*graph_, value.name(), fed.back().first), tensor, "input");
  }
  std::vector<weir::Value> fetched;
  for (const Value& output : outputs) fetched.push_back(Access::unwrap(graph_, output));
  std::vector<weir::Node*> nodes;
  nodes.reserve(targets.size());
  for (const Node& target : targets) nodes.push_back(&Access::unwrap(graph_, target));
  return run_checked(*graph_, fed, fetched, nodes);
}

Graph read(const std::filesystem::path& path, const LoadOptions& options) {
  try {
    const auto graph = std::make_shared<EditableGraph>(MixedFile(read_model_file(path, options)));
    if (options.signature) {
      const auto found = std::ranges::find(graph->signatures, *options.signature, &Signature::name);
      if (found == graph->signatures.end())
        fail(ErrorCode::NotFound, "there is no signature '{}'", *options.signature);
      graph->current_signature = found - graph->signatures.begin();
    }
    std::set<const weir::Variable*> seen;
    for (const weir::Node* node : graph->graph().nodes()) {
      if (!node->variable || node->variable->is_hidden || !seen.insert(node->variable.get()).second) continue;
      graph->collections["variables"].push_back(node->id());
      if (graph->slot_of(node->variable)->is_trainable)
        graph->collections["trainable_variables"].push_back(node->id());
    }
    return Access::wrap(graph);
  } catch (const Error& error) {
    throw error.within(path.string());
  }
}

}  // namespace weir::graphs

weir::Model weir::load(const graphs::Graph& graph, const LoadOptions& options) {
  EditableGraph& editable = *graphs::Access::graph(graph);
  LoadOptions chosen = options;
  chosen.low_latency |= editable.is_low_latency;
  Interface interface = graphs::interface_of(editable, chosen);
  return Model(std::make_shared<Model::Impl>(std::move(interface), chosen));
}
