#include "formats/openvino/reader.h"

#include <algorithm>
#include <map>
#include <pugixml.hpp>
#include <string>
#include <vector>

#include "base/check.h"
#include "formats/openvino/opsets.h"
#include "formats/openvino/port_map.h"
#include "formats/openvino/source_element.h"
#include "formats/openvino/spelling.h"
#include "formats/openvino/variables.h"
#include "formats/openvino/weights.h"
#include "kernels/checksum.h"

namespace weir::openvino {
namespace {

/// Of bodies within bodies.
constexpr int kMaxNesting = 16;

int64_t int_attribute(pugi::xml_node element, const char* name) {
  check(!element.attribute(name).empty(), "<{}> has no attribute '{}'", element.name(), name);
  try {
    return parse_int(element.attribute(name).value());
  } catch (const Error& error) {
    throw error.within(format("attribute '{}' of <{}>", name, element.name()));
  }
}

int64_t int_attribute_or(pugi::xml_node element, const char* name, int64_t fallback) {
  return element.attribute(name).empty() ? fallback : int_attribute(element, name);
}

/// Ids are only labels. This gives the position of each.
class Positions {
 public:
  void add(int64_t id, std::string_view what) {
    check(positions_.emplace(id, size()).second, "there are two {}s with the id {}", what, id);
  }
  int at(int64_t id, std::string_view what) const {
    const auto found = positions_.find(id);
    check(found != positions_.end(), "there is no {} with the id {}", what, id);
    return found->second;
  }
  int size() const { return static_cast<int>(positions_.size()); }

 private:
  std::map<int64_t, int> positions_;
};

struct Layer {
  /// An output of another layer.
  struct Source {
    Layer* layer = nullptr;
    int index = 0;
  };

  explicit Layer(pugi::xml_node xml) : element(xml), op(canonical_op_name(xml.attribute("type").value())) {}

  std::string name() const { return element.attribute("name").value(); }
  std::string description() const { return format("layer '{}' ({})", name(), op); }

  pugi::xml_node element;
  std::string op;
  Positions input_ports;
  Positions output_ports;
  std::vector<Source> sources;
  bool is_entered = false;
  Node* node = nullptr;
};

/// The layers and edges of a net or a body, and the graph made of them.
struct Body {
  std::vector<Layer> layers;
  Positions layer_ids;
  Positions parameters;
  Positions results;
  std::shared_ptr<Graph> graph = std::make_shared<Graph>();

