// The edits that concern a whole graph: copying, extracting, joining and freezing.

#include <algorithm>
#include <map>
#include <set>

#include "api/graphs/recording.h"
#include "api/interface.h"
#include "base/check.h"

namespace weir::graphs {
namespace {

/// Gives `copy` the values of the variables that its nodes name, and all that users know of them.
void copy_slots(EditableGraph& original, EditableGraph& copy) {
  for (const Slot& slot : original.slots()) {
    const Slot own = copy.slot_of(slot->declaration);
    static_cast<VariableInfo&>(*own) = *slot;
    own->set_value(slot->value());
  }
}

/// `file` holds copies of `nodes`, in that order.
SharedGraph graph_from(EditableGraph& original, const MixedFile& file,
                       const std::vector<weir::Node*>& nodes) {
  auto copy = std::make_shared<EditableGraph>(file);
  copy_slots(original, *copy);
  copy->is_low_latency = original.is_low_latency;
  std::map<int, int> new_ids;
  for (const weir::Node* node : nodes) new_ids.emplace(node->id(), new_ids.size());
  for (const auto& [name, ids] : original.collections) {
    for (const int id : ids) {
      if (new_ids.contains(id)) copy->collections[name].push_back(new_ids[id]);
    }
  }
  return copy;
}

/// What the signatures and effects of a graph need, through calls.
Survey survey_steps(const std::shared_ptr<MixedFile>& file) {
  Source source(file);
  Survey all;
  for (const Signature& signature : file->signatures) {
    Region region{file->graph, {}, {}, file->graph->effects()};
    for (const Endpoint& input : signature.inputs) region.inputs.push_back(input.value);
    for (const Endpoint& output : signature.outputs) region.outputs.push_back(output.value);
    std::erase(region.inputs, weir::Value());
    const Survey one = survey(source, source.schedule(region));
    all.variables.insert(all.variables.end(), one.variables.begin(), one.variables.end());
    all.written.insert(one.written.begin(), one.written.end());
  }
  return all;
}

/// The variables that a node names itself, or takes the handle of.
std::vector<const weir::Variable*> variables_of(EditableGraph& graph, const weir::Node& node) {
  std::vector<const weir::Variable*> variables;
  if (node.variable) variables.push_back(node.variable.get());
  for (const weir::Value input : node.inputs()) {
    if (input && graph.type(input).variable)
      variables.push_back(graph.type(input).variable->declaration.get());
  }
  return variables;
}

/// The nodes that `outputs` need, and the effects on the variables that those use, with what they need.
std::vector<weir::Node*> needed_with_state(EditableGraph& graph, const std::vector<weir::Value>& inputs,
                                           const std::vector<weir::Value>& outputs) {
  std::vector<weir::Node*> waiting = graph.effects();
  std::vector<weir::Node*> targets;
  while (true) {
    std::vector<weir::Node*> nodes = graph.needed(inputs, outputs, targets);
    std::set<const weir::Variable*> used;
    for (const weir::Node* node : nodes) used.insert(node->variable.get());
    const auto uses_none = [&](const weir::Node* effect) {
      return std::ranges::none_of(variables_of(graph, *effect),
                                  [&](const auto* variable) { return used.contains(variable); });
    };
    const auto found = std::ranges::stable_partition(waiting, uses_none);
    if (found.empty()) return nodes;
    targets.insert(targets.end(), found.begin(), found.end());
    waiting.erase(found.begin(), found.end());
  }
}

/// Makes the nodes of one graph fit to live in another: their ops, functions, names and variables.
class Importer {
 public:
  Importer(EditableGraph& host, EditableGraph& guest, std::string scope)
      : host_(host), guest_(guest), scope_(std::move(scope)) {}

  void adjust(weir::Node& node, int depth = 0) {
    check(depth <= kMaxCallDepth, "calls nest more than {} deep", kMaxCallDepth);
    const auto [format, op] = guest_.dialect().split_op(node);
    node.op = host_.dialect().spell(format, op);
    node.name = scope_ + node.name;
    for (int index = 0; index < node.output_count(); ++index) {
      for (std::string& name : node.output_names(index)) name.insert(0, scope_);
    }
    for (const auto& [name, value] : weir::Attributes(node.attributes)) {
      // Hints such as the function that computes a gradient never run.
      if (!name.starts_with('_')) node.attributes.set(name, adjusted(value, depth));
    }
    if (!node.variable) return;
    node.variable = variable_for(node.variable);
    for (const char* name : {"variable_id", "shared_name"}) {
      if (node.attributes.has(name)) node.attributes.set(name, node.variable->id);
    }
  }

