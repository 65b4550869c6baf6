#include "tf_api/graph.h"

#include <algorithm>
#include <unordered_set>

#include "formats/tensorflow/excerpt.h"
#include "formats/tensorflow/fields.h"
#include "formats/tensorflow/variables.h"
#include "formats/wire.h"

namespace weir::tf_api {

TF_Operation* ClientGraph::find(const std::string& name) {
  const auto found = by_name_.find(name);
  return found == by_name_.end() ? nullptr : found->second;
}

bool ClientGraph::uses_name(const std::string& name) const {
  const auto inside = by_name_.lower_bound(name + "/");
  return by_name_.contains(name) || (inside != by_name_.end() && inside->first.starts_with(name + "/"));
}

std::string ClientGraph::unique_name(const std::string& name) const {
  std::string unique = name;
  for (int suffix = 1; uses_name(unique); ++suffix) unique = format("{}_{}", name, suffix);
  return unique;
}

Node& ClientGraph::node(const TF_Operation* operation) const {
  check(operation != nullptr && operation->graph == this, "the operation is not in this graph");
  return *operation->node;
}

Value ClientGraph::value(TF_Output output) const {
  Node& source = node(output.oper);
  if (output.index < 0 || output.index >= source.output_count()) {
    fail(ErrorCode::OutOfRange, "Node '{}' (type: '{}', num of outputs: {}) does not have output {}",
         source.name, source.op, source.output_count(), output.index);
  }
  return {&source, output.index};
}

std::vector<Value> ClientGraph::values(const TF_Output* outputs, int count) const {
  std::vector<Value> found;
  for (const TF_Output& output : items(outputs, count)) found.push_back(value(output));
  return found;
}

TF_Operation& ClientGraph::append(const Node& original, const std::string& name) {
  Node& node = graph_->add_clone(original, {});
  node.name = name;
  // An unshared variable goes by its node's name, which may have changed.
  if (node.variable) {
    const std::shared_ptr<Variable> declared = tensorflow::declared_variable(node, "");
    node.variable = variables_.emplace(declared->id, declared).first->second;
  }
  const std::string_view function = wire::find_bytes(node.unknown_fields, tensorflow::NodeOp);
  TF_Operation& operation =
      operations_.emplace_back(TF_Operation{this, &node, function.empty() ? node.op : std::string(function)});
  by_name_[name] = &operation;
  return operation;
}

TF_Operation* ClientGraph::add(const std::string& op, const std::string& name, const Settings& settings,
                               const std::vector<Value>& inputs) {
  check(!by_name_.contains(name), "Duplicate node name in graph: '{}'", name);
  try {
    std::vector<DType> dtypes;
    dtypes.reserve(inputs.size());
    for (const Value input : inputs) dtypes.push_back(dtype(input));
    for (const Value input : inputs) type(input);
    const Node described = library.make_node(op, name, settings, dtypes);
    // Edges count as uses, so the node is tried out on stand-ins for its inputs.
    Graph trial;
    const std::vector<Value> stand_ins(inputs.size(), trial.add_node({}, {}, 1).output());
    const Node& tried = trial.add_clone(described, stand_ins);
    std::optional<StaticTypes> types;
    try {
      types = infer(tried, inputs);
    } catch (const Error& error) {
      if (error.code() == ErrorCode::InvalidArgument) throw;
    }
    TF_Operation& operation = append(described, name);
    Node& node = *operation.node;
    for (const Value input : inputs) Graph::add_input(node, input);
    operation.types = std::move(types);
    if (operation.types && is_placeholder(*find_op(node.op))) node.set_type(0, operation.types->at(0).value);
    if (node.op == "Assign" && !node.attributes.get<bool>("validate_shape") && inputs[0].node->variable)
      inputs[0].node->variable->shape = {};
    return &operation;
  } catch (const Error& error) {
    throw error.within(format("node '{}' ({})", name, op));
  }
}

void ClientGraph::add_control_input(Node& node, Node& before) {
  if (std::ranges::count(node.control_inputs(), &before) > 0) return;
  Graph::add_control_input(node, before);
  operation(&before)->control_outputs.push_back(operation(&node));
}

std::vector<Node*> ClientGraph::adopt(const std::vector<Node*>& nodes, const Adoption& adoption) {
  std::vector<std::string> names;
  int id_limit = 0;
  for (const Node* node : nodes) {
    names.push_back(adoption.name_of(*node));
    check(!by_name_.contains(names.back()), "Node name '{}' already exists in the Graph", names.back());
    id_limit = std::max(id_limit, node->id() + 1);
  }
  std::vector<Node*> copies(id_limit);
  for (size_t i = 0; i < nodes.size(); ++i) {
    Node* copy = copies[nodes[i]->id()] = append(*nodes[i], names[i]).node;
    if (copy->variable && !nodes[i]->variable->shape.has_rank()) copy->variable->shape = {};
  }
  for (const Node* node : nodes) {
    Node& copy = *copies[node->id()];
    for (const Value input : node->inputs()) {
      const auto mapped = adoption.values.find(input);
      Graph::add_input(copy, mapped != adoption.values.end() ? mapped->second
                                                             : Value{copies[input.node->id()], input.index});
    }
    for (const Node* before : node->control_inputs()) {
      const auto mapped = adoption.control_inputs.find(before);
      add_control_input(copy,
                        *(mapped != adoption.control_inputs.end() ? mapped->second : copies[before->id()]));
    }
  }
  return copies;
}

Slot ClientGraph::slot_of(const std::shared_ptr<Variable>& variable) {
  Slot& slot = slots_[variable.get()];
  if (!slot) slot = std::make_shared<VariableSlot>(VariableInfo{variable}, Tensor());
  return slot;
}

StaticTypes ClientGraph::infer(const Node& node, const std::vector<Value>& inputs) {
  std::vector<const StaticType*> known;
  for (const Value input : inputs) {
    const std::optional<StaticTypes>& types = operation(input.node)->types;
    known.push_back(types ? &types->at(input.index) : nullptr);
  }
  StaticTypes types =
      infer_types(node, known, library.source(),
                  [&](const std::shared_ptr<Variable>& variable) { return slot_of(variable); });
  types.resize(node.output_count());
  if (node.op == "PlaceholderWithDefault")
    types[0].value = {types[0].value.dtype, node.attributes.get<Shape>("shape")};
  return types;
}

void ClientGraph::infer_leniently(const Node& node) {
  StaticTypes types;
  try {
    types = infer(node, node.inputs());
  } catch (const Error&) {
    // The run that needs the node will say what is wrong with it.
    types = declared_types(node, find_op(node.op));
  }
  const auto recorded = node.attributes.get_or("_output_shapes", std::vector<Shape>());
  for (size_t i = 0; i < std::min(recorded.size(), types.size()); ++i) {
    Shape& shape = types[i].value.shape;
    if (shape.is_compatible_with(recorded[i])) shape = shape.refined_by(recorded[i]);
  }
  operation(&node)->types = std::move(types);
}

StaticType& ClientGraph::type(Value value) {
  std::vector<const Node*> pending;
  if (!operation(value.node)->types) pending.push_back(value.node);
  std::unordered_set<const Node*> entered;
  while (!pending.empty()) {
    const Node* node = pending.back();
    if (entered.insert(node).second) {
      for (const Value input : node->inputs()) {
        if (!operation(input.node)->types && !entered.contains(input.node)) pending.push_back(input.node);
      }
    } else {
      if (!operation(node)->types) infer_leniently(*node);
      pending.pop_back();
    }
  }
  return operation(value.node)->types->at(value.index);
}

DType ClientGraph::dtype(Value value) {
  const Op* op = find_op(value.node->op);
  const DType declared =
      op != nullptr ? op->signature.output_dtype(*value.node, value.index) : DType::Unknown;
  return declared != DType::Unknown ? declared : type(value).seen().dtype;
}

Region snapshot(const Region& region) {
  tensorflow::Excerpt excerpt("graph", region.inputs);
  const std::vector<Node*> nodes = region.nodes();
  for (const Node* node : nodes) excerpt.copy(*node);
  return Region::whole(excerpt.finish(region.outputs, region.targets));
}

}  // namespace weir::tf_api
