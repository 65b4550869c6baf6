// An editable graph's variables, its copies, and running it.

#include <algorithm>
#include <set>

#include "api/graphs/editable_graph.h"
#include "base/check.h"
#include "formats/openvino/spelling.h"
#include "formats/tensorflow/variables.h"
#include "ops/random.h"

namespace weir {
namespace {

constexpr size_t kMaxRunners = 32;
constexpr int kFirstSharedVariableOpset = 6;

/// The variable of a new ReadValue, from its attributes and its initial value.
std::shared_ptr<Variable> read_value_variable(const Node& node, const ValueType* initial) {
  Variable variable{
      .id = node.attributes.get<std::string>("variable_id"),
      .dtype = node.attributes.get_or("variable_type", DType::Unknown),
      .shape =
          openvino::BoundedShape::parse(node.attributes.get_or<std::string>("variable_shape", "...")).shape(),
      .shows_zeros = true};
  if (initial == nullptr) {
    check(variable.dtype != DType::Unknown && variable.shape.has_rank(),
          "with no initial value it needs a variable_type and a variable_shape of known rank");
    return std::make_shared<Variable>(variable);
  }
  if (variable.dtype == DType::Unknown && !variable.shape.has_rank()) variable.shape = initial->shape;
  if (variable.dtype == DType::Unknown) variable.dtype = initial->dtype;
  check(variable.shape.widened_by(initial->shape) == variable.shape,
        "the shape {} of variable '{}' does not relax the shape {} of its initial value", variable.shape,
        variable.id, initial->shape);
  return std::make_shared<Variable>(variable);
}

}  // namespace

std::vector<Value> NodeCopies::operator()(const std::vector<Value>& values) const {
  std::vector<Value> copied;
  copied.reserve(values.size());
  for (const Value value : values) copied.push_back((*this)(value));
  return copied;
}

EditableGraph::EditableGraph(const MixedFile& file)
    : signatures(file.signatures),
      dialect_(std::make_shared<MixedFile>(file)),
      source_(std::make_shared<Source>(dialect_)),
      variables_(std::make_shared<Variables>()),
      pending_initializers_(file.initializers) {
  graph_.name = file.graph->name;
  has_own_interface = !file.original || !file.graph->outputs().empty();
  const NodeCopies copy = adopt(*file.graph, [](Node& /*node*/) {});
  if (signatures.empty()) signatures.emplace_back();
  for (Signature& each : signatures) {
    for (auto* endpoints : {&each.inputs, &each.outputs}) {
      for (Endpoint& endpoint : *endpoints) endpoint.value = copy(endpoint.value);
    }
    if (each.name == "serving_default") current_signature = &each - signatures.data();
  }
  for (Initializer& initializer : pending_initializers_) {
    for (Node*& target : initializer.targets) target = copy(target);
    for (auto& feed : initializer.feeds) feed.first = copy(feed.first);
  }
  dialect_->graph = nullptr;
  dialect_->signatures.clear();
  dialect_->initializers.clear();
  dialect_->values.clear();
}

EditableGraph::EditableGraph(const std::shared_ptr<EditableGraph>& parent)
    : signatures(1),
      recording{
          .name_prefix = parent->recording.name_prefix, .device = parent->recording.device, .parent = parent},
      dialect_(parent->dialect_),
      source_(parent->source_),
      variables_(parent->variables_) {}

Slot EditableGraph::slot_of(const std::shared_ptr<Variable>& variable) {
  const auto found = variables_->by_declaration.find(variable.get());
  if (found != variables_->by_declaration.end()) return found->second;
  auto slot = std::make_shared<VariableSlot>(
      VariableInfo{variable, variable->id, is_float(variable->dtype) && !variable->shows_zeros},
      variable->initial);
  add_slot(slot);
  return slot;
}

void EditableGraph::add_slot(const Slot& slot) {
  const auto [known, is_new] = variables_->by_declaration.try_emplace(slot->declaration.get(), slot);
  if (is_new) {
    variables_->in_order.push_back(slot);
    variables_->by_id.try_emplace(slot->declaration->id, slot);
  }
  check(known->second == slot, "variable '{}' belongs to another copy of the graph", slot->declaration->id);
}

const std::vector<Slot>& EditableGraph::slots() {
  run_initializers();
  return variables_->in_order;
}

Slot EditableGraph::find_slot(std::string_view id) const {
  const auto found = variables_->by_id.find(std::string(id));
  return found == variables_->by_id.end() ? nullptr : found->second;
}

void EditableGraph::forget_slot(const Slot& slot) {
  variables_->by_declaration.erase(slot->declaration.get());
  if (find_slot(slot->declaration->id) == slot) variables_->by_id.erase(slot->declaration->id);
  std::erase(variables_->in_order, slot);
}

Node& EditableGraph::handle_node(const Slot& slot) {
  add_slot(slot);
  const Variable& variable = *slot->declaration;
  if (const auto found = handle_nodes_.find(&variable); found != handle_nodes_.end())
    return node(found->second);
  Node& made = add({.op = "variable",
                    .attributes = {{"shared_name", variable.id},
                                   {"dtype", variable.dtype},
                                   {"shape", variable.shape},
                                   {"trainable", slot->is_trainable},
                                   {"aggregation", static_cast<int>(slot->aggregation)},
                                   {"caching_device", slot->caching_device}},
                    .name = variable.id,
                    .variable = slot});
  made.device = slot->device;
  return made;
}

void EditableGraph::bind_own_variable(Node& node, const Op& op) {
  const auto [format, name] = dialect_->split_op(node);
  const bool is_seeded =
      std::ranges::count(op.signature.attributes, "seed", [](const auto& entry) { return entry.first; }) > 0;
  const std::string counter_id = weir::format("{}/counter{}", node.name, variables_->in_order.size());
  if (format == "openvino" && (name == "ReadValue" || name == "Assign")) {
    const bool reads = name == "ReadValue";
    check(!reads || node.input(0) || node.version >= kFirstSharedVariableOpset,
          "before opset6 it needs an input, the variable's initial value");
    if (!node.attributes.has("variable_id")) return;
    const auto id = node.attributes.get<std::string>("variable_id");
    if (const Slot slot = find_slot(id)) {
      node.variable = slot->declaration;
    } else {
      check(reads, "variable '{}' has no ReadValue", id);
      node.variable = read_value_variable(node, node.input(0) ? &type(node.input(0)).value : nullptr);
    }
    if (reads || node.version >= kFirstSharedVariableOpset) return;
    check(std::ranges::any_of(needed({}, {node.input(0)}, {}),
                              [&](const Node* other) { return other->variable == node.variable; }),
          "before opset6 it must be downstream of the ReadValue of variable '{}'", id);
  } else if (format == "tf") {
    const std::string spelling = std::exchange(node.op, name);
    node.variable = tensorflow::declared_variable(node, "");
    node.op = spelling;
    if (const Slot slot = node.variable ? find_slot(node.variable->id) : nullptr)
      node.variable = slot->declaration;
  } else if (is_seeded && (format == "onnx" || op.def->role == OpRole::Writes)) {
    const Attribute* seed = node.attributes.find("seed");
    // The second number keeps a seed of zero from meaning none.
    node.variable = seed == nullptr
                        ? ops::generator_variable(counter_id, 0)
                        : ops::generator_variable(counter_id, static_cast<int64_t>(seed->as<double>()), 1);
  }
}

std::vector<Node*> EditableGraph::needed(const std::vector<Value>& inputs, const std::vector<Value>& outputs,
                                         const std::vector<Node*>& targets) const {
  const std::set<Value> fed(inputs.begin(), inputs.end());
  std::vector<bool> is_needed(graph_.id_limit());
  std::vector<const Node*> pending;
  const auto reach_node = [&](const Node& node) {
    if (is_needed[node.id()] || (node.output_count() == 1 && fed.contains(node.output()))) return;
    is_needed[node.id()] = true;
    pending.push_back(&node);
  };
  const auto reach = [&](Value value) {
    if (value && !fed.contains(value)) reach_node(*value.node);
  };
  std::ranges::for_each(outputs, reach);
  for (const Node* target : targets) reach_node(*target);
  while (!pending.empty()) {
    const Node& next = *pending.back();
    pending.pop_back();
    std::ranges::for_each(next.inputs(), reach);
    for (const int id : control_inputs(next)) reach_node(node(id));
  }
  for (const Value input : inputs) is_needed[input.node->id()] = true;
  std::vector<Node*> nodes;
  for (int id = 0; id < graph_.id_limit(); ++id) {
    if (is_needed[id]) nodes.push_back(graph_.node(id));
  }
  return nodes;
}

NodeCopies EditableGraph::copy_nodes(const std::vector<Node*>& nodes) const {
  NodeCopies copy{std::make_shared<Graph>(), std::vector<Node*>(graph_.id_limit())};
  copy.graph->name = graph_.name;
  for (const Node* node : nodes) copy.copies[node->id()] = &copy.graph->add_clone(*node, {});
  for (const Node* node : nodes) {
    Node& made = *copy(node);
    for (const Value input : node->inputs()) Graph::add_input(made, copy(input));
    for (const int id : control_inputs(*node)) {
      if (copy.copies[id] != nullptr) Graph::add_control_input(made, *copy.copies[id]);
    }
    // What the file declares stays, unless an edit has made it untrue.
    const StaticTypes& types = records_[node->id()].types;
    for (int index = 0; index < std::ssize(types); ++index) {
      const ValueType inferred = types[index].seen().without_value();
      if (inferred.dtype == DType::Unknown) continue;
      if (made.type(index).dtype != inferred.dtype ||
          !made.type(index).shape.is_compatible_with(inferred.shape))
        made.set_type(index, inferred);
    }
  }
  return copy;
}

Endpoint EditableGraph::retyped(Endpoint endpoint) const {
  if (!endpoint.value || endpoint.value.node->id() >= typed_limit_) return endpoint;
  const ValueType type = records_[endpoint.value.node->id()].types[endpoint.value.index].seen();
  Port& port = endpoint.port;
  const bool is_stale = port.dtype != type.dtype || !port.shape.is_compatible_with(type.shape);
  if (type.dtype != DType::Unknown && (is_stale || !dialect_->original)) {
    endpoint = {{port.name, type.dtype, type.shape}, endpoint.value, {}, {}, endpoint.aliases};
  }
  return endpoint;
}

std::shared_ptr<MixedFile> EditableGraph::snapshot() {
  auto file = std::make_shared<MixedFile>(*dialect_);
  for (const Slot& slot : slots()) file->values.emplace(slot->declaration.get(), slot->value());
  const NodeCopies copy = copy_nodes(graph_.nodes());
  file->graph = copy.graph;
  file->signatures = signatures;
  for (Signature& each : file->signatures) {
    for (auto* endpoints : {&each.inputs, &each.outputs}) {
      for (Endpoint& endpoint : *endpoints) {
        endpoint = retyped(endpoint);
        endpoint.value = copy(endpoint.value);
      }
    }
  }
  if (has_own_interface) {
    for (const Endpoint& input : file->signatures[current_signature].inputs)
      copy.graph->mark_input(input.value);
    for (const Endpoint& output : file->signatures[current_signature].outputs)
      copy.graph->mark_output(output.value);
  }
  for (const Node* effect : effects()) copy.graph->mark_effect(*copy(effect));
  return file;
}

std::unique_ptr<Runner> EditableGraph::make_runner(const std::vector<Value>& inputs,
                                                   const std::vector<Value>& outputs,
                                                   const std::vector<Node*>& targets) const {
  const NodeCopies copy = copy_nodes(needed(inputs, outputs, targets));
  Region region{copy.graph, copy(inputs), copy(outputs)};
  for (const Node* target : targets) region.targets.push_back(copy(target));
  return std::make_unique<Runner>(dialect_, region);
}

void EditableGraph::run_initializers() {
  const std::vector<Initializer> initializers = std::exchange(pending_initializers_, {});
  try {
    for (const Initializer& initializer : initializers) {
      // What is fed is made a constant, as a restore op needs its file's name to be.
      std::vector<Value> inputs;
      for (const auto& feed : initializer.feeds) inputs.push_back(feed.first);
      const NodeCopies copy = copy_nodes(needed(inputs, {}, initializer.targets));
      for (const auto& [value, tensor] : initializer.feeds)
        Graph::replace_uses(copy(value),
                            copy.graph->add_node("constant", {}, 1, {{"value", tensor}}).output());
      Region region{copy.graph};
      for (const Node* target : initializer.targets) region.targets.push_back(copy(target));
      Runner runner(dialect_, region);
      std::vector<Slot> used;
      for (const auto& variable : runner.variables()) used.push_back(slot_of(variable));
      runner.run({}, used, [](Tensor&& /*output*/) {});
    }
  } catch (...) {
    pending_initializers_ = initializers;
    throw;
  }
}

Tensors EditableGraph::run(const std::vector<std::pair<Value, Tensor>>& feeds,
                           const std::vector<Value>& outputs, const std::vector<Node*>& targets) {
  run_initializers();
  std::vector<Value> inputs;
  std::vector<const Tensor*> arguments;
  for (const auto& [value, tensor] : feeds) {
    inputs.push_back(value);
    arguments.push_back(&tensor);
  }
  std::vector<int> key{static_cast<int>(inputs.size()), static_cast<int>(outputs.size())};
  for (const std::vector<Value>* values : {&std::as_const(inputs), &outputs}) {
    for (const Value value : *values) key.insert(key.end(), {value.node->id(), value.index});
  }
  for (const Node* target : targets) key.push_back(target->id());
  if (!runners_.contains(key)) {
    if (runners_.size() == kMaxRunners) runners_.clear();
    runners_.emplace(key, make_runner(inputs, outputs, targets));
  }
  const std::shared_ptr<Runner> runner = runners_.at(key);
  std::vector<Slot> used;
  for (const auto& variable : runner->variables()) used.push_back(slot_of(variable));
  Tensors results;
  runner->run(arguments, used, [&](Tensor&& result) { results.push_back(std::move(result)); });
  return results;
}

}  // namespace weir