 private:
  std::shared_ptr<weir::Variable> variable_for(const std::shared_ptr<weir::Variable>& original) {
    std::shared_ptr<weir::Variable>& own = variables_[original];
    if (own) return own;
    const Slot slot = guest_.slot_of(original);
    VariableInfo info = *slot;
    info.declaration = own = std::make_shared<weir::Variable>(*original);
    info.name = own->id = scope_ + original->id;
    host_.add_slot(std::make_shared<VariableSlot>(info, slot->value()));
    return own;
  }

  Subgraph adjusted(const weir::Graph& body, int depth) {
    const auto copy = std::make_shared<weir::Graph>();
    copy->name = body.name;
    NodeCopies copies{copy, std::vector<weir::Node*>(body.id_limit())};
    for (const weir::Node* node : body.nodes())
      adjust(*(copies.copies[node->id()] = &copy->add_clone(*node, {})), depth + 1);
    for (const weir::Node* node : body.nodes()) {
      for (const weir::Value input : node->inputs()) weir::Graph::add_input(*copies(node), copies(input));
      for (const weir::Node* before : node->control_inputs())
        weir::Graph::add_control_input(*copies(node), *copies(before));
    }
    for (const weir::Value input : body.inputs()) copy->mark_input(copies(input));
    for (const weir::Value output : body.outputs()) copy->mark_output(copies(output));
    for (const weir::Node* effect : body.effects()) copy->mark_effect(*copies(effect));
    return copy;
  }

  weir::Attribute adjusted(const weir::Attribute& value, int depth) {
    using Kind = weir::Attribute::Kind;
    if (value.kind() == Kind::Graph) return adjusted(*value.as<Subgraph>(), depth);
    if (value.kind() == Kind::List) {
      auto elements = value.as<std::vector<weir::Attribute>>();
      for (weir::Attribute& element : elements) element = adjusted(element, depth);
      return elements;
    }
    if (value.kind() != Kind::Function) return value;
    const auto function = value.as<weir::FunctionName>();
    const Subgraph body = guest_.dialect().function(function);
    if (!function_names_.contains(body)) {
      const Subgraph own = adjusted(*body, depth);
      auto& functions = host_.dialect().functions;
      functions.emplace(function_names_[body] = format("{}{}_{}", scope_, function.name, functions.size()),
                        own);
    }
    return weir::FunctionName{function_names_[body]};
  }

