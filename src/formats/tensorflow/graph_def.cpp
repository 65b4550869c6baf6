#include "formats/tensorflow/graph_def.h"

#include <algorithm>
#include <charconv>

#include "base/check.h"
#include "formats/tensorflow/data_type.h"
#include "formats/tensorflow/encoding.h"
#include "formats/tensorflow/fields.h"
#include "formats/tensorflow/ops/families.h"
#include "formats/tensorflow/values.h"
#include "formats/tensorflow/variables.h"
#include "formats/wire.h"

namespace weir::tensorflow {

namespace {

/// Up to this version a placeholder's unknown shape was written as that of a scalar.
constexpr int64_t kLastVersionWithoutScalarPlaceholders = 21;
constexpr int kMaxArgumentLength = 1 << 16;

/// Whether the AttrValue `message` is a type, or a tensor of a type, that Weir holds as another.
bool loses_its_type(const Attribute& attribute, std::string_view message) {
  const bool is_tensor = attribute.kind() == Attribute::Kind::Tensor;
  if (!is_tensor && attribute.kind() != Attribute::Kind::Type) return false;
  const int64_t number =
      is_tensor ? wire::find_integer(wire::find_bytes(message, value_field::TensorValue), tensor_field::Type)
                : wire::find_integer(message, value_field::Type);
  return number != number_of(dtype_from_number(number));
}

/// The element types of the values that one ArgDef of a function stands for.
std::vector<DType> argument_types(std::string_view argument, const Attributes& bindings) {
  if (const auto list = wire::find_bytes(argument, ArgumentTypeListAttribute); !list.empty()) {
    return bindings.get<std::vector<DType>>(list);
  }
  const std::string_view type_name = wire::find_bytes(argument, ArgumentTypeAttribute);
  const std::string_view count_name = wire::find_bytes(argument, ArgumentCountAttribute);
  const DType dtype = type_name.empty() ? dtype_from_number(wire::find_integer(argument, ArgumentType))
                                        : bindings.get<DType>(type_name);
  const int count = count_name.empty() ? 1 : bindings.get<int>(count_name);
  check(count >= 0 && count <= kMaxArgumentLength, "an argument cannot have {} values", count);
  std::vector<DType> types(count, dtype);
  return types;
}

std::vector<DType> signature_types(std::string_view signature, SignatureField field,
                                   const Attributes& bindings) {
  std::vector<DType> types;
  for (const std::string_view argument : wire::find_all(signature, field)) {
    for (const DType dtype : argument_types(argument, bindings)) types.push_back(dtype);
  }
  return types;
}

/// The values of the attributes that a function declares.
Attributes bind_attributes(const SharedBytes& signature, const Attributes& given) {
  constexpr uint32_t kDefaultValue = 3;
  Attributes bindings;
  for (const std::string_view declared : wire::find_all(signature.bytes, SignatureAttributes)) {
    const std::string_view name = wire::find_bytes(declared, 1);
    const Attribute* value = given.find(name);
    bindings.set(name, value != nullptr
                           ? *value
                           : read_attribute(signature.share(wire::find_bytes(declared, kDefaultValue)), {}));
  }
  return bindings;
}

}  // namespace

std::pair<std::string_view, int> split_tensor_name(std::string_view name) {
  const size_t colon = name.rfind(':');
  if (colon == std::string_view::npos) return {name, 0};
  const char* const end = name.data() + name.size();
  int index = 0;
  const auto [stop, error] = std::from_chars(name.data() + colon + 1, end, index);
  if (error != std::errc() || stop != end || index < 0 || index >= kMaxArgumentLength) return {name, 0};
  return {name.substr(0, colon), index};
}

/// Reads NodeDefs into a graph, and then joins them, since a node may come before its inputs.
class GraphDef::NodeReader {
 public:
  NodeReader(const GraphDef& file, Graph& graph, Attributes bindings)
      : file_(file), graph_(graph), bindings_(std::move(bindings)) {}