  Layer& layer(int64_t id) { return layers[layer_ids.at(id, "layer")]; }
};

void read_layers(pugi::xml_node container, Body& body) {
  check(!container.child("layers").empty(), "<{}> has no <layers>", container.name());
  for (const pugi::xml_node element : container.child("layers").children("layer")) {
    Layer& layer = body.layers.emplace_back(element);
    try {
      const int64_t id = int_attribute(element, "id");
      body.layer_ids.add(id, "layer");
      if (layer.op == "Parameter") body.parameters.add(id, "Parameter");
      if (layer.op == "Result") body.results.add(id, "Result");
      for (const pugi::xml_node port : element.child("input").children("port")) {
        layer.input_ports.add(int_attribute(port, "id"), "input port");
      }
      for (const pugi::xml_node port : element.child("output").children("port")) {
        layer.output_ports.add(int_attribute(port, "id"), "output port");
      }
      layer.sources.resize(layer.input_ports.size());
    } catch (const Error& error) {
      throw error.within(layer.description());
    }
  }
}

void read_edges(pugi::xml_node container, Body& body) {
  for (const pugi::xml_node edge : container.child("edges").children("edge")) {
    Layer& from = body.layer(int_attribute(edge, "from-layer"));
    Layer& to = body.layer(int_attribute(edge, "to-layer"));
    try {
      Layer::Source& source = to.sources[to.input_ports.at(int_attribute(edge, "to-port"), "input port")];
      check(source.layer == nullptr, "another edge ends at the same port");
      source = {&from, from.output_ports.at(int_attribute(edge, "from-port"), "output port")};
    } catch (const Error& error) {
      throw error.within(format("the edge from {} to {}", from.description(), to.description()));
    }
  }
}

/// Zero for anything but "opsetN", such as an extension.
int opset_number(std::string_view version) {
  constexpr std::string_view kPrefix = "opset";
  if (!version.starts_with(kPrefix)) return 0;
  const int64_t number = parse_int(version.substr(kPrefix.size()));
  check(number > 0 && number < 1000, "'{}' is not an opset", version);
  return static_cast<int>(number);
}

/// The op's signature says what each text means. What it does not list stays text.
void read_attributes(pugi::xml_node data, Node& node) {
  const Op* op = op_table().find(node.op);
  for (const pugi::xml_attribute attribute : data.attributes()) {
    std::string_view kind = "string";
    if (op != nullptr) {
      for (const auto& [name, listed_kind] : op->signature.attributes) {
        if (name == attribute.name()) kind = listed_kind;
      }
    }
    try {
      node.attributes.set(attribute.name(), parse_attribute(attribute.value(), kind));
    } catch (const Error& error) {
      throw error.within(format("attribute '{}'", attribute.name()));
    }
  }
}

BoundedShape port_shape(pugi::xml_node port) {
  std::string text;
  for (const pugi::xml_node dim : port.children("dim")) text += format("{},", dim.child_value());
  return BoundedShape::parse(text);
}

std::optional<PortMap::Slicing> read_slicing(pugi::xml_node entry) {
  if (entry.attribute("axis").empty()) return std::nullopt;
  PortMap::Slicing slicing{.axis = int_attribute(entry, "axis")};
  slicing.start = int_attribute_or(entry, "start", slicing.start);
  slicing.end = int_attribute_or(entry, "end", slicing.end);
  slicing.stride = int_attribute_or(entry, "stride", slicing.stride);
  slicing.part_size = int_attribute_or(entry, "part_size", slicing.part_size);
  return slicing;
}

bool has_purpose(pugi::xml_node entry, std::string_view purpose) {
  return entry.attribute("purpose").value() == purpose;
}

void read_mapped_inputs(pugi::xml_node element, const Layer& layer, const Body& body, PortMap& map) {
  map.inputs.resize(body.parameters.size());
  std::vector<bool> is_mapped(map.inputs.size());
  for (const pugi::xml_node entry : element.children("input")) {
    const int inner = body.parameters.at(int_attribute(entry, "internal_layer_id"), "Parameter");
    is_mapped[inner] = true;
    if (has_purpose(entry, "current_iteration")) continue;
    map.inputs[inner].outer = layer.input_ports.at(int_attribute(entry, "external_port_id"), "input port");
    map.inputs[inner].slicing = read_slicing(entry);
  }
  for (size_t inner = 0; inner < is_mapped.size(); ++inner) {
    const Node& parameter = *body.graph->inputs()[inner].node;
    check(is_mapped[inner] || !parameter.is_used(), "nothing is mapped to {}", parameter);
  }
}

/// Outputs go by ascending id, which for If is not a port's id but its position.
void read_mapped_outputs(pugi::xml_node element, const Layer& layer, const Body& body, PortMap& map) {
  std::map<int64_t, PortMap::Output> outputs;
  for (const pugi::xml_node entry : element.children("output")) {
    const int inner = body.results.at(int_attribute(entry, "internal_layer_id"), "Result");
    if (has_purpose(entry, "execution_condition")) map.condition = inner;
    const int64_t outer = int_attribute(entry, "external_port_id");
    if (outer >= 0) outputs[outer] = {inner, read_slicing(entry)};
  }
  check(std::ssize(outputs) == layer.output_ports.size(), "it maps {} outputs, but the layer has {}",
        outputs.size(), layer.output_ports.size());
  for (const auto& [outer, output] : outputs) map.outputs.push_back(output);
}

class Reader {
 public:
  Reader(std::shared_ptr<const pugi::xml_document> document, int version, std::string weights_path)
      : document_(std::move(document)), version_(version), weights_(std::move(weights_path)) {}

