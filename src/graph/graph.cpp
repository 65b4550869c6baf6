#include "graph/graph.h"

#include <algorithm>

#include "base/check.h"

namespace weir {

Value Node::output(int index) const {
  check(index >= 0 && index < output_count(), "{} has {} outputs, so none with index {}", *this,
        output_count(), index);
  return {const_cast<Node*>(this), index};
}

bool Node::is_used() const {
  return control_uses_ > 0 ||
         std::ranges::any_of(outputs_, [](const Output& out) { return !out.uses.empty(); });
}

std::string to_string(const Node& node) { return format("node '{}' ({})", node.name, node.op); }

Graph::Graph() { result_.id_ = -1; }
Graph::~Graph() = default;

Node& Graph::add_node(std::string op, std::span<const Value> inputs, int output_count,
                      Attributes attributes) {
  Node& node = *nodes_.emplace_back(std::make_unique<Node>());
  node.id_ = id_limit() - 1;
  node.op = std::move(op);
  node.attributes = std::move(attributes);
  set_output_count(node, output_count);
  node.inputs_.reserve(inputs.size());
  for (const Value input : inputs) add_input(node, input);
  return node;
}

Node& Graph::add_clone(const Node& original, std::span<const Value> inputs) {
  Node& node = add_node(original.op, inputs, original.output_count(), original.attributes);
  node.name = original.name;
  node.version = original.version;
  node.device = original.device;
  node.variable = original.variable;
  node.primitive = original.primitive;
  node.unknown_fields = original.unknown_fields;
  for (int index = 0; index < node.output_count(); ++index) {
    node.set_type(index, original.type(index));
    node.output_names(index) = original.output_names(index);
  }
  return node;
}

void Graph::remove(Node& node) {
  check(!node.is_used(), "{} is still in use", node);
  for (int index = 0; index < node.input_count(); ++index) set_input(node, index, {});
  for (Node* before : node.control_inputs_) --before->control_uses_;
  nodes_[node.id_].reset();
}

void Graph::add_input(Node& node, Value value) {
  node.inputs_.emplace_back();
  set_input(node, node.input_count() - 1, value);
}

void Graph::set_input(Node& node, int index, Value value) {
  const Use use{&node, index};
  if (const Value old_value = node.inputs_[index]) {
    std::vector<Use>& uses = old_value.node->outputs_[old_value.index].uses;
    *std::find(uses.rbegin(), uses.rend(), use) = uses.back();
    uses.pop_back();
  }
  node.inputs_[index] = value;
  if (value) value.node->outputs_[value.index].uses.push_back(use);
}

void Graph::add_control_input(Node& node, Node& before) {
  node.control_inputs_.push_back(&before);
  ++before.control_uses_;
}

void Graph::set_output_count(Node& node, int count) {
  constexpr int kMaxOutputs = 1 << 16;
  check(count >= node.output_count() && count <= kMaxOutputs, "{} cannot have {} outputs", node, count);
  node.outputs_.resize(count);
}

void Graph::replace_uses(Value old_value, Value new_value) {
  if (old_value == new_value) return;
  while (!old_value.uses().empty()) {
    const Use use = old_value.uses().back();
    set_input(*use.node, use.index, new_value);
  }
}

std::vector<Node*> Graph::nodes() const {
  std::vector<Node*> live;
  for (const auto& node : nodes_) {
    if (node) live.push_back(node.get());
  }
  return live;
}

Region Region::whole(const Subgraph& graph) {
  return {graph, graph->inputs(), graph->outputs(), graph->effects()};
}

std::vector<Node*> Region::nodes() const {
  std::vector<Value> supplied = inputs;
  std::ranges::sort(supplied);
  std::vector<bool> is_fed(graph->id_limit());
  for (const Value input : inputs) is_fed[input.node->id()] = true;
  const auto producer = [&](Value value) {
    const bool is_supplied = value && is_fed[value.node->id()] && std::ranges::binary_search(supplied, value);
    return is_supplied ? nullptr : value.node;
  };
  // To wait for a node whose only output is supplied is to wait for nothing.
  const auto awaited = [&](Node* node) {
    return is_fed[node->id()] && node->output_count() == 1 ? nullptr : node;
  };

  struct Visit {
    Node* node;
    size_t next_edge;
  };
  std::vector<Node*> order;
  std::vector<Visit> stack;
  std::vector<bool> is_seen(graph->id_limit());
  const auto reach = [&](Node* node) {
    if (node == nullptr || is_seen[node->id()]) return;
    is_seen[node->id()] = true;
    stack.push_back({node, 0});
  };
  const auto walk_from = [&](Node* root) {
    reach(root);
    while (!stack.empty()) {
      Node* node = stack.back().node;
      const size_t edge = stack.back().next_edge++;
      const size_t controls = node->control_inputs().size();
      if (edge < controls) {
        reach(awaited(node->control_inputs()[edge]));
      } else if (edge - controls < node->inputs().size()) {
        reach(producer(node->inputs()[edge - controls]));
      } else {
        order.push_back(node);
        stack.pop_back();
      }
    }
  };
  for (Node* target : targets) walk_from(awaited(target));
  for (const Value output : outputs) walk_from(producer(output));
  return order;
}

std::vector<Node*> needed_nodes(const Graph& graph) {
  return Region::whole(Subgraph(Subgraph(), &graph)).nodes();
}

}  // namespace weir