  void add(std::string_view message) {
    Node& node = graph_.add_node({}, {}, 0);
    try {
      const std::string_view name = read_fields(message, node);
      check(nodes.emplace(name, &node).second, "another node has this name");
      const Op* op = op_table().find(node.op);
      if (op != nullptr && file_.producer_version_ <= kVersionOfOpTable)
        set_aside_stray_attributes(message, node, *op);
      if (op == nullptr && file_.functions_.contains(node.op)) turn_into_call(message, node);
      declare_outputs(node);
      declare_state(node);
    } catch (const Error& error) {
      throw error.within(to_string(node));
    }
  }

  /// `find` gives the value that an input names, or null. `is_input` tells the names that are never waited
  /// for.
  template <class Find, class IsInput>
  void connect(const Find& find, const IsInput& is_input) {
    for (const auto& [node, name] : edges_) {
      if (!name.starts_with('^')) {
        const Value value = find(name);
        check(static_cast<bool>(value), "{} has the input '{}', which does not exist", *node, name);
        Graph::add_input(*node, value);
      } else if (const auto before = nodes.find(name.substr(1)); before != nodes.end()) {
        Graph::add_control_input(*node, *before->second);
      } else {
        check(is_input(name.substr(1)), "{} waits for '{}', which does not exist", *node, name.substr(1));
      }
    }
  }

  std::unordered_map<std::string_view, Node*> nodes;

 private:
  std::string_view read_fields(std::string_view message, Node& node) {
    std::string_view name;
    for (wire::Reader in(message); in.next();) {
      switch (in.field()) {
        case NodeName:
          node.name = name = in.bytes();
          break;
        case NodeOp:
          node.op = in.bytes();
          break;
        case NodeInputs:
          edges_.emplace_back(&node, in.bytes());
          break;
        case NodeDevice:
          node.device = in.bytes();
          break;
        case NodeAttributes: {
          const auto [key, value] = read_map_entry(in.bytes());
          const Attribute attribute = read_attribute(file_.message_.share(value), bindings_);
          node.attributes.set(key, attribute);
          if (loses_its_type(attribute, value)) node.unknown_fields += in.encoded();
          break;
        }
        default:
          node.unknown_fields += in.encoded();
      }
    }
    return name;
  }

  /// TensorFlow ignores an attribute that an op does not have. Only in a newer file could one mean something.
  static void set_aside_stray_attributes(std::string_view message, Node& node, const Op& op) {
    const auto is_stray = [&](std::string_view name) {
      return !name.starts_with('_') && std::ranges::none_of(op.signature.attributes, [&](const auto& known) {
        return known.first == name;
      });
    };
    if (std::ranges::none_of(node.attributes, is_stray, &Attributes::Entry::first)) return;
    for (wire::Reader in(message); in.next();) {
      if (in.field() != NodeAttributes) continue;
      const std::string_view name = read_map_entry(in.bytes()).first;
      if (!is_stray(name)) continue;
      node.attributes.erase(name);
      node.unknown_fields += in.encoded();
    }
  }

  /// A node may name a function as its op. What the file says is kept for saving.
  void turn_into_call(std::string_view message, Node& node) const {
    for (wire::Reader in(message); in.next();) {
      if (in.field() == NodeOp || in.field() == NodeAttributes) node.unknown_fields += in.encoded();
    }
    const std::string_view signature =
        wire::find_bytes(file_.functions_.at(node.op).message, FunctionSignature);
    const Attributes bindings = bind_attributes(file_.message_.share(signature), node.attributes);
    node.attributes = {{"f", FunctionName{node.op, bindings}},
                       {"Tin", signature_types(signature, SignatureInputs, bindings)},
                       {"Tout", signature_types(signature, SignatureOutputs, bindings)}};
    node.op = "StatefulPartitionedCall";
  }

  void declare_outputs(Node& node) const {
    const Op* op = op_table().find(node.op);
    if (op == nullptr) return;
    int64_t count = 0;
    for (const OpArgument& output : op->signature.outputs) count += op->signature.count(output, node);
    check(count <= kMaxArgumentLength, "a node cannot have {} outputs", count);
    Graph::set_output_count(node, static_cast<int>(count));
    if (!node.op.starts_with("Placeholder")) return;
    Shape shape = node.attributes.get_or("shape", Shape());
    if (node.op == "Placeholder" && shape == Shape::scalar() &&
        file_.producer_version_ <= kLastVersionWithoutScalarPlaceholders) {
      shape = {};
    }
    node.set_type(0, {node.attributes.get_or("dtype", DType::Unknown), shape});
  }

