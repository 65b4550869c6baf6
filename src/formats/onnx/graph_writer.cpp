#include "formats/onnx/graph_writer.h"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "base/check.h"
#include "formats/onnx/fields.h"
#include "formats/onnx/op_table.h"
#include "formats/onnx/types.h"
#include "formats/wire.h"
#include "transform/export/exporter.h"

namespace weir::onnx {
namespace {

using Names = std::vector<std::string>;

/// `AttributeProto.AttributeType`. That of a list is that of its items plus `kListOffset`.
enum AttributeType : uint8_t {
  kFloatType = 1,
  kIntType,
  kStringType,
  kTensorType,
  kGraphType,
  kTypeProtoType = 13
};
constexpr int kListOffset = 5;

bool is_source(const Node& node) { return node.op == kInputOp || node.op == kInitializerOp; }

std::string own_name(Value value) {
  const Names& names = value.node->output_names(value.index);
  return names.empty() ? "" : names[0];
}

void reserve_names(const Graph& graph, UniqueNames& names) {
  for (const Node* node : graph.nodes()) {
    for (int index = 0; index < node->output_count(); ++index) names.reserve(own_name(node->output(index)));
    for (const auto& [name, value] : node->attributes) {
      if (value.kind() == Attribute::Kind::Graph) reserve_names(*value.as<Subgraph>(), names);
    }
  }
}

/// Whether what is known of a value leaves its declaration true.
bool still_holds(std::string_view declaration, const ValueType& type) {
  if (type.dtype == DType::Unknown) return true;
  const ValueType declared = read_value_info(declaration).type;
  return declared.dtype == DType::Unknown ||
         (declared.dtype == type.dtype && declared.shape.is_compatible_with(type.shape));
}

/// An edit may have set a float to an int, and an empty list does not tell its kind: the op's signature does.
AttributeType type_of(const Node& node, std::string_view name, const std::vector<Attribute>& items) {
  if (const Op* op = op_table().find(node.op)) {
    for (const auto& [listed, kind] : op->signature.attributes) {
      if (listed == name && kind.find("float") != std::string::npos) return kFloatType;
      if (listed == name && kind == "list(string)") return kStringType;
    }
  }
  switch (items.empty() ? Attribute::Kind::Int : items[0].kind()) {
    case Attribute::Kind::Float:
      return kFloatType;
    case Attribute::Kind::String:
      return kStringType;
    case Attribute::Kind::Tensor:
      return kTensorType;
    case Attribute::Kind::Graph:
      return kGraphType;
    default:
      return kIntType;
  }
}

class GraphWriter {
 public:
  GraphWriter(Subgraph graph, std::string other_fields, const ModelContext& context, UniqueNames& fresh)
      : graph_(std::move(graph)), other_fields_(std::move(other_fields)), context_(context), fresh_(fresh) {}

  void write_main(Message& model, const Signature& signature) {
    for (const Endpoint& input : signature.inputs) {
      check(give_name(input.value, input.port.name), "two inputs are named '{}'", input.port.name);
      inputs_.push_back(input.value);
    }
    for (const Endpoint& output : signature.outputs)
      outputs_.push_back({output.value, output.port.name, output.port.shape});
    write(model, model_proto::kGraph);
  }

  /// The graph's last inputs stand for the outer values `captures`.
  void write_subgraph(Message& attribute, uint32_t field, const Names& captures) {
    inputs_ = graph_->inputs();
    check(captures.size() <= inputs_.size(), "a subgraph has too few inputs");
    for (auto name = captures.rbegin(); name != captures.rend(); ++name) {
      names_[inputs_.back()] = *name;
      named_.emplace(*name, inputs_.back());
      inputs_.pop_back();
    }
    const std::vector<std::string_view> declared = wire::find_all(other_fields_, graph_proto::kOutput);
    for (const Value output : graph_->outputs()) {
      const size_t place = outputs_.size();
      outputs_.push_back({output, place < declared.size() ? std::string(value_info_name(declared[place]))
                                                          : fresh_.take("result")});
    }
    write(attribute, field);
  }

 private:
  struct Output {
    Value value;
    std::string name;
    Shape shape;
  };

  bool give_name(Value value, const std::string& name) {
    if (name.empty() || names_.contains(value) || !named_.emplace(name, value).second) return false;
    names_[value] = name;
    return true;
  }

