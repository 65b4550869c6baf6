#include "formats/tensorflow/variables.h"

#include <algorithm>
#include <array>
#include <string>

#include "base/text.h"
#include "formats/tensorflow/ops/families.h"
#include "ops/lookup.h"
#include "ops/random.h"

namespace weir::tensorflow {

namespace {

/// Resources with one container and shared name are one resource.
std::string resource_id(const Node& node) {
  const auto container = node.attributes.get_or<std::string>("container", "");
  const auto shared_name = node.attributes.get_or<std::string>("shared_name", "");
  return (container.empty() ? "" : container + "/") + (shared_name.empty() ? node.name : shared_name);
}

constexpr auto kTableOps =
    std::to_array<std::string_view>({"HashTable", "HashTableV2", "MutableHashTable", "MutableHashTableV2",
                                     "MutableHashTableOfTensors", "MutableHashTableOfTensorsV2"});

std::shared_ptr<Variable> table_variable(const Node& node) {
  const ops::TableType type{node.attributes.get<DType>("key_dtype"),
                            node.attributes.get<DType>("value_dtype"),
                            node.attributes.get_or("value_shape", Shape::scalar()).dims()};
  return std::make_shared<Variable>(
      Variable{.id = resource_id(node),
               .dtype = DType::Object,
               .shape = Shape::scalar(),
               .initial = ops::empty_table(type, !node.op.starts_with("Mutable")),
               .is_hidden = true});
}

/// Such ops are the random ones that take a seed as an attribute.
bool draws_from_own_counter(const Node& node) {
  return std::ranges::any_of(random_ops(), [&](const OpDef& op) {
    return op.signature.starts_with(node.op) && op.name() == node.op &&
           op.signature.find("seed2:") != std::string_view::npos;
  });
}

}  // namespace

bool is_anonymous(const Node& node) {
  return node.attributes.get_or<std::string>("shared_name", "") == "cd2c89b7-88b7-44c8-ad83-06c2a9158347";
}

std::shared_ptr<Variable> declared_variable(const Node& node, std::string_view function) {
  if (node.op == "VarHandleOp" || node.op == "VariableV2" || node.op == "Variable") {
    if (is_anonymous(node)) return nullptr;
    Shape shape = node.attributes.get_or("shape", Shape());
    // The first version of the op writes an unknown shape as that of a scalar.
    if (node.op == "Variable" && shape == Shape::scalar()) shape = {};
    return std::make_shared<Variable>(
        Variable{resource_id(node), node.attributes.get<DType>("dtype"), shape});
  }
  if (std::ranges::count(kTableOps, node.op) > 0) return table_variable(node);
  if (draws_from_own_counter(node)) {
    return ops::generator_variable(format("{}/{}/counter", function, node.name),
                                   node.attributes.get_or<int64_t>("seed", 0),
                                   node.attributes.get_or<int64_t>("seed2", 0));
  }
  return nullptr;
}

void relax_reshaped_variables(const Graph& graph) {
  for (const Node* node : graph.nodes()) {
    if (node->op != "Assign" || node->attributes.get_or("validate_shape", true)) continue;
    if (const Value target = node->input(0); target && target.node->variable)
      target.node->variable->shape = {};
  }
}

bool has_lasting_effect(const Node& node) {
  if (node.op == "Assert" || node.op == "Print" || node.op == "PrintV2") return true;
  const Op* op = op_table().find(node.op);
  return op != nullptr && op->def->role == OpRole::Writes && !node.variable;
}

}  // namespace weir::tensorflow