  void declare_state(Node& node) const {
    const std::shared_ptr<Variable> variable = declared_variable(node, graph_.name);
    if (variable) node.variable = file_.variables_.emplace(variable->id, variable).first->second;
  }

  const GraphDef& file_;
  Graph& graph_;
  Attributes bindings_;
  std::vector<std::pair<Node*, std::string_view>> edges_;
};

/// Reads a FunctionDef, in which values are named "input", "node:argument" or "node:argument:index".
class GraphDef::FunctionReader {
 public:
  FunctionReader(const GraphDef& file, Graph& graph, const Attributes& bindings)
      : file_(file), graph_(graph), bindings_(bindings), reader_(file, graph, bindings) {}

  void read(std::string_view message) {
    const std::string_view signature = wire::find_bytes(message, FunctionSignature);
    for (const std::string_view input : wire::find_all(signature, SignatureInputs)) add_input(input);
    std::unordered_map<std::string_view, std::string_view> results;
    std::vector<std::string_view> effects;
    for (wire::Reader in(message); in.next();) {
      if (in.field() == FunctionNodes) add_node(in.bytes());
      if (in.field() == FunctionResults) results.insert(read_map_entry(in.bytes()));
      if (in.field() == FunctionEffects) effects.push_back(read_map_entry(in.bytes()).second);
    }
    reader_.connect([&](std::string_view name) { return find(name); },
                    [&](std::string_view name) { return inputs_.contains(name); });
    for (const std::string_view output : wire::find_all(signature, SignatureOutputs)) {
      add_output(output, results[wire::find_bytes(output, ArgumentName)]);
    }
    mark_effects(effects);
  }

 private:
  void add_input(std::string_view argument) {
    const std::string_view name = wire::find_bytes(argument, ArgumentName);
    const std::vector<DType> types = argument_types(argument, bindings_);
    Node& node = graph_.add_node(std::string(kArgumentOp), {}, static_cast<int>(types.size()));
    node.name = name;
    for (int index = 0; index < node.output_count(); ++index) {
      node.set_type(index, {types[index]});
      graph_.mark_input(node.output(index));
    }
    inputs_[name] = &node;
  }

  void add_node(std::string_view message) {
    reader_.add(message);
    const std::string_view op = wire::find_bytes(message, NodeOp);
    const Node* node = graph_.node(graph_.id_limit() - 1);
    if (node->op != op) called_functions_[node] = file_.functions_.at(op).message;
  }

  void add_output(std::string_view argument, std::string_view source) {
    const Value first = find(source);
    check(static_cast<bool>(first), "the output '{}' is to come from '{}', which does not exist",
          wire::find_bytes(argument, ArgumentName), source);
    const auto count = static_cast<int>(argument_types(argument, bindings_).size());
    for (int index = 0; index < count; ++index) graph_.mark_output(first.node->output(first.index + index));
  }

  void mark_effects(const std::vector<std::string_view>& names) {
    std::vector<Node*> effects;
    for (const std::string_view name : names) {
      const auto found = reader_.nodes.find(name);
      check(found != reader_.nodes.end(), "the control output '{}' does not exist", name);
      effects.push_back(found->second);
    }
    // A function from before there were control outputs runs every node that has an effect.
    if (names.empty()) {
      for (Node* node : graph_.nodes()) {
        if (has_lasting_effect(*node)) effects.push_back(node);
      }
    }
    std::ranges::sort(effects, {}, &Node::id);
    for (Node* node : effects) graph_.mark_effect(*node);
  }

  Value find(std::string_view name) {
    const auto [path, index] = split_tensor_name(name);
    const size_t colon = path.find(':');
    if (colon == std::string_view::npos) {
      const auto input = inputs_.find(path);
      return input != inputs_.end() && index < input->second->output_count() ? Value{input->second, index}
                                                                             : Value{};
    }
    const auto found = reader_.nodes.find(path.substr(0, colon));
    if (found == reader_.nodes.end()) return {};
    Node& node = *found->second;
    const Op* op = op_table().find(node.op);
    if (op == nullptr) return output_of_unknown_op(node, name);
    const auto [first, count] = place_of(node, *op, path.substr(colon + 1));
    return index < count ? node.output(first + index) : Value{};
  }

