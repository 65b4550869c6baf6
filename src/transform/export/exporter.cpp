#include "transform/export/exporter.h"

#include <algorithm>
#include <map>

#include "base/check.h"
#include "ops/control.h"
#include "transform/export/rules.h"

namespace weir {

std::string UniqueNames::take(const std::string& wanted) {
  std::string name = wanted;
  while (!reserve(name)) name = format("{}_{}", wanted, next_suffix_[wanted]++);
  return name;
}

std::vector<ValueType> output_types(const Node& node) {
  std::vector<ValueType> types;
  types.reserve(node.output_count());
  for (int index = 0; index < node.output_count(); ++index) types.push_back(node.type(index));
  return types;
}

Node& Exporter::add_node(Graph& graph, std::string_view op, const Values& inputs,
                         const std::vector<ValueType>& results, const Attributes& attributes,
                         const std::string& origin) {
  Node& node = graph.add_node(std::string(op), inputs, static_cast<int>(results.size()), attributes);
  node.name = origin;
  for (int index = 0; index < node.output_count(); ++index)
    node.set_type(index, results[index].without_value());
  complete(node);
  return node;
}

Exporter::Added Exporter::add_graph(Graph& graph, const Graph& core, const Values& inputs) {
  std::vector<Value> first_outputs(core.id_limit());
  for (size_t i = 0; i < inputs.size(); ++i) first_outputs[core.inputs()[i].node->id()] = inputs[i];
  // Equal constants share a node: small ones by their bytes, large ones by their memory.
  std::map<std::string, Value> constants;
  const auto look_up = [&](Value value, const std::string& origin) -> Value {
    if (value.node->primitive == &prim::kConstant) {
      constexpr size_t kSmallBytes = 256;
      const Tensor& tensor = value.type().constant;
      const bool is_small = is_numeric(tensor.dtype()) && tensor.byte_size() <= kSmallBytes;
      Value& known =
          constants[to_string(tensor) + (is_small ? std::string(tensor.data<char>(), tensor.byte_size())
                                                  : to_text(reinterpret_cast<uintptr_t>(tensor.data())))];
      if (!known) known = add_constant(graph, tensor, origin);
      return known;
    }
    const Value first = first_outputs[value.node->id()];
    if (!first)
      unsupported("exporting node '{}', where a variable or a result has no value on some path,", origin);
    return {first.node, first.index + value.index};
  };

  Added added;
  for (const Node* node : needed_nodes(core)) {
    const bool is_target_op = node->primitive == &prim::kTargetOp;
    if (!is_target_op && node->primitive != &prim::kIf && node->primitive != &prim::kWhile) continue;
    Values operands;
    for (const Value input : node->inputs()) operands.push_back(look_up(input, node->name));
    Node* made = nullptr;
    if (is_target_op) {
      const auto& target = node->attributes.object<TargetOp>("target");
      for (int index = 0; index < std::ssize(target.is_given); ++index) {
        if (!target.is_given[index]) operands.insert(operands.begin() + index, Value{});
      }
      made = &add_node(graph, target.op, operands, output_types(*node), target.attributes, node->name);
    } else {
      made = node->primitive == &prim::kIf ? &add_if(graph, *node, operands)
                                           : &add_while(graph, *node, operands);
    }
    first_outputs[node->id()] = {made, 0};
  }
  for (const Value output : core.outputs()) added.outputs.push_back(look_up(output, output.node->name));
  for (const Node* effect : core.effects()) {
    if (Node* made = first_outputs[effect->id()].node) added.effects.push_back(made);
  }
  return added;
}

}  // namespace weir
