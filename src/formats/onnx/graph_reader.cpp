#include "formats/onnx/graph_reader.h"

#include <algorithm>
#include <array>
#include <bit>
#include <unordered_map>
#include <vector>

#include "base/check.h"
#include "formats/onnx/fields.h"
#include "formats/onnx/op_table.h"
#include "formats/onnx/types.h"
#include "formats/wire.h"
#include "ops/random.h"

namespace weir::onnx {
namespace {

constexpr int kMaxNesting = 64;

std::string_view plain_domain(std::string_view domain) { return domain == "ai.onnx" ? "" : domain; }

std::string qualified_name(std::string_view domain, std::string_view name, std::string_view overload) {
  std::string result(plain_domain(domain));
  if (!result.empty()) result += '.';
  result += name;
  if (!overload.empty()) result.append(":").append(overload);
  return result;
}

/// An `AttributeProto`, with its messages still encoded.
struct AttributeFields {
  explicit AttributeFields(std::string_view message);

  std::string_view name;
  std::string_view reference;
  /// The number of the field that holds the value.
  uint32_t value_field = 0;
  std::vector<int64_t> ints;
  std::vector<float> floats;
  std::vector<std::string_view> blobs;
};

/// The field that holds a value of an `AttributeProto.AttributeType`.
uint32_t field_of_kind(int64_t kind) {
  using namespace attribute_proto;
  static constexpr std::array kFields{kFloat,        kInt,           kString,  kTensor,  kGraph,
                                      kFloats,       kInts,          kStrings, kTensors, kGraphs,
                                      kSparseTensor, kSparseTensors, kType,    kTypes};
  if (kind < 1 || kind > std::ssize(kFields)) unsupported("attribute type {}", kind);
  return kFields[kind - 1];
}

AttributeFields::AttributeFields(std::string_view message) {
  using namespace attribute_proto;
  int64_t kind = 0;
  for (wire::Reader in(message); in.next();) {
    switch (in.field()) {
      case kName:
        name = in.bytes();
        continue;
      case kReference:
        reference = in.bytes();
        continue;
      case kKind:
        kind = in.integer();
        continue;
      case kInt:
      case kInts:
        in.append_to(ints);
        break;
      case kFloat:
      case kFloats:
        in.append_to(floats);
        break;
      case kString:
      case kStrings:
      case kTensor:
      case kTensors:
      case kSparseTensor:
      case kSparseTensors:
      case kGraph:
      case kGraphs:
      case kType:
      case kTypes:
        blobs.push_back(in.bytes());
        break;
      default:
        continue;
    }
    value_field = in.field();
  }
  // The oldest files do not state the kind.
  if (kind != 0) value_field = field_of_kind(kind);
}

template <class T>
T last_or_default(const std::vector<T>& values) {
  return values.empty() ? T{} : values.back();
}

/// Reads one graph or function body. Nodes may come in any order, so all are made before any is connected.
class GraphReader {
 public:
  GraphReader(ModelContext& model, const Opsets& opsets) : model_(model), opsets_(opsets) {}

  void read_graph(std::string_view message);
  void read_function(std::string_view message, const Attributes& arguments);
  FileGraph result() const { return {graph_, other_fields_}; }

 private:
  /// A node whose inputs and attributes are yet to be read.
  struct Pending {
    Node* node = nullptr;
    std::vector<std::string_view> inputs;
    std::vector<std::string_view> attributes;
  };
  /// A subgraph, by the name of its attribute.
  struct Child {
    std::string_view name;
    std::unique_ptr<GraphReader> reader;
  };

  void define(std::string_view name, Value value);
  Value resolve(std::string_view name);
  Value add_source(std::string_view op, std::string_view name);
  void add_initializer(const NamedTensor& tensor);
  void add_input(std::string_view declaration);
  Pending add_node(std::string_view message);
  void add_nodes(const std::vector<std::string_view>& messages);
  void connect(const Pending& pending);
  Attribute read_attribute(const AttributeFields& fields, std::vector<Child>& children);
  void pass_captures(Node& node, const std::vector<Child>& children);
  void give_generator(Node& node);
  void refuse_cycles() const;