  std::shared_ptr<Graph> read_net(pugi::xml_node net) {
    std::shared_ptr<Graph> graph = read_body(net, 0).graph;
    graph->name = net.attribute("name").value();
    variables_.bind();
    return graph;
  }

 private:
  Body read_body(pugi::xml_node container, int depth) {
    check(depth <= kMaxNesting, "bodies are nested more than {} deep", kMaxNesting);
    Body body;
    read_layers(container, body);
    read_edges(container, body);
    for (Layer& layer : body.layers) {
      if (layer.op != "Parameter" && layer.op != "Result" && layer.op != "Assign") continue;
      build_with_sources(layer, *body.graph, depth);
      if (layer.op == "Parameter") body.graph->mark_input(layer.node->output());
      if (layer.op == "Result") body.graph->mark_output(layer.node->output());
      if (layer.op == "Assign") body.graph->mark_effect(*layer.node);
    }
    return body;
  }

  /// Depth first, without recursion: a chain of layers may be very long.
  void build_with_sources(Layer& root, Graph& graph, int depth) {
    std::vector<Layer*> pending{&root};
    while (!pending.empty()) {
      Layer& layer = *pending.back();
      try {
        if (layer.is_entered) {
          if (layer.node == nullptr) build(layer, graph, depth);
          pending.pop_back();
          continue;
        }
        layer.is_entered = true;
        for (const Layer::Source& source : layer.sources) {
          check(source.layer != nullptr, "no edge ends at input {}", &source - layer.sources.data());
          check(!source.layer->is_entered || source.layer->node != nullptr, "it depends on itself");
          if (!source.layer->is_entered) pending.push_back(source.layer);
        }
      } catch (const Error& error) {
        throw error.within(layer.description());
      }
    }
  }

  void build(Layer& layer, Graph& graph, int depth) {
    std::vector<Value> inputs;
    for (const auto& [source, index] : layer.sources) inputs.push_back(source->node->output(index));
    // A Result has no port for its output, and an Assign may have none.
    const bool is_sink = layer.op == "Result" || layer.op == "Assign";
    Node& node = graph.add_node(layer.op, inputs, is_sink ? 1 : layer.output_ports.size());
    layer.node = &node;
    node.name = layer.name();
    node.version = opset_number(layer.element.attribute("version").value());
    read_attributes(layer.element.child("data"), node);
    node.attributes.set(kSourceElement, Attribute::object(SourceElement{document_, layer.element}));
    if (!is_sink) read_output_ports(layer.element.child("output"), node);

    if (layer.op == "Parameter") {
      read_parameter(node);
    } else if (layer.op == "Result") {
      read_result(layer.element, node);
    } else if (layer.op == "Const") {
      read_constant(layer.element.child("data"), node);
    } else if (layer.op == "ReadValue" || layer.op == "Assign") {
      variables_.add(node, port_shape(layer.element.child("input").child("port")));
    } else if (layer.op == "TensorIterator" || layer.op == "Loop") {
      read_mapped_body(layer, "", depth);
    } else if (layer.op == "If") {
      read_mapped_body(layer, "then_", depth);
      read_mapped_body(layer, "else_", depth);
    }
  }

  /// A port's dimensions may be stale, so only its type is kept.
  static void read_output_ports(pugi::xml_node ports, Node& node) {
    int index = 0;
    for (const pugi::xml_node port : ports.children("port")) {
      node.set_type(index, {find_element_type(port.attribute("precision").value()).value_or(DType::Unknown)});
      node.output_names(index++) = parse_names(port.attribute("names").value());
    }
  }