  /// An output takes over its value if it can. Otherwise an Identity will carry its name.
  void name_outputs() {
    for (const Output& output : outputs_) {
      const std::string own = own_name(output.value);
      const bool can_take_over = own == output.name || (own.empty() && !is_source(*output.value.node));
      if (can_take_over && give_name(output.value, output.name)) continue;
      const auto [holder, is_new] = named_.emplace(output.name, output.value);
      check(holder->second == output.value, "two of the inputs and outputs are named '{}'", output.name);
      if (is_new) copies_.push_back(output);
    }
  }

  /// An optional output that the file left out stays without a name.
  void name_results(const Node& node) {
    bool is_new = true;
    for (int index = 0; index < node.output_count(); ++index) is_new &= node.output_names(index).empty();
    for (int index = 0; index < node.output_count(); ++index) {
      const Value value = node.output(index);
      if (names_.contains(value) || give_name(value, own_name(value))) continue;
      if (is_new || !value.uses().empty())
        give_name(value, fresh_.take(node.name.empty() ? node.op : node.name));
    }
  }

  std::string name_of(Value value) const {
    const auto found = names_.find(value);
    return found == names_.end() ? "" : found->second;
  }

  void write(Message& parent, uint32_t field) {
    const std::vector<Node*> nodes = Region{graph_, {}, {}, graph_->nodes()}.nodes();
    name_outputs();
    for (const Node* node : nodes) name_results(*node);
    Message graph(parent, field);
    for (const Node* node : nodes) {
      try {
        if (!is_source(*node)) write_node(graph, *node);
      } catch (const Error& error) {
        throw error.within(to_string(*node));
      }
    }
    for (const Output& copy : copies_) {
      Message node(graph, graph_proto::kNode);
      node.add_string(node_proto::kInput, name_of(copy.value));
      node.add_string(node_proto::kOutput, copy.name);
      node.add_string(node_proto::kOpType, "Identity");
    }
    graph.add_string(graph_proto::kName, graph_->name.empty() ? "graph" : graph_->name);
    for (const Value input : inputs_) {
      write_value_info(graph, graph_proto::kInput, name_of(input), input.type(),
                       input.node->attributes.get_or<Names>(kDimNames, {}), input.node->unknown_fields);
    }
    for (const Node* node : nodes) {
      if (node->op == kInitializerOp) write_initializer(graph, *node);
    }
    write_declarations(graph);
  }

  void write_initializer(Message& graph, const Node& node) const {
    const auto value = node.attributes.get<Tensor>("value");
    const std::string name = name_of(node.output());
    write_tensor(graph, graph_proto::kInitializer, name, value);
    if (!node.attributes.has(kDeclaration)) return;
    const auto declaration = node.attributes.get<std::string>(kDeclaration);
    if (value_info_name(declaration) == name && still_holds(declaration, ValueType::of(value))) {
      graph.add_message(graph_proto::kInput, declaration);
    } else {
      write_value_info(graph, graph_proto::kInput, name, ValueType::of(value));
    }
  }

  void write_declarations(Message& graph) const {
    std::map<std::string_view, std::string_view> declared_outputs;
    for (wire::Reader in(other_fields_); in.next();) {
      if (in.field() == graph_proto::kOutput || in.field() == graph_proto::kValueInfo) {
        const auto holder = named_.find(std::string(value_info_name(in.bytes())));
        if (holder != named_.end() && !still_holds(in.bytes(), holder->second.type())) continue;
      }
      if (in.field() == graph_proto::kOutput) {
        declared_outputs[value_info_name(in.bytes())] = in.bytes();
      } else {
        add_encoded(graph, in.encoded());
      }
    }
    for (const Output& output : outputs_) {
      const auto declared = declared_outputs.find(output.name);
      ValueType type = output.value.type();
      if (!type.shape.has_rank()) type.shape = output.shape;
      if (declared != declared_outputs.end()) {
        add_text(graph, graph_proto::kOutput, declared->second);
      } else {
        write_value_info(graph, graph_proto::kOutput, output.name, type);
      }
    }
  }

  void write_op(Message& message, const Node& node) const {
    if (const auto function = context_.functions.find(node.op); function != context_.functions.end()) {
      const auto copy = [&](uint32_t from, uint32_t to) {
        const std::string_view text = wire::find_bytes(function->second, from);
        if (!text.empty()) add_text(message, to, text);
      };
      copy(function_proto::kName, node_proto::kOpType);
      copy(function_proto::kDomain, node_proto::kDomain);
      copy(function_proto::kOverload, node_proto::kOverload);
      return;
    }
    const size_t dot = node.op.rfind('.');
    const std::string domain = dot == std::string::npos ? "" : node.op.substr(0, dot);
    const auto opset = context_.opsets.find(domain);
    if (opset != context_.opsets.end() && node.version != 0 && node.version != opset->second)
      unsupported("an op of opset {} in a model of opset {}", node.version, opset->second);
    message.add_string(node_proto::kOpType, node.op.substr(dot + 1));
    if (!domain.empty()) message.add_string(node_proto::kDomain, domain);
  }

