#include "formats/tensorflow/export/graph_exporter.h"

#include <absl/strings/ascii.h>

#include <algorithm>

#include "base/check.h"
#include "formats/tensorflow/encoding.h"
#include "formats/tensorflow/graph_def.h"
#include "formats/tensorflow/ops/families.h"

namespace weir::tensorflow {

namespace {

std::vector<ValueType> types_of(const std::vector<Value>& values) {
  std::vector<ValueType> types;
  types.reserve(values.size());
  for (const Value value : values) types.push_back(value.type());
  return types;
}

Attribute shapes_of(const std::vector<ValueType>& types) {
  std::vector<Shape> shapes;
  shapes.reserve(types.size());
  for (const ValueType& type : types) shapes.push_back(type.shape);
  return shapes;
}

/// Sets the attributes that give the types and the number of a node's inputs or outputs.
void describe(Node& node, const OpSignature& signature, const std::vector<OpArgument>& arguments,
              const std::vector<ValueType>& types) {
  // Only one argument is ever a list, so it has what the others leave.
  const int64_t list_length = std::ssize(types) - std::ssize(arguments) + 1;
  auto type = types.begin();
  for (const OpArgument& argument : arguments) {
    const auto declared = std::ranges::find_if(signature.attributes,
                                               [&](const auto& one) { return one.first == argument.type; });
    const bool is_attribute = declared != signature.attributes.end();
    const bool is_type_list = is_attribute && declared->second != "type";
    const int64_t count = is_type_list || !argument.count_attribute.empty() ? list_length : 1;
    check(count >= 0 && count <= types.end() - type, "{} lacks its '{}'", node, argument.name);
    std::vector<DType> dtypes;
    while (std::ssize(dtypes) < count) dtypes.push_back(type++->dtype);
    if (!argument.count_attribute.empty()) node.attributes.set(argument.count_attribute, count);
    if (is_attribute && !node.attributes.has(argument.type))
      node.attributes.set(argument.type, is_type_list ? Attribute(dtypes) : Attribute(dtypes.at(0)));
  }
}

}  // namespace

std::string valid_node_name(std::string_view wanted) {
  const auto may_start = [](unsigned char letter) { return absl::ascii_isalnum(letter) || letter == '.'; };
  std::string name(std::ranges::find_if(wanted, may_start), wanted.end());
  std::ranges::replace_if(
      name, [&](char letter) { return !may_start(letter) && letter != '-' && letter != '/'; }, '_');
  return name.empty() ? "node" : name;
}

Value GraphExporter::add_constant(Graph& graph, const Tensor& value, const std::string& origin) {
  return add_node(graph, "Const", {}, {ValueType::of(value)}, {{"value", value}}, origin + "/Const").output();
}

void GraphExporter::complete(Node& node) {
  node.name = names.take(valid_node_name(node.name.empty() ? node.op : node.name));
  const Op* op = op_table().find(node.op);
  if (op == nullptr) return;
  describe(node, op->signature, op->signature.inputs, types_of(node.inputs()));
  describe(node, op->signature, op->signature.outputs, output_types(node));
}

/// TensorFlow takes any other tensor with elements for true.
Value GraphExporter::as_scalar(Graph& graph, Value flag) {
  if (flag.type().shape == Shape::scalar()) return flag;
  const Value shape = add_constant(graph, Tensor::zeros(DType::Int32, {0}), "flag");
  return add_node(graph, "Reshape", {flag, shape}, {{DType::Bool, Shape::scalar()}}, {}, "flag").output();
}

FunctionName GraphExporter::add_function(const std::string& name, const Values& inputs,
                                         FunctionRef<Added(Graph&, const Values&)> fill) {
  Graph body;
  body.name = names.take(name);
  for (const Value input : inputs) {
    body.mark_input(add_node(body, kArgumentOp, {}, {input.type()}, {}, "argument").output());
  }
  const Added added = fill(body, body.inputs());
  std::vector<std::string> output_names;
  for (const Value output : added.outputs) {
    body.mark_output(output);
    output_names.push_back(names.take("result"));
  }
  for (Node* effect : added.effects) body.mark_effect(*effect);
  functions.push_back(encode_function(body, output_names));
  return {body.name};
}

Node& GraphExporter::add_if(Graph& graph, const Node& core, const Values& inputs) {
  const Values operands(inputs.begin() + 1, inputs.end());
  const auto add_branch = [&](const std::string& name, int64_t first) {
    const auto branch = core.attributes.get<Subgraph>(name);
    return add_function(name + "_branch", operands, [&](Graph& body, const Values& all) {
      return add_graph(body, *branch,
                       {all.begin() + first, all.begin() + first + std::ssize(branch->inputs())});
    });
  };
  const std::vector<ValueType> results = output_types(core);
  const Attributes attributes{
      {"then_branch", add_branch("then", 0)},
      {"else_branch", add_branch("else", std::ssize(core.attributes.get<Subgraph>("then")->inputs()))},
      {"output_shapes", shapes_of(results)}};
  Values all = inputs;
  all[0] = as_scalar(graph, inputs[0]);
  return add_node(graph, "If", all, results, attributes, core.name);
}

/// The loop's values are the carried ones, those that stay the same, and whether to go on.
Node& GraphExporter::add_while(Graph& graph, const Node& core, const Values& inputs) {
  Values values(inputs.begin() + 1, inputs.end());
  values.push_back(as_scalar(graph, inputs[0]));
  const FunctionName condition = add_function(
      "while_condition", values, [](Graph& /*body*/, const Values& all) { return Added{{all.back()}}; });
  const FunctionName trip = add_function("while_body", values, [&](Graph& body, const Values& all) {
    Added added = add_graph(body, *core.attributes.get<Subgraph>("body"), {all.begin(), all.end() - 1});
    Values next = all;
    std::copy(added.outputs.begin() + 1, added.outputs.end(), next.begin());
    next.back() = as_scalar(body, added.outputs[0]);
    added.outputs = next;
    return added;
  });
  std::vector<ValueType> results = types_of(values);
  std::ranges::copy(output_types(core), results.begin());
  return add_node(graph, "While", values, results,
                  {{"cond", condition}, {"body", trip}, {"output_shapes", shapes_of(results)}}, core.name);
}

}  // namespace weir::tensorflow