  ModelContext& model_;
  const Opsets& opsets_;
  GraphReader* outer_ = nullptr;
  int depth_ = 0;
  /// Within a function, the attributes of its call.
  Attributes arguments_;
  std::shared_ptr<Graph> graph_ = std::make_shared<Graph>();
  std::string other_fields_;
  std::unordered_map<std::string_view, Value> values_;
  /// The names taken from outer scopes, each with the node that stands for it here.
  std::map<std::string_view, Value> captures_;
};

void GraphReader::define(std::string_view name, Value value) {
  if (name.empty()) return;
  check(values_.emplace(name, value).second, "the value '{}' is defined twice", name);
  value.node->output_names(value.index).emplace_back(name);
}

Value GraphReader::resolve(std::string_view name) {
  if (const auto local = values_.find(name); local != values_.end()) return local->second;
  check(outer_ != nullptr, "nothing defines the value '{}'", name);
  outer_->resolve(name);
  Value& capture = captures_[name];
  if (!capture) {
    capture = add_source(kInputOp, name);
    capture.node->output_names(0).emplace_back(name);
  }
  return capture;
}

Value GraphReader::add_source(std::string_view op, std::string_view name) {
  Node& node = graph_->add_node(std::string(op), {}, 1);
  node.name = name;
  return node.output();
}

void GraphReader::add_initializer(const NamedTensor& tensor) {
  const Value value = add_source(kInitializerOp, tensor.name);
  value.node->attributes.set("value", tensor.value);
  value.node->set_type(0, ValueType::of(tensor.value));
  define(tensor.name, value);
}

void GraphReader::add_input(std::string_view declaration) {
  ValueInfo info = read_value_info(declaration);
  const auto known = values_.find(info.name);
  if (known != values_.end() && known->second.node->op == kInitializerOp) {
    known->second.node->attributes.set(kDeclaration, std::string(declaration));
    return;
  }
  const Value value = add_source(kInputOp, info.name);
  value.node->set_type(0, info.type);
  value.node->attributes.set(kDimNames, info.dim_names);
  value.node->unknown_fields = std::move(info.unknown_fields);
  define(info.name, value);
  graph_->mark_input(value);
}

GraphReader::Pending GraphReader::add_node(std::string_view message) {
  Node& node = graph_->add_node({}, {}, 0);
  Pending pending{&node};
  std::vector<std::string_view> outputs;
  std::string_view name_field;
  std::string_view type;
  std::string_view domain;
  std::string_view overload;
  for (wire::Reader in(message); in.next();) {
    switch (in.field()) {
      case node_proto::kInput:
        pending.inputs.push_back(in.bytes());
        break;
      case node_proto::kOutput:
        outputs.push_back(in.bytes());
        break;
      case node_proto::kAttribute:
        pending.attributes.push_back(in.bytes());
        break;
      case node_proto::kName:
        node.name = in.bytes();
        name_field = in.encoded();
        break;
      case node_proto::kOpType:
        type = in.bytes();
        break;
      case node_proto::kDomain:
        domain = plain_domain(in.bytes());
        break;
      case node_proto::kOverload:
        overload = in.bytes();
        break;
      default:
        node.unknown_fields += in.encoded();
    }
  }
  node.op = qualified_name(domain, type, overload);
  // Names are optional, and errors need one.
  const auto named_output = std::ranges::find_if_not(outputs, &std::string_view::empty);
  if (named_output != outputs.end() && (node.name.empty() || node.name == *named_output)) {
    node.name = *named_output;
    node.unknown_fields += name_field;  // The writer leaves out a name that this would make up.
  }
  const auto opset = opsets_.find(domain);
  check(opset != opsets_.end() || !domain.empty(), "{} needs the default opset, which is not imported", node);
  if (opset != opsets_.end()) node.version = opset->second;

  Graph::set_output_count(node, static_cast<int>(outputs.size()));
  for (int index = 0; index < node.output_count(); ++index) define(outputs[index], node.output(index));
  return pending;
}

void GraphReader::add_nodes(const std::vector<std::string_view>& messages) {
  std::vector<Pending> nodes;
  nodes.reserve(messages.size());
  for (const std::string_view message : messages) nodes.push_back(add_node(message));
  for (const Pending& pending : nodes) {
    try {
      connect(pending);
    } catch (const Error& error) {
      throw error.within(to_string(*pending.node));
    }
  }
}

void GraphReader::connect(const Pending& pending) {
  Node& node = *pending.node;
  for (const std::string_view name : pending.inputs) {
    Graph::add_input(node, name.empty() ? Value{} : resolve(name));
  }
  constexpr size_t kMaxAttributes = 1024;
  check(pending.attributes.size() <= kMaxAttributes, "{} attributes are too many", pending.attributes.size());
  std::vector<Child> children;
  for (const std::string_view message : pending.attributes) {
    const AttributeFields fields(message);
    if (Attribute value = read_attribute(fields, children))
      node.attributes.set(fields.name, std::move(value));
  }

  if (model_.functions.contains(node.op)) {
    for (const Child& child : children) {
      if (!child.reader->captures_.empty()) unsupported("passing a function a graph that uses outer values");
    }
    node.attributes = {{std::string(kCalledFunction), FunctionName{node.op, node.attributes}}};
    // A call may leave out its last inputs.
    const size_t arity = wire::find_all(model_.functions.at(node.op), function_proto::kInput).size();
    while (node.inputs().size() < arity) Graph::add_input(node, {});
  } else if (!children.empty()) {
    pass_captures(node, children);
  } else if (draws_random_numbers(node)) {
    give_generator(node);
  }
}

Attribute GraphReader::read_attribute(const AttributeFields& fields, std::vector<Child>& children) {
  if (!fields.reference.empty()) {
    const Attribute* argument = arguments_.find(fields.reference);
    return argument != nullptr ? *argument : Attribute();
  }
  const auto each_blob = [&](const std::function<Attribute(std::string_view)>& read) {
    std::vector<Attribute> values(fields.blobs.size());
    std::ranges::transform(fields.blobs, values.begin(), read);
    return values;
  };
  const auto text = [](std::string_view bytes) { return std::string(bytes); };
  const auto tensor = [&](std::string_view message) { return model_.tensors.read(message).value; };
  const auto sparse = [&](std::string_view message) { return model_.tensors.read_sparse(message).value; };
  const auto graph = [&](std::string_view message) {
    check(depth_ < kMaxNesting, "subgraphs are nested more than {} deep", kMaxNesting);
    auto reader = std::make_unique<GraphReader>(model_, opsets_);
    reader->outer_ = this;
    reader->depth_ = depth_ + 1;
    reader->arguments_ = arguments_;
    reader->read_graph(message);
    return Subgraph(children.emplace_back(Child{fields.name, std::move(reader)}).reader->graph_);
  };

  using namespace attribute_proto;
  switch (fields.value_field) {
    case kInt:
      return last_or_default(fields.ints);
    case kFloat:
      return double{last_or_default(fields.floats)};
    case kString:
    case kType:
      return text(last_or_default(fields.blobs));
    case kTensor:
      return tensor(last_or_default(fields.blobs));
    case kSparseTensor:
      return sparse(last_or_default(fields.blobs));
    case kGraph:
      return graph(last_or_default(fields.blobs));
    case kInts:
      return fields.ints;
    case kFloats:
      return std::vector<double>(fields.floats.begin(), fields.floats.end());
    case kStrings:
    case kTypes:
      return each_blob(text);
    case kTensors:
      return each_blob(tensor);
    case kSparseTensors:
      return each_blob(sparse);
    case kGraphs:
      return each_blob(graph);
    default:
      fail("attribute '{}' has no value", fields.name);
  }
}

/// Makes what any of the node's subgraphs uses from outside a last input of the node and of each of them.
void GraphReader::pass_captures(Node& node, const std::vector<Child>& children) {
  std::map<std::string_view, Value> all;
  for (const Child& child : children) {
    for (const auto& [name, inner] : child.reader->captures_) all[name] = resolve(name);
  }
  for (const auto& [name, outer] : all) Graph::add_input(node, outer);
  node.attributes.set(kCaptureCount, std::ssize(all));
  for (const Child& child : children) {
    GraphReader& reader = *child.reader;
    for (const auto& [name, outer] : all) {
      const Value inner = reader.captures_[name];
      reader.graph_->mark_input(inner ? inner : reader.add_source(kInputOp, name));
    }
    node.attributes.set(std::string(kOtherFieldsPrefix).append(child.name), std::move(reader.other_fields_));
  }
}

void GraphReader::give_generator(Node& node) {
  const bool is_seeded = node.attributes.has("seed");
  const auto key = std::bit_cast<uint64_t>(node.attributes.get_or<double>("seed", 0));
  node.variable = ops::generator_variable(format("{}/generator_{}", node.name, model_.random_op_count++), key,
                                          is_seeded ? 1 : 0);
}

void GraphReader::refuse_cycles() const {
  const Region everything{graph_, {}, {}, graph_->nodes()};
  std::vector<bool> is_ready(graph_->id_limit());
  for (const Node* node : everything.nodes()) {
    for (const Value input : node->inputs()) {
      check(!input || is_ready[input.node->id()], "{} depends on its own result", *node);
    }
    is_ready[node->id()] = true;
  }
}

void GraphReader::read_graph(std::string_view message) {
  std::vector<std::string_view> nodes;
  std::vector<std::string_view> inputs;
  std::vector<std::string_view> outputs;
  for (wire::Reader in(message); in.next();) {
    switch (in.field()) {
      case graph_proto::kName:
        graph_->name = in.bytes();
        break;
      case graph_proto::kNode:
        nodes.push_back(in.bytes());
        break;
      case graph_proto::kInitializer:
        add_initializer(model_.tensors.read(in.bytes()));
        break;
      case graph_proto::kSparseInitializer:
        add_initializer(model_.tensors.read_sparse(in.bytes()));
        break;
      case graph_proto::kInput:
        inputs.push_back(in.bytes());
        break;
      case graph_proto::kOutput:
        outputs.push_back(value_info_name(in.bytes()));
        [[fallthrough]];
      default:
        other_fields_ += in.encoded();
    }
  }
  for (const std::string_view declaration : inputs) add_input(declaration);
  add_nodes(nodes);
  for (const std::string_view name : outputs) graph_->mark_output(resolve(name));
  refuse_cycles();
}

void GraphReader::read_function(std::string_view message, const Attributes& arguments) {
  graph_->name = wire::find_bytes(message, function_proto::kName);
  arguments_ = arguments;
  for (const std::string_view fallback : wire::find_all(message, function_proto::kAttributeDefault)) {
    const AttributeFields fields(fallback);
    std::vector<Child> children;
    if (!arguments_.has(fields.name)) arguments_.set(fields.name, read_attribute(fields, children));
  }
  for (const std::string_view name : wire::find_all(message, function_proto::kInput)) {
    const Value value = add_source(kInputOp, name);
    define(name, value);
    graph_->mark_input(value);
  }
  add_nodes(wire::find_all(message, function_proto::kNode));
  for (const std::string_view name : wire::find_all(message, function_proto::kOutput)) {
    graph_->mark_output(resolve(name));
  }
  refuse_cycles();
}

}  // namespace

Opsets read_opsets(std::string_view message, uint32_t field) {
  Opsets opsets;
  for (const std::string_view import : wire::find_all(message, field)) {
    const std::string_view domain = plain_domain(wire::find_bytes(import, opset_proto::kDomain));
    int64_t version = 0;
    for (wire::Reader in(import); in.next();) {
      if (in.field() == opset_proto::kVersion) version = in.integer();
    }
    if (domain.empty() && (version < 1 || version > kNewestOpset)) {
      fail(ErrorCode::Unimplemented, "opset {} is not supported; the newest that Weir knows is {}", version,
           kNewestOpset);
    }
    opsets[std::string(domain)] = static_cast<int>(version);
  }
  return opsets;
}

void ModelContext::add_function(std::string_view message) {
  const auto text = [&](uint32_t field) { return wire::find_bytes(message, field); };
  const std::string name = qualified_name(text(function_proto::kDomain), text(function_proto::kName),
                                          text(function_proto::kOverload));
  check(functions.emplace(name, message).second, "the function '{}' is defined twice", name);
}

FileGraph read_graph(std::string_view message, ModelContext& model) {
  GraphReader reader(model, model.opsets);
  reader.read_graph(message);
  return reader.result();
}

Subgraph read_function(const FunctionName& call, ModelContext& model) {
  const auto function = model.functions.find(call.name);
  if (function == model.functions.end()) fail(ErrorCode::NotFound, "there is no function '{}'", call.name);
  try {
    Opsets opsets = read_opsets(function->second, function_proto::kOpsetImport);
    opsets.insert(model.opsets.begin(), model.opsets.end());
    GraphReader reader(model, opsets);
    reader.read_function(function->second, call.attributes);
    return reader.result().graph;
  } catch (const Error& error) {
    throw error.within(format("function '{}'", call.name));
  }
}

}  // namespace weir::onnx