  void write_node(Message& graph, const Node& node) {
    Message message(graph, graph_proto::kNode);
    Names inputs;
    for (const Value input : node.inputs()) inputs.push_back(name_of(input));
    const auto capture_count = node.attributes.get_or<int64_t>(kCaptureCount, 0);
    check(capture_count >= 0 && capture_count <= std::ssize(inputs),
          "it lacks the values that its subgraphs use");
    const Names captures(inputs.end() - capture_count, inputs.end());
    inputs.resize(inputs.size() - capture_count);
    const bool is_call = context_.functions.contains(node.op);
    while (is_call && !inputs.empty() && inputs.back().empty()) inputs.pop_back();
    for (const std::string& name : inputs) message.add_string(node_proto::kInput, name);
    std::string first_output;
    for (int index = 0; index < node.output_count(); ++index) {
      message.add_string(node_proto::kOutput, name_of(node.output(index)));
      if (first_output.empty()) first_output = name_of(node.output(index));
    }
    add_encoded(message, node.unknown_fields);
    if (!node.name.empty() && node.name != first_output) message.add_string(node_proto::kName, node.name);
    write_op(message, node);
    const Attributes attributes =
        is_call ? node.attributes.get<FunctionName>(kCalledFunction).attributes : node.attributes;
    for (const auto& [name, value] : attributes) {
      const bool is_weirs = name == kCaptureCount || name.starts_with(kOtherFieldsPrefix);
      if (!is_weirs && value) write_attribute(message, node, name, value, captures);
    }
  }

  void write_attribute(Message& parent, const Node& node, const std::string& name, const Attribute& value,
                       const Names& captures) {
    using namespace attribute_proto;
    Message message(parent, node_proto::kAttribute);
    // The reader has made a sparse tensor dense.
    message.add_string(kName, node.op == "Constant" && name == "sparse_value" ? "value" : name);
    if (node.op == "Optional" && name == "type") {
      message.add_message(kType, value.as<std::string>());
      return message.add_int64(kKind, kTypeProtoType);
    }
    const bool is_list = value.kind() == Attribute::Kind::List;
    const auto items = is_list ? value.as<std::vector<Attribute>>() : std::vector<Attribute>(1, value);
    const AttributeType type = type_of(node, name, items);
    const int kind = type + (is_list ? kListOffset : 0);
    const uint32_t field = kFloat + kind - kFloatType;
    for (const Attribute& item : items) {
      if (type == kFloatType) message.add_float(field, item.as<float>());
      if (type == kIntType)
        message.add_int64(
            field, item.kind() == Attribute::Kind::Type ? type_code(item.as<DType>()) : item.as<int64_t>());
      if (type == kStringType) message.add_bytes(field, item.as<std::string>());
      if (type == kTensorType) write_tensor(message, field, "", item.as<Tensor>());
      if (type == kGraphType) {
        const auto other_fields =
            node.attributes.get_or<std::string>(std::string(kOtherFieldsPrefix) + name, "");
        GraphWriter(item.as<Subgraph>(), is_list ? "" : other_fields, context_, fresh_)
            .write_subgraph(message, field, captures);
      }
    }
    message.add_int64(kKind, kind);
  }

  Subgraph graph_;
  std::string other_fields_;
  const ModelContext& context_;
  /// Knows the names of all scopes.
  UniqueNames& fresh_;
  std::vector<Value> inputs_;
  std::vector<Output> outputs_;
  std::vector<Output> copies_;
  std::map<Value, std::string> names_;
  std::unordered_map<std::string, Value> named_;
};

}  // namespace

void write_graph(Message& model, const Subgraph& graph, const Signature& signature,
                 std::string_view other_fields, const ModelContext& context) {
  UniqueNames fresh;
  reserve_names(*graph, fresh);
  for (const auto* endpoints : {&signature.inputs, &signature.outputs}) {
    for (const Endpoint& endpoint : *endpoints) fresh.reserve(endpoint.port.name);
  }
  GraphWriter(graph, std::string(other_fields), context, fresh).write_main(model, signature);
}

}  // namespace weir::onnx