  EditableGraph& host_;
  EditableGraph& guest_;
  std::string scope_;
  std::map<std::shared_ptr<weir::Variable>, std::shared_ptr<weir::Variable>> variables_;
  std::map<Subgraph, std::string> function_names_;
};

void freeze_node(EditableGraph& graph, weir::Node& node, const Tensor& value) {
  const auto become = [&](weir::Node& old_node, std::string_view op, const weir::Attributes& attributes) {
    graph.replace(old_node, graph.add({.op = op, .attributes = attributes, .name = "frozen"}));
  };
  if (!graph.type(node.output()).names_cell()) return become(node, "constant", {{"value", value}});
  for (const Use& use : std::vector(node.output().uses())) {
    if (use.node->op == "read_variable" || use.node->op.ends_with("ReadVariableOp"))
      become(*use.node, "constant", {{"value", value}});
  }
  // What is left passes the handle on, to a function or a loop.
  become(node, "constant_handle",
         {{"value", value}, {"is_reference", graph.type(node.output()).value.dtype == DType::Reference}});
}

}  // namespace

Graph Graph::copy() const {
  const SharedGraph copy = graph_from(*graph_, *graph_->snapshot(), graph_->graph().nodes());
  copy->current_signature = graph_->current_signature;
  copy->has_own_interface = graph_->has_own_interface;
  return Graph(copy);
}

Graph Graph::extract(const NamedValues& inputs, const NamedValues& outputs) const {
  std::vector<weir::Value> cuts;
  std::vector<weir::Value> results;
  for (const auto& [name, value] : inputs) cuts.push_back(Access::unwrap(graph_, value));
  for (const auto& [name, value] : outputs) results.push_back(Access::unwrap(graph_, value));
  graph_->run_initializers();
  graph_->infer_all_types();
  const std::vector<weir::Node*> nodes = needed_with_state(*graph_, cuts, results);
  const NodeCopies copies = graph_->copy_nodes(nodes);
  for (const weir::Node* node : nodes) {
    if (graph_->is_effect(*node)) copies.graph->mark_effect(*copies(node));
  }

  Signature signature;
  for (size_t i = 0; i < results.size(); ++i)
    signature.outputs.push_back(graph_->retyped({{outputs[i].first}, results[i]}));
  for (Endpoint& output : signature.outputs) output.value = copies(output.value);
  std::set<weir::Node*> cut_off;
  for (size_t i = 0; i < cuts.size(); ++i) {
    const Port port{inputs[i].first, inputs[i].second.dtype(), inputs[i].second.shape()};
    weir::Value input = copies(cuts[i]);
    const Op* op = graph_->dialect().find_op(*cuts[i].node);
    if (op == nullptr || !is_placeholder(*op)) {
      const weir::Value cut = input;
      input = copies.graph->add_node("input", {}, 1, {{"dtype", port.dtype}, {"shape", port.shape}}).output();
      input.node->name = port.name;
      weir::Graph::replace_uses(cut, input);
      for (Endpoint& output : signature.outputs) output.value = output.value == cut ? input : output.value;
      cut_off.insert(cut.node);
    }
    signature.inputs.push_back({port, input});
  }
  for (Endpoint input : graph_->signature().inputs) {
    const bool is_listed = std::ranges::count(cuts, input.value) > 0;
    input.value = copies(input.value);
    if (input.value && !is_listed) signature.inputs.push_back(input);
  }
  std::vector<weir::Node*> kept = nodes;
  std::erase_if(kept, [&](const weir::Node* node) {
    weir::Node& copy = *copies(node);
    const auto gives = [&](const Endpoint& output) { return output.value.node == &copy; };
    const bool is_spare =
        cut_off.contains(&copy) && !copy.is_used() && std::ranges::none_of(signature.outputs, gives);
    if (is_spare) copies.graph->remove(copy);
    return is_spare;
  });

  MixedFile file = graph_->dialect();
  file.graph = copies.graph;
  file.signatures = {signature};
  const SharedGraph part = graph_from(*graph_, file, kept);
  part->has_own_interface = true;
  std::set<std::shared_ptr<weir::Variable>> used;
  for (const auto& variable : survey_steps(part->snapshot()).variables) used.insert(variable);
  for (const Slot& slot : std::vector(part->slots())) {
    if (!used.contains(slot->declaration)) part->forget_slot(slot);
  }
  return Graph(part);
}

Graph Graph::join(const Graph& next, const std::vector<std::pair<std::string, std::string>>& connections,
                  const std::string& name) const {
  const Graph joined = graph_->has_own_interface ? copy() : extract({}, outputs());
  EditableGraph& host = *joined.graph_;
  const SharedGraph guest =
      next.graph_->has_own_interface ? next.graph_ : next.extract({}, next.outputs()).graph_;
  const std::shared_ptr<MixedFile> file = guest->snapshot();
  std::string scope = name + "/";
  const std::vector<weir::Node*> own_nodes = host.graph().nodes();
  for (int count = 1;
       std::ranges::any_of(own_nodes, [&](const weir::Node* node) { return node->name.starts_with(scope); });
       ++count)
    scope = format("{}_{}/", name, count);
  Importer importer(host, *guest, scope);
  const NodeCopies copies = host.adopt(*file->graph, [&](weir::Node& node) { importer.adjust(node); });
  const std::vector<weir::Node*> guest_nodes = guest->graph().nodes();
  for (const auto& [collection, ids] : guest->collections) {
    for (const int id : ids) {
      const auto place = std::ranges::lower_bound(guest_nodes, id, {}, &weir::Node::id);
      if (place != guest_nodes.end() && (*place)->id() == id)
        host.collections[collection].push_back(copies.copies[place - guest_nodes.begin()]->id());
    }
  }

  Signature added = file->signatures[guest->current_signature];
  for (auto* endpoints : {&added.inputs, &added.outputs}) {
    for (Endpoint& endpoint : *endpoints) endpoint.value = copies(endpoint.value);
  }
  Signature& own = host.signature();
  const std::vector<Endpoint> first_outputs = own.outputs;
  for (const auto& [from, to] : connections) {
    const Endpoint* output = find_endpoint(first_outputs, from);
    const Endpoint* input = find_endpoint(added.inputs, to);
    if (output == nullptr)
      fail(ErrorCode::NotFound, "there is no output '{}'; the outputs are {}", from,
           quoted_names(ports_of(first_outputs)));
    if (input == nullptr)
      fail(ErrorCode::NotFound, "there is no input '{}'; the inputs are {}", to,
           quoted_names(ports_of(added.inputs)));
    const ValueType type = host.type(output->value).seen();
    check((type.dtype == input->port.dtype || type.dtype == DType::Unknown) &&
              type.shape.is_compatible_with(input->port.shape),
          "output '{}' is {}, so it cannot feed '{}', which is {}{}", from, type, to, input->port.dtype,
          input->port.shape);
    const weir::Value fed = input->value;
    host.set_inputs(std::vector(fed.uses()), output->value);
    for (Endpoint& endpoint : added.outputs)
      endpoint.value = endpoint.value == fed ? output->value : endpoint.value;
    std::erase_if(own.outputs,
                  [&](const Endpoint& endpoint) { return endpoint.port.name == output->port.name; });
    std::erase_if(added.inputs, [&](const Endpoint& endpoint) { return endpoint.value == fed; });
    if (fed.node->output_count() == 1) host.remove(*fed.node);
  }
  for (const auto list : {&Signature::inputs, &Signature::outputs}) {
    for (Endpoint& endpoint : added.*list) {
      endpoint.aliases.clear();
      endpoint.dim_names.clear();
      if (find_endpoint(own.*list, endpoint.port.name) != nullptr) endpoint.port.name.insert(0, scope);
      (own.*list).push_back(endpoint);
    }
  }
  return joined;
}

void Graph::freeze(const std::optional<std::vector<Variable>>& variables) const {
  const std::set<const weir::Variable*> written = survey_steps(graph_->snapshot()).written;
  std::map<const weir::Variable*, Slot> frozen;
  for (const Variable& variable : variables ? *variables : this->variables()) {
    const Slot& slot = Access::slot(variable);
    const bool is_written = written.contains(slot->declaration.get());
    if (!variables && (is_written || !slot->value())) continue;
    check(std::ranges::count(graph_->slots(), slot) > 0, "variable '{}' is not part of this graph",
          variable.id());
    check(!is_written, "variable '{}' cannot be frozen, since a step writes it", variable.id());
    check(static_cast<bool>(slot->value()), "variable '{}' cannot be frozen, since it has no value",
          variable.id());
    frozen.emplace(slot->declaration.get(), slot);
  }
  // One that only a function's nodes name is out of reach, and stays.
  std::set<Slot> reached;
  for (int id = 0, limit = graph_->graph().id_limit(); id < limit; ++id) {
    weir::Node* node = graph_->graph().node(id);
    const auto found = node == nullptr ? frozen.end() : frozen.find(node->variable.get());
    if (found == frozen.end()) continue;
    freeze_node(*graph_, *node, found->second->value());
    reached.insert(found->second);
  }
  for (const Slot& slot : reached) graph_->forget_slot(slot);
  for (weir::Node* node : graph_->graph().nodes()) {
    if (node->op == "constant_handle" && !node->is_used()) graph_->remove(*node);
  }
}

Variable Graph::unfreeze(const Value& constant) const {
  weir::Node& node = *Access::unwrap(graph_, constant).node;
  const bool is_constant = node.input_count() == 0 && node.output_count() == 1 &&
                           node.attributes.has("value") && node.op != "constant_handle";
  check(is_constant, "{} is not a constant", node);
  const Tensor value = evaluate({constant})[0];
  std::string name = node.name.empty() ? constant.name() : node.name;
  if (graph_->find_slot(name)) name = graph_->unique_name(name + "_unfrozen");
  const auto slot = std::make_shared<VariableSlot>(
      VariableInfo{std::make_shared<weir::Variable>(weir::Variable{name, value.dtype(), value.shape()}), name,
                   is_float(value.dtype())},
      value);
  const int first_id = graph_->graph().id_limit();
  try {
    const weir::Node& handle = graph_->handle_node(slot);
    weir::Node& read =
        graph_->add({.op = "read_variable", .inputs = {handle.output()}, .name = name + "/read"});
    graph_->replace(node, read);
    graph_->recording.accesses[slot->declaration.get()].reads_since.push_back(read.id());
    graph_->collections["variables"].push_back(handle.id());
    if (slot->is_trainable) graph_->collections["trainable_variables"].push_back(handle.id());
  } catch (...) {
    remove_added(*graph_, first_id);
    graph_->forget_slot(slot);
    throw;
  }
  return Access::wrap(graph_, slot);
}

}  // namespace weir::graphs