  /// The first output of a named argument, and how many it has.
  std::pair<int, int> place_of(const Node& node, const Op& op, std::string_view name) const {
    int first = 0;
    if (const auto called = called_functions_.find(&node); called != called_functions_.end()) {
      const Attributes bindings = node.attributes.get<FunctionName>("f").attributes;
      for (const auto output :
           wire::find_all(wire::find_bytes(called->second, FunctionSignature), SignatureOutputs)) {
        const auto count = static_cast<int>(argument_types(output, bindings).size());
        if (wire::find_bytes(output, ArgumentName) == name) return {first, count};
        first += count;
      }
      return {};
    }
    for (const OpArgument& output : op.signature.outputs) {
      const int count = op.signature.count(output, node);
      if (output.name == name) return {first, count};
      first += count;
    }
    return {};
  }

  /// With no signature to go by, each name gets an output of its own.
  Value output_of_unknown_op(Node& node, std::string_view name) {
    Value& value = unknown_outputs_[name];
    if (!value) {
      Graph::set_output_count(node, node.output_count() + 1);
      value = node.output(node.output_count() - 1);
      node.output_names(value.index).emplace_back(name);
    }
    return value;
  }

  const GraphDef& file_;
  Graph& graph_;
  const Attributes& bindings_;
  NodeReader reader_;
  std::unordered_map<std::string_view, Node*> inputs_;
  std::unordered_map<std::string_view, Value> unknown_outputs_;
  /// The FunctionDef for each node that named one as its op.
  std::unordered_map<const Node*, std::string_view> called_functions_;
};

GraphDef::GraphDef(SharedBytes message) : message_(std::move(message)), graph_(std::make_shared<Graph>()) {
  std::vector<std::string_view> nodes;
  for (wire::Reader in(message_.bytes); in.next();) {
    if (in.field() == GraphNodes) nodes.push_back(in.bytes());
    if (in.field() == GraphVersions) producer_version_ = wire::find_integer(in.bytes(), 1);
    if (in.field() != GraphLibrary) continue;
    for (const std::string_view function : wire::find_all(in.bytes(), 1)) {
      // The signature is nearly always first, and the nodes after it need not be walked.
      wire::Reader fields(function);
      bool has_signature = false;
      while (!has_signature && fields.next()) has_signature = fields.field() == FunctionSignature;
      if (has_signature) functions_[wire::find_bytes(fields.bytes(), SignatureName)].message = function;
    }
  }
  check(!nodes.empty(), "the graph has no nodes");

  NodeReader reader(*this, *graph_, {});
  for (const std::string_view node : nodes) reader.add(node);
  nodes_ = reader.nodes;
  reader.connect([&](std::string_view name) { return find_value(name); },
                 [](std::string_view) { return false; });
  relax_reshaped_variables(*graph_);
}

Node* GraphDef::find_node(std::string_view name) const {
  const auto found = nodes_.find(name);
  return found == nodes_.end() ? nullptr : found->second;
}

Value GraphDef::find_value(std::string_view name) const {
  const auto [node_name, index] = split_tensor_name(name);
  Node* node = find_node(node_name);
  if (node == nullptr) return {};
  // An op that Weir lacks has as many outputs as are asked for.
  if (index >= node->output_count() && !op_table().find(node->op)) Graph::set_output_count(*node, index + 1);
  return index < node->output_count() ? node->output(index) : Value{};
}

Subgraph GraphDef::function(const FunctionName& name) const {
  const std::scoped_lock lock(mutex_);
  const auto found = functions_.find(name.name);
  if (found == functions_.end()) fail(ErrorCode::NotFound, "the file has no function '{}'", name.name);
  Function& function = found->second;
  try {
    const Attributes bindings = bind_attributes(
        message_.share(wire::find_bytes(function.message, FunctionSignature)), name.attributes);
    for (const auto& [known, body] : function.bodies) {
      if (known == bindings) return body;
    }
    const auto body = std::make_shared<Graph>();
    body->name = name.name;
    FunctionReader(*this, *body, bindings).read(function.message);
    function.bodies.emplace_back(bindings, body);
    return body;
  } catch (const Error& error) {
    throw error.within(format("function '{}'", name.name));
  }
}

}  // namespace weir::tensorflow