  /// In IR 10 a layer's name is a name of the tensor too. In IR 11 it serves a tensor that has no other.
  void add_layer_name(std::vector<std::string>& names, const std::string& name) const {
    if ((version_ == 10 || names.empty()) && std::ranges::count(names, name) == 0) names.push_back(name);
  }

  void read_parameter(Node& node) const {
    check(node.output_count() == 1, "expected one output, found {}", node.output_count());
    node.set_type(0, {node.attributes.get<DType>("element_type"),
                      BoundedShape::parse(node.attributes.get<std::string>("shape")).shape()});
    add_layer_name(node.output_names(0), node.name);
  }

  void read_result(pugi::xml_node element, Node& node) const {
    check(node.input_count() == 1, "expected one input, found {}", node.input_count());
    const auto [producer, index] = node.input(0);
    node.set_type(0, producer->type(index));
    std::vector<std::string>& names = node.output_names(0);
    names = parse_names(element.attribute("output_names").value());
    if (names.empty()) names = producer->output_names(index);
    add_layer_name(names,
                   producer->output_count() == 1 ? producer->name : format("{}.{}", producer->name, index));
  }

  void read_constant(pugi::xml_node data, Node& node) {
    check(node.output_count() == 1, "expected one output, found {}", node.output_count());
    const Shape shape = BoundedShape::parse(node.attributes.get<std::string>("shape")).shape();
    check(shape.is_static(), "a constant cannot have the shape {}", shape);
    const Tensor value = weights_.tensor(node.attributes.get<std::string>("element_type"), shape.dims(),
                                         int_attribute(data, "offset"), int_attribute(data, "size"));
    node.set_type(0, ValueType::of(value));
    node.attributes.set("value", value);
  }

  void read_mapped_body(const Layer& layer, const std::string& prefix, int depth) {
    const std::string body_name = prefix + "body";
    const std::string map_name = prefix + "port_map";
    const pugi::xml_node body_element = layer.element.child(body_name.c_str());
    check(!body_element.empty(), "it has no <{}>", body_name);
    const Body body = read_body(body_element, depth + 1);

    PortMap map;
    try {
      read_mapped_inputs(layer.element.child(map_name.c_str()), layer, body, map);
      read_mapped_outputs(layer.element.child(map_name.c_str()), layer, body, map);
      for (const pugi::xml_node edge : layer.element.child("back_edges").children("edge")) {
        map.inputs[body.parameters.at(int_attribute(edge, "to-layer"), "Parameter")].back_edge =
            body.results.at(int_attribute(edge, "from-layer"), "Result");
      }
    } catch (const Error& error) {
      throw error.within(format("<{}>", map_name));
    }
    layer.node->attributes.set(body_name, Subgraph(body.graph));
    layer.node->attributes.set(map_name, Attribute::object(std::move(map)));
  }

  std::shared_ptr<const pugi::xml_document> document_;
  int version_;
  Weights weights_;
  VariableBinder variables_;
};

}  // namespace

Network read_network(const std::filesystem::path& path) {
  const SharedBytes text = read_file(path);
  const auto document = std::make_shared<pugi::xml_document>();
  const pugi::xml_parse_result parsed = document->load_buffer(text.bytes.data(), text.bytes.size());
  check(static_cast<bool>(parsed), "bad XML at byte {}: {}", parsed.offset, parsed.description());

  const pugi::xml_node net = document->child("net");
  check(!net.empty(), "expected OpenVINO IR, whose root is <net>, found <{}>",
        document->document_element().name());
  const int64_t version = int_attribute(net, "version");
  if (version != 10 && version != 11) {
    fail(ErrorCode::Unimplemented, "IR version {} is not supported: Weir reads versions 10 and 11", version);
  }
  Reader reader(document, static_cast<int>(version), std::filesystem::path(path).replace_extension(".bin"));
  return {static_cast<int>(version), reader.read_net(net), crc32c(text.bytes),
          Attribute::object(SourceElement{document, net})};
}

}  // namespace weir::openvino
