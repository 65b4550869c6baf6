// Adding nodes, editing them, and keeping their types up to date.

#include "api/graphs/editable_graph.h"

#include <algorithm>
#include <set>

#include "api/graphs/new_node.h"
#include "api/graphs/vocabulary.h"
#include "base/check.h"

namespace weir {
namespace {

/// Types settle in a few rounds of a loop. Only a damaged file's cycle could keep changing.
constexpr int kMaxVisits = 64;

/// OpenVINO's two ops, which may be made first and bound later.
bool names_variable_by_id(const MixedFile& dialect, const Node& node) {
  return (node.op.ends_with("ReadValue") || node.op.ends_with("Assign")) &&
         dialect.split_op(node).first == "openvino";
}

}  // namespace

Node& EditableGraph::node(int id) const {
  Node* node = graph_.node(id);
  if (node == nullptr) fail(ErrorCode::FailedPrecondition, "the node has been removed from its graph");
  return *node;
}

Node* EditableGraph::find_node(std::string_view name) const {
  const auto found = ids_by_name_.find(std::string(name));
  return found == ids_by_name_.end() ? nullptr : graph_.node(found->second);
}

Value EditableGraph::value_named(std::string_view name) const {
  const Signature& current = signatures[current_signature];
  for (const auto* endpoints : {&current.inputs, &current.outputs}) {
    for (const Endpoint& endpoint : *endpoints) {
      if (endpoint.port.name == name && endpoint.value) return endpoint.value;
    }
  }
  const Value value = find_value(graph_, name);
  if (!value) fail(ErrorCode::NotFound, "there is no value '{}'", name);
  return value;
}

std::vector<Node*> EditableGraph::effects() const {
  std::vector<Node*> nodes = graph_.nodes();
  std::erase_if(nodes, [&](const Node* node) { return !is_effect(*node); });
  return nodes;
}

std::string EditableGraph::unique_name(const std::string& name) {
  int& count = name_counts_[name];
  while (true) {
    std::string candidate = count == 0 ? name : name + "_" + std::to_string(count);
    const bool is_free =
        !ids_by_name_.contains(candidate) && (count == 0 || !name_counts_.contains(candidate));
    ++count;
    if (is_free) return candidate;
  }
}

const StaticType& EditableGraph::type(Value value) {
  infer_all_types();
  return records_[value.node->id()].types[value.index];
}

void EditableGraph::infer_all_types() {
  std::vector<int> ids;
  for (; typed_limit_ < graph_.id_limit(); ++typed_limit_) {
    if (graph_.node(typed_limit_) != nullptr) ids.push_back(typed_limit_);
  }
  if (!ids.empty()) retype(ids, true);
}

StaticTypes EditableGraph::infer(const Node& node) {
  if (records_[node.id()].has_given_type) return records_[node.id()].types;
  if (!node.variable && names_variable_by_id(*dialect_, node)) return StaticTypes(node.output_count());
  std::vector<const StaticType*> inputs;
  for (const Value input : node.inputs()) {
    const bool is_typed = input && !records_[input.node->id()].types.empty();
    inputs.push_back(is_typed ? &records_[input.node->id()].types[input.index] : nullptr);
  }
  try {
    return infer_types(node, inputs, source_, [&](const auto& variable) { return slot_of(variable); });
  } catch (const Error& error) {
    throw error.within(to_string(node));
  }
}

void EditableGraph::retype(const std::vector<int>& ids, bool excuses_errors) {
  std::set<std::pair<int, int>> pending;
  for (const int id : ids) pending.emplace(records_[id].level, id);
  std::unordered_map<int, int> visits;
  std::unordered_map<int, StaticTypes> old_types;
  // A node may fail while only some of its inputs have changed, and then succeed.
  std::map<int, Error> failures;
  while (!pending.empty()) {
    const int id = pending.extract(pending.begin()).value().second;
    const Node& node = *graph_.node(id);
    Record& record = records_[id];
    if (++visits[id] > kMaxVisits) continue;
    failures.erase(id);
    StaticTypes types;
    try {
      types = infer(node);
    } catch (const Error& error) {
      record.is_excused |= excuses_errors;
      if (!record.is_excused) {
        failures.emplace(id, error);
        continue;
      }
    }
    types.resize(node.output_count());
    if (types == record.types) continue;
    if (!excuses_errors) old_types.try_emplace(id, record.types);
    record.types = std::move(types);
    for (int index = 0; index < node.output_count(); ++index) {
      for (const Use& use : node.output(index).uses())
        pending.emplace(records_[use.node->id()].level, use.node->id());
    }
  }
  if (failures.empty()) return;
  for (auto& [id, types] : old_types) records_[id].types = std::move(types);
  throw Error(failures.begin()->second);
}

std::vector<int> EditableGraph::successors(const Node& node) const {
  std::vector<int> ids = records_[node.id()].control_users;
  for (int index = 0; index < node.output_count() && !starts_next_trip(node); ++index) {
    for (const Use& use : node.output(index).uses()) ids.push_back(use.node->id());
  }
  return ids;
}

void EditableGraph::assign_levels(int first_id) {
  std::vector<int> waiting(graph_.id_limit());
  std::vector<int> ready;
  for (int id = first_id; id < graph_.id_limit(); ++id) {
    for (const int next : successors(node(id))) ++waiting[next];
  }
  for (int id = first_id; id < graph_.id_limit(); ++id) {
    if (waiting[id] == 0) ready.push_back(id);
  }
  while (!ready.empty()) {
    const int id = ready.back();
    ready.pop_back();
    for (const int next : successors(node(id))) {
      records_[next].level = std::max(records_[next].level, records_[id].level + 1);
      if (--waiting[next] == 0) ready.push_back(next);
    }
  }
}

void EditableGraph::order(const Node& before, const Node& after) {
  const int level = records_[before.id()].level;
  std::set<int> reached;
  std::vector<int> pending{after.id()};
  while (!pending.empty()) {
    const int id = pending.back();
    pending.pop_back();
    if (records_[id].level > level || !reached.insert(id).second) continue;
    check(id != before.id(), "an edge from {} to {} would close a cycle", before, after);
    for (const int next : successors(node(id))) pending.push_back(next);
  }
  for (const int id : reached) records_[id].level = level;
}

Node& EditableGraph::add(NewNode request) {
  infer_all_types();
  while (!request.inputs.empty() && !request.inputs.back()) request.inputs.pop_back();
  std::vector<DType> dtypes;
  int level = 0;
  for (const Value input : request.inputs) {
    dtypes.push_back(input ? type(input).seen().dtype : DType::Unknown);
    if (input) level = std::max(level, records_[input.node->id()].level + 1);
  }
  Node& node = graph_.add_node({}, request.inputs, 0);
  records_.emplace_back().level = level;
  typed_limit_ = graph_.id_limit();
  const size_t slot_count = variables_->in_order.size();
  try {
    const Op& op = dialect_->name_op(node, request.op, request.version);
    node.name = unique_name(request.name);
    try {
      node.attributes = conform_attributes(op.signature, request.attributes);
      // A lowering asks whether an attribute is there, so one with no value must not be.
      for (const auto& [name, value] : Attributes(node.attributes)) {
        if (!value) node.attributes.erase(name);
      }
      add_implied_attributes(op.signature, dtypes, node.attributes);
      Graph::set_output_count(
          node, request.output_count ? *request.output_count : default_output_count(op.signature, node));
      if (request.variable) {
        add_slot(request.variable);
        node.variable = request.variable->declaration;
      } else {
        bind_own_variable(node, op);
      }
    } catch (const Error& error) {
      throw error.within(to_string(node));
    }
    StaticTypes types = infer(node);
    if (!request.output_count && has_open_outputs(op.signature))
      Graph::set_output_count(node, std::max<int>(node.output_count(), static_cast<int>(types.size())));
    types.resize(node.output_count());
    records_[node.id()].types = std::move(types);
  } catch (...) {
    if (!node.name.empty()) --name_counts_[request.name];
    while (variables_->in_order.size() > slot_count) forget_slot(Slot(variables_->in_order.back()));
    graph_.remove(node);
    throw;
  }
  ids_by_name_.emplace(node.name, node.id());
  if (node.variable && node.output_count() > 0 && type(node.output()).names_cell())
    handle_nodes_.try_emplace(node.variable.get(), node.id());
  return node;
}

Value EditableGraph::add_input(const std::string& name, const StaticType& type) {
  const Node& node = add({.op = kGraphInputOp,
                          .attributes = {{"dtype", type.value.dtype}, {"shape", type.value.shape}},
                          .name = name});
  records_[node.id()].types = {type};
  records_[node.id()].has_given_type = true;
  return node.output();
}

NodeCopies EditableGraph::adopt(const Graph& source, FunctionRef<void(Node&)> adjust) {
  const int first_id = graph_.id_limit();
  NodeCopies copy{nullptr, std::vector<Node*>(source.id_limit())};
  const std::vector<Node*> originals = source.nodes();
  for (const Node* original : originals) {
    Node& node = *(copy.copies[original->id()] = &graph_.add_clone(*original, {}));
    adjust(node);
    if (!node.name.empty()) ids_by_name_.emplace(node.name, node.id());
    if (node.variable) slot_of(node.variable);
    if (node.variable && node.input_count() == 0 && original->input_count() == 0 && node.output_count() > 0 &&
        dialect_->split_op(node).first != "openvino" && !node.variable->is_hidden) {
      handle_nodes_.try_emplace(node.variable.get(), node.id());
    }
  }
  records_.resize(graph_.id_limit());
  for (const Node* original : originals) {
    Node& node = *copy(original);
    for (const Value input : original->inputs()) Graph::add_input(node, copy(input));
    for (const Node* before : original->control_inputs()) {
      records_[node.id()].control_inputs.push_back(copy(before)->id());
      records_[copy(before)->id()].control_users.push_back(node.id());
    }
  }
  for (const Node* effect : source.effects()) records_[copy(effect)->id()].is_effect = true;
  assign_levels(first_id);
  return copy;
}

void EditableGraph::set_inputs(const std::vector<Use>& uses, Value value) {
  infer_all_types();
  std::vector<int> ids;
  std::vector<Value> old_values;
  for (const auto& [node, index] : uses) {
    check(index >= 0 && index < node->input_count(), "{} has {} inputs, so none with index {}", *node,
          node->input_count(), index);
    if (!starts_next_trip(*value.node)) order(*value.node, *node);
    ids.push_back(node->id());
    old_values.push_back(node->input(index));
  }
  // A use is found soonest at the end of its value's list.
  for (size_t i = uses.size(); i-- > 0;) Graph::set_input(*uses[i].node, uses[i].index, value);
  try {
    retype(ids);
  } catch (...) {
    for (size_t i = 0; i < uses.size(); ++i) Graph::set_input(*uses[i].node, uses[i].index, old_values[i]);
    throw;
  }
  runners_.clear();
}

void EditableGraph::redirect(Value old_value, const std::vector<Use>& uses, Value new_value) {
  set_inputs(uses, new_value);
  for (Signature& each : signatures) {
    for (Endpoint& output : each.outputs) {
      if (output.value == old_value) output.value = new_value;
    }
  }
}

void EditableGraph::set_attributes(Node& node, const Attributes& attributes) {
  infer_all_types();
  const Op* op = dialect_->find_op(node);
  const Attributes old_attributes = node.attributes;
  try {
    for (const auto& [name, value] :
         op != nullptr ? conform_attributes(op->signature, attributes) : attributes)
      value ? node.attributes.set(name, value) : node.attributes.erase(name);
    retype({node.id()});
  } catch (...) {
    node.attributes = old_attributes;
    throw;
  }
  runners_.clear();
}

void EditableGraph::set_variable(Node& node, const Slot& slot) {
  infer_all_types();
  const bool is_named_by_id = names_variable_by_id(*dialect_, node);
  check(node.variable || is_named_by_id, "{} takes no variable", node);
  const bool is_new = !variables_->by_declaration.contains(slot->declaration.get());
  add_slot(slot);
  const std::shared_ptr<Variable> old_variable = std::exchange(node.variable, slot->declaration);
  try {
    retype({node.id()});
  } catch (...) {
    node.variable = old_variable;
    if (is_new) forget_slot(slot);
    throw;
  }
  if (is_named_by_id || node.attributes.has("shared_name"))
    node.attributes.set(is_named_by_id ? "variable_id" : "shared_name", slot->declaration->id);
  std::erase_if(handle_nodes_, [&](const auto& entry) { return entry.second == node.id(); });
  runners_.clear();
}

void EditableGraph::bind_by_id(Node& node, const std::string& id) {
  check(names_variable_by_id(*dialect_, node), "{} takes no variable", node);
  const Attributes old_attributes = node.attributes;
  try {
    node.attributes.set("variable_id", id);
    bind_own_variable(node, *dialect_->find_op(node));
    set_variable(node, std::make_shared<VariableSlot>(VariableInfo{node.variable, id}, Tensor()));
  } catch (...) {
    node.attributes = old_attributes;
    node.variable = nullptr;
    throw;
  }
}

void EditableGraph::rename(Node& node, const std::string& name) {
  if (name == node.name) return;
  check(!name.empty(), "a node needs a name");
  check(ids_by_name_.emplace(name, node.id()).second, "there already is a node '{}'", name);
  if (find_node(node.name) == &node) ids_by_name_.erase(node.name);
  node.name = name;
  runners_.clear();
}

void EditableGraph::add_control_edge(Node& before, Node& after) {
  std::vector<int>& inputs = records_[after.id()].control_inputs;
  if (std::ranges::count(inputs, before.id()) > 0) return;
  order(before, after);
  inputs.push_back(before.id());
  records_[before.id()].control_users.push_back(after.id());
  runners_.clear();
}

void EditableGraph::remove_control_edge(Node& before, Node& after) {
  check(std::erase(records_[after.id()].control_inputs, before.id()) > 0, "{} does not wait for {}", after,
        before);
  std::erase(records_[before.id()].control_users, after.id());
  runners_.clear();
}

void EditableGraph::set_effect(Node& node, bool is_effect) { records_[node.id()].is_effect = is_effect; }

void EditableGraph::remove(Node& node) {
  for (int index = 0; index < node.output_count(); ++index) {
    const std::vector<Use>& uses = node.output(index).uses();
    if (!uses.empty()) fail("{} is still used by {}", node, *uses[0].node);
  }
  const auto is_own = [&](const Endpoint& endpoint) { return endpoint.value.node == &node; };
  for (const Signature& each : signatures) {
    const auto output = std::ranges::find_if(each.outputs, is_own);
    if (output != each.outputs.end()) fail("{} gives the output '{}'", node, output->port.name);
  }
  run_initializers();
  for (Signature& each : signatures) std::erase_if(each.inputs, is_own);
  const Record record = records_[node.id()];
  for (const int user : record.control_users) {
    std::erase(records_[user].control_inputs, node.id());
    for (const int input : record.control_inputs) add_control_edge(this->node(input), this->node(user));
  }
  for (const int input : record.control_inputs) std::erase(records_[input].control_users, node.id());
  records_[node.id()] = {};
  if (find_node(node.name) == &node) ids_by_name_.erase(node.name);
  if (node.variable)
    std::erase_if(handle_nodes_, [&](const auto& entry) { return entry.second == node.id(); });
  graph_.remove(node);
  runners_.clear();
}

void EditableGraph::replace(Node& node, Node& successor) {
  for (int index = 0; index < node.output_count(); ++index) {
    redirect(node.output(index), std::vector(node.output(index).uses()), successor.output(index));
    successor.output_names(index) = node.output_names(index);
  }
  const Record record = records_[node.id()];
  for (const int user : record.control_users) add_control_edge(successor, this->node(user));
  for (const int input : record.control_inputs) add_control_edge(this->node(input), successor);
  const std::string name = node.name;
  successor.device = node.device;
  remove(node);
  if (!name.empty() && find_node(name) == nullptr) rename(successor, name);
}

}  // namespace weir
