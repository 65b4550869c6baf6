#include "formats/tensorflow/variables.h"

#include <string>

#include "base/text.h"
#include "formats/tensorflow/ops/families.h"

namespace weir::tensorflow {

namespace {

/// Resources with one container and shared name are one resource.
std::string resource_id(const Node& node) {
  const auto container = node.attributes.get_or<std::string>("container", "");
  const auto shared_name = node.attributes.get_or<std::string>("shared_name", "");
  return (container.empty() ? "" : container + "/") + (shared_name.empty() ? node.name : shared_name);
}

}  // namespace

bool is_anonymous(const Node& node) {
  return node.attributes.get_or<std::string>("shared_name", "") == "cd2c89b7-88b7-44c8-ad83-06c2a9158347";
}

std::shared_ptr<Variable> declared_variable(const Node& node, std::string_view /*function*/) {
  if (node.op == "VarHandleOp" || node.op == "VariableV2" || node.op == "Variable") {
    if (is_anonymous(node)) return nullptr;
    Shape shape = node.attributes.get_or("shape", Shape());
    // The first version of the op writes an unknown shape as that of a scalar.
    if (node.op == "Variable" && shape == Shape::scalar()) shape = {};
    return std::make_shared<Variable>(
        Variable{resource_id(node), node.attributes.get<DType>("dtype"), shape});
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
