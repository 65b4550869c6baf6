#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <unordered_map>

#include "base/check.h"
#include "base/function_ref.h"
#include "formats/tensorflow/data_type.h"
#include "formats/tensorflow/encoding.h"
#include "formats/tensorflow/fields.h"
#include "formats/tensorflow/graph_def.h"
#include "formats/tensorflow/ops/families.h"
#include "formats/tensorflow/values.h"
#include "formats/wire.h"
#include "formats/wire_writer.h"

namespace weir::tensorflow {

namespace {

using ValueNamer = FunctionRef<std::string(Value)>;

/// A file can say more than an `Attribute` holds, such as that a type is quantised. So a value that has not
/// changed keeps the file's bytes.
class Spellings {
 public:
  void learn(std::string_view node) {
    for (const std::string_view entry : wire::find_all(node, NodeAttributes)) {
      const auto [name, value] = read_map_entry(entry);
      values_[name] = value;
    }
  }

  std::string entry(std::string_view name, const Attribute& value) const {
    const auto found = values_.find(name);
    if (found != values_.end() && read_attribute({found->second}, {}) == value)
      return encode_map_entry(name, found->second);
    try {
      return encode_map_entry(name, encode_attribute(value));
    } catch (const Error& error) {
      throw error.within(format("attribute '{}'", name));
    }
  }

 private:
  std::map<std::string_view, std::string_view> values_;
};

/// The function that the file gave as the node's op, if the node still calls it.
std::optional<FunctionName> function_as_op(const Node& node) {
  const std::string_view written = wire::find_bytes(node.unknown_fields, NodeOp);
  if (written.empty() || node.op != "StatefulPartitionedCall") return {};
  auto function = node.attributes.get<FunctionName>("f");
  if (function.name != written) return {};
  return function;
}

std::string write_node(const Node& node, ValueNamer name_of, std::string_view original) {
  const std::optional<FunctionName> function = function_as_op(node);
  const Attributes& attributes = function ? function->attributes : node.attributes;
  wire::Writer out;
  out.bytes(NodeName, node.name).bytes(NodeOp, function ? function->name : node.op);
  for (const Value input : node.inputs()) {
    check(static_cast<bool>(input), "TensorFlow cannot leave an input out");
    out.bytes(NodeInputs, name_of(input));
  }
  for (const Node* before : node.control_inputs()) out.bytes(NodeInputs, "^" + before->name);
  if (!node.device.empty()) out.bytes(NodeDevice, node.device);

  Spellings spellings;
  spellings.learn(node.unknown_fields);
  spellings.learn(original);
  for (const auto& [name, value] : attributes) out.bytes(NodeAttributes, spellings.entry(name, value));
  for (wire::Reader in(node.unknown_fields); in.next();) {
    const bool is_written = in.field() == NodeAttributes && attributes.has(read_map_entry(in.bytes()).first);
    if (!is_written && in.field() != NodeOp) out.encoded(in.encoded());
  }
  return out.take();
}

std::string checked_node(const Node& node, ValueNamer name_of, std::string_view original) {
  try {
    return write_node(node, name_of, original);
  } catch (const Error& error) {
    throw error.within(to_string(node));
  }
}

std::string argument_name(Value input) {
  const Node& node = *input.node;
  return node.output_count() == 1 ? node.name : format("{}_{}", node.name, input.index);
}

/// "node:argument:index", or the name of one of the function's inputs.
std::string name_in_function(Value value) {
  const Node& node = *value.node;
  if (node.op == kArgumentOp) return argument_name(value);
  if (const Op* op = op_table().find(node.op)) {
    const auto [argument, place] = op->signature.locate(op->signature.outputs, node, value.index);
    check(argument != nullptr, "{} has no output {}", node, value.index);
    return format("{}:{}:{}", node.name, argument->name, place);
  }
  const std::vector<std::string>& names = node.output_names(value.index);
  if (names.empty()) unsupported("naming an output of {} in a function", node);
  return names[0];
}

DType dtype_in_function(Value value) {
  const Op* op = op_table().find(value.node->op);
  const DType dtype = value.type().dtype != DType::Unknown || op == nullptr
                          ? value.type().dtype
                          : op->signature.output_dtype(*value.node, value.index);
  check(dtype != DType::Unknown, "a function needs the element type of output {} of {}", value.index,
        *value.node);
  return dtype;
}

std::string encode_argument(std::string_view name, Value value) {
  return wire::Writer()
      .bytes(ArgumentName, name)
      .integer(ArgumentType, number_of(dtype_in_function(value)))
      .take();
}

}  // namespace

std::string tensor_name(Value value) { return format("{}:{}", value.node->name, value.index); }

std::string encode_node(const Node& node, std::string_view original) {
  const std::vector<std::string_view> spelled = wire::find_all(original, NodeInputs);
  const std::set<std::string_view> inputs(spelled.begin(), spelled.end());
  const auto name_of = [&](Value value) {
    std::string name = tensor_name(value);
    return value.index > 0 || inputs.contains(name) ? name : value.node->name;
  };
  return checked_node(node, name_of, original);
}

std::string encode_function(const Graph& body, std::span<const std::string> output_names) {
  check(output_names.empty() || output_names.size() == body.outputs().size(),
        "function '{}' has {} outputs, but {} names for them", body.name, body.outputs().size(),
        output_names.size());
  wire::Writer signature;
  wire::Writer rest;
  signature.bytes(SignatureName, body.name);
  for (const Value input : body.inputs())
    signature.bytes(SignatureInputs, encode_argument(argument_name(input), input));
  const auto name_of = [](Value value) { return name_in_function(value); };
  for (const Node* node : body.nodes()) {
    if (node->op != kArgumentOp) rest.bytes(FunctionNodes, checked_node(*node, name_of, {}));
  }
  for (size_t i = 0; i < body.outputs().size(); ++i) {
    const std::string name = output_names.empty() ? format("output_{}", i) : output_names[i];
    signature.bytes(SignatureOutputs, encode_argument(name, body.outputs()[i]));
    rest.bytes(FunctionResults, encode_map_entry(name, name_in_function(body.outputs()[i])));
  }
  if (!body.effects().empty()) signature.integer(SignatureIsStateful, 1);
  for (const Node* effect : body.effects()) {
    signature.bytes(SignatureEffects, effect->name);
    rest.bytes(FunctionEffects, encode_map_entry(effect->name, effect->name));
  }
  return wire::Writer().bytes(FunctionSignature, signature.take()).encoded(rest.take()).take();
}

std::string encode_graph(const Graph& graph, std::span<const std::string> functions,
                         std::string_view original) {
  std::unordered_map<std::string_view, std::string_view> originals;
  for (const std::string_view node : wire::find_all(original, GraphNodes))
    originals.emplace(wire::find_bytes(node, NodeName), node);
  std::vector<std::string> nodes;
  for (const Node* node : graph.nodes()) nodes.push_back(encode_node(*node, originals[node->name]));

  wire::Writer out;
  out.encoded(replace_field(original, GraphNodes, nodes));
  if (!functions.empty()) {
    // Readers merge a second library into the first.
    out.bytes(GraphLibrary, replace_field({}, 1, functions));
  }
  if (original.empty()) out.bytes(GraphVersions, wire::Writer().integer(1, kVersionOfOpTable).take());
  return out.take();
}

}  // namespace weir::tensorflow
