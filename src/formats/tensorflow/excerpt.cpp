#include "formats/tensorflow/excerpt.h"

#include <unordered_set>

#include "base/check.h"
#include "formats/tensorflow/graph_def.h"

namespace weir::tensorflow {

Excerpt::Excerpt(std::string name, const std::vector<Value>& inputs) {
  graph_->name = std::move(name);
  for (const Value input : inputs) {
    Node& argument = graph_->add_node(std::string(kArgumentOp), {}, 1);
    argument.name = input.node->name;
    argument.set_type(0, input.type());
    graph_->mark_input(argument.output());
    map(input, argument.output());
  }
}

void Excerpt::copy(const Node& original) {
  Node& node = graph_->add_clone(original, {});
  edges_.push_back({&node, original.inputs(), original.control_inputs()});
  stand_in(original, node);
}

void Excerpt::copy_as_forward(const Node& original, const std::vector<Value>& values) {
  stand_in(original,
           add(original.name, kForwardOp, values, original.control_inputs(), original.output_count(), {}));
}

Node& Excerpt::add(const std::string& name, std::string_view op, const std::vector<Value>& inputs,
                   const std::vector<Node*>& control_inputs, int output_count, Attributes attributes) {
  Node& node = graph_->add_node(std::string(op), {}, output_count, std::move(attributes));
  node.name = name;
  edges_.push_back({&node, inputs, control_inputs});
  return node;
}

void Excerpt::stand_in(const Node& original, Node& copy) {
  map(original, copy);
  for (int index = 0; index < original.output_count(); ++index)
    map(original.output(index), copy.output(index));
}

Value Excerpt::counterpart(Value original) const {
  if (!original) return {};
  const auto found = values_.find(original);
  check(found != values_.end(), "output {} of {} is used where it has no value", original.index,
        *original.node);
  return found->second;
}

std::shared_ptr<Graph> Excerpt::finish(const std::vector<Value>& outputs, const std::vector<Node*>& targets) {
  const auto counterparts = [&](const std::vector<Node*>& originals) {
    std::vector<Node*> copies;
    std::unordered_set<const Node*> seen;
    for (const Node* original : originals) {
      const auto found = nodes_.find(original);
      if (found != nodes_.end() && seen.insert(found->second).second) copies.push_back(found->second);
    }
    return copies;
  };
  for (const auto& [node, inputs, control_inputs] : edges_) {
    for (const Value input : inputs) Graph::add_input(*node, counterpart(input));
    for (Node* before : counterparts(control_inputs)) {
      if (before != node) Graph::add_control_input(*node, *before);
    }
  }
  for (const Value output : outputs) graph_->mark_output(counterpart(output));
  for (Node* target : counterparts(targets)) graph_->mark_effect(*target);
  return graph_;
}

}  // namespace weir::tensorflow
