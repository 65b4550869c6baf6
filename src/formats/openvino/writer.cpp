#include "formats/openvino/writer.h"

#include <algorithm>
#include <sstream>

#include "base/check.h"
#include "formats/openvino/port_map.h"
#include "formats/openvino/source_element.h"
#include "formats/openvino/spelling.h"
#include "formats/openvino/weights_writer.h"

namespace weir::openvino {
namespace {

using Names = std::vector<std::string>;
using LayerIds = std::map<const Node*, int>;

pugi::xml_node element_in(const Attribute* source) {
  const SourceElement* found = source != nullptr ? source->object_if<SourceElement>() : nullptr;
  return found != nullptr ? found->element : pugi::xml_node();
}

pugi::xml_node source_of(const Node& node) { return element_in(node.attributes.find(kSourceElement)); }

pugi::xml_node source_port(const Node& node, const char* side, int index) {
  pugi::xml_node port = source_of(node).child(side).child("port");
  for (; index > 0; --index) port = port.next_sibling("port");
  return port;
}

template <class T>
pugi::xml_attribute set(pugi::xml_node element, const char* name, const T& value) {
  const std::string text = to_text(value);
  check(text.find('\0') == std::string::npos, "XML cannot hold the zero byte in attribute '{}'", name);
  pugi::xml_attribute attribute = element.attribute(name);
  if (!attribute) attribute = element.append_attribute(name);
  attribute.set_value(text.c_str());
  return attribute;
}

/// Copies the attributes and children of `source` that are not `known`, or set already.
void copy_the_rest(pugi::xml_node source, pugi::xml_node element,
                   std::initializer_list<std::string_view> known) {
  for (const pugi::xml_attribute attribute : source.attributes()) {
    if (!element.attribute(attribute.name()) && std::ranges::count(known, attribute.name()) == 0)
      element.append_copy(attribute);
  }
  for (const pugi::xml_node child : source.children()) {
    if (std::ranges::count(known, child.name()) == 0) element.append_copy(child);
  }
}

void write_port_type(pugi::xml_node port, Value value) {
  const pugi::xml_node source = source_port(*value.node, "output", value.index);
  const ValueType& type = value.type();
  const std::string_view stated = source.attribute("precision").value();
  const bool is_packed = stated == "U4" || stated == "I4";
  set(port, "precision",
      is_packed || (type.dtype == DType::Unknown && !stated.empty()) ? std::string(stated)
                                                                     : precision_name(type.dtype));
  for (const int64_t size : type.shape.dims()) port.append_child("dim").text().set(to_text(size).c_str());
  if (type.shape.has_rank()) return;
  for (const pugi::xml_node dim : source.children("dim")) port.append_copy(dim);
}

void write_slicing(pugi::xml_node entry, const std::optional<PortMap::Slicing>& slicing) {
  if (!slicing) return;
  set(entry, "axis", slicing->axis);
  set(entry, "start", slicing->start);
  set(entry, "end", slicing->end);
  set(entry, "stride", slicing->stride);
  set(entry, "part_size", slicing->part_size);
}

/// Parameters and Results lie in the graph's order, which readers go by.
std::vector<Node*> layers_of(const Graph& graph) {
  std::vector<Node*> layers;
  for (const Value input : graph.inputs()) layers.push_back(input.node);
  for (Node* node : needed_nodes(graph)) {
    if (node->op != "Parameter" && node->op != "Result") layers.push_back(node);
  }
  for (const Value output : graph.outputs()) layers.push_back(output.node);
  return layers;
}

class Writer {
 public:
  void write(const Graph& graph, pugi::xml_node source, const std::filesystem::path& path) {
    pugi::xml_document document;
    const pugi::xml_node net = document.append_child("net");
    set(net, "name", graph.name);
    set(net, "version", source.attribute("version").as_int(11));
    write_body(net, graph);
    copy_the_rest(source, net, {"layers", "edges"});
    weights_.replace_files(path, [&](int64_t shift) {
      for (auto& [attribute, offset] : offsets_) attribute.set_value(to_text(offset + shift).c_str());
      std::ostringstream text;
      document.save(text);
      return std::move(text).str();
    });
  }

 private:
  LayerIds write_body(pugi::xml_node container, const Graph& graph) {
    pugi::xml_node layers = container.append_child("layers");
    pugi::xml_node edges = container.append_child("edges");
    LayerIds ids;
    for (const Node* node : layers_of(graph)) {
      try {
        const int id = static_cast<int>(ids.size());
        ids[node] = id;
        write_layer(layers.append_child("layer"), *node, id);
        for (int index = 0; index < node->input_count(); ++index) {
          const Value input = node->input(index);
          check(ids.contains(input.node), "it needs {}, which is not an input", *input.node);
          const pugi::xml_node edge = edges.append_child("edge");
          set(edge, "from-layer", ids[input.node]);
          set(edge, "from-port", input.node->input_count() + input.index);
          set(edge, "to-layer", id);
          set(edge, "to-port", index);
        }
      } catch (const Error& error) {
        throw error.within(to_string(*node));
      }
    }
    return ids;
  }

  void write_layer(pugi::xml_node layer, const Node& node, int id) {
    set(layer, "id", id);
    set(layer, "name", node.name);
    set(layer, "type", node.op);
    if (node.version > 0) set(layer, "version", format("opset{}", node.version));
    if (node.op == "Result" && has_names_of_its_own(node))
      set(layer, "output_names", spell_names(node.output_names(0)));
    write_data(layer, node);
    write_ports(layer, node);
    for (const char* prefix : {"", "then_", "else_"}) write_mapped_body(layer, node, prefix);
    copy_the_rest(source_of(node), layer,
                  {"output_names", "data", "input", "output", "body", "port_map", "back_edges", "then_body",
                   "then_port_map", "else_body", "else_port_map"});
  }

  /// Otherwise the reader made them up, from the layer before.
  static bool has_names_of_its_own(const Node& result) {
    const Names& names = result.output_names(0);
    if (names.empty()) return false;
    const pugi::xml_node source = source_of(result);
    const auto [producer, index] = result.input(0);
    const Names& given = producer->output_names(index);
    return source.empty() || !source.attribute("output_names").empty() ||
           names[0] != (given.empty() ? producer->name : given[0]);
  }

  void write_data(pugi::xml_node layer, const Node& node) {
    const pugi::xml_node data = layer.append_child("data");
    for (const auto& [name, value] : node.attributes) {
      using enum Attribute::Kind;
      const bool is_text =
          value.kind() != Object && value.kind() != Graph && value.kind() != Tensor && value.kind() != None;
      if (is_text) set(data, name.c_str(), spell_attribute(value));
    }
    if (node.variable) set(data, "variable_id", node.variable->id);
    if (node.op == "Const") write_constant(data, node);
    if (data.first_attribute().empty()) layer.remove_child(data);
  }

  void write_constant(pugi::xml_node data, const Node& node) {
    const auto value = node.attributes.get<Tensor>("value");
    const auto stated = node.attributes.get_or<std::string>("element_type", "");
    const bool is_packed =
        (stated == "u4" && value.dtype() == DType::UInt8) || (stated == "i4" && value.dtype() == DType::Int8);
    const Tensor stored = is_packed ? pack_nibbles(value) : value;
    set(data, "element_type", is_packed ? stated : element_type_name(value.dtype()));
    set(data, "shape", spell_attribute(value.shape()));
    offsets_.emplace_back(set(data, "offset", 0), weights_.add(stored));
    set(data, "size", stored.byte_size());
  }

  static void write_ports(pugi::xml_node layer, const Node& node) {
    pugi::xml_node inputs = node.input_count() > 0 ? layer.append_child("input") : pugi::xml_node();
    for (int index = 0; index < node.input_count(); ++index) {
      check(static_cast<bool>(node.input(index)), "IR cannot leave out input {}", index);
      const pugi::xml_node port = inputs.append_child("port");
      set(port, "id", index);
      write_port_type(port, node.input(index));
      copy_the_rest(source_port(node, "input", index), port, {"dim"});
    }
    if (node.op == "Result") return;
    pugi::xml_node outputs = layer.append_child("output");
    for (int index = 0; index < node.output_count(); ++index) {
      const pugi::xml_node port = outputs.append_child("port");
      set(port, "id", node.input_count() + index);
      write_port_type(port, node.output(index));
      if (!node.output_names(index).empty()) set(port, "names", spell_names(node.output_names(index)));
      copy_the_rest(source_port(node, "output", index), port, {"dim", "names"});
    }
  }

  void write_mapped_body(pugi::xml_node layer, const Node& node, const std::string& prefix) {
    if (!node.attributes.has(prefix + "port_map")) return;
    const auto& map = node.attributes.object<PortMap>(prefix + "port_map");
    const auto body = node.attributes.get<Subgraph>(prefix + "body");
    pugi::xml_node entries = layer.append_child((prefix + "port_map").c_str());
    pugi::xml_node back_edges = prefix.empty() ? layer.append_child("back_edges") : pugi::xml_node();
    const LayerIds ids = write_body(layer.append_child((prefix + "body").c_str()), *body);
    const auto result_id = [&](int index) { return ids.at(body->outputs().at(index).node); };
    const auto add_entry = [&](const char* side, int outer, int inner) {
      const pugi::xml_node entry = entries.append_child(side);
      set(entry, "external_port_id", outer);
      set(entry, "internal_layer_id", inner);
      return entry;
    };
    for (size_t i = 0; i < map.inputs.size(); ++i) {
      const PortMap::Input& input = map.inputs[i];
      const Node* parameter = body->inputs().at(i).node;
      if (input.outer) {
        write_slicing(add_entry("input", *input.outer, ids.at(parameter)), input.slicing);
      } else if (node.op == "Loop") {
        set(add_entry("input", -1, ids.at(parameter)), "purpose", "current_iteration");
      }
      if (!input.back_edge) continue;
      const pugi::xml_node edge = back_edges.append_child("edge");
      set(edge, "from-layer", result_id(*input.back_edge));
      set(edge, "to-layer", ids.at(parameter));
    }
    // A loop's outputs go by their ports, and a branch's by position.
    int outer = prefix.empty() ? node.input_count() : 0;
    for (const PortMap::Output& output : map.outputs)
      write_slicing(add_entry("output", outer++, result_id(output.inner)), output.slicing);
    if (map.condition)
      set(add_entry("output", -1, result_id(*map.condition)), "purpose", "execution_condition");
  }

  WeightsWriter weights_;
  std::vector<std::pair<pugi::xml_attribute, int64_t>> offsets_;
};

void name_first(Value value, const std::string& name) {
  Names& names = value.node->output_names(value.index);
  std::erase(names, name);
  names.insert(names.begin(), name);
}

/// A copy with a Result for each output, and with `values` as the variables' initial values.
void copy_with_interface(const Subgraph& graph, const Signature& signature,
                         const std::map<std::string, Tensor, std::less<>>& values, Graph& copy) {
  std::map<std::string, Value> holders;
  for (const Endpoint& output : signature.outputs)
    holders[output.port.name] =
        output.value.node->op == "Result" ? output.value.node->input(0) : output.value;
  std::vector<Node*> copies(graph->id_limit());
  const auto copied = [&](Value value) {
    return value ? copies[value.node->id()]->output(value.index) : value;
  };
  for (const Node* node : Region{graph, {}, {}, graph->nodes()}.nodes()) {
    std::vector<Value> inputs(node->inputs().size());
    std::ranges::transform(node->inputs(), inputs.begin(), copied);
    const auto value =
        node->op == "ReadValue" && node->variable ? values.find(node->variable->id) : values.end();
    if (value != values.end()) inputs = {add_const(copy, value->second, node->name + "/initial")};
    Node& made = *(copies[node->id()] = &copy.add_clone(*node, inputs));
    // After an edit, an output's name may still be on the value that it used to be.
    for (int index = 0; index < made.output_count() && made.op != "Result" && made.op != "Parameter";
         ++index) {
      std::erase_if(made.output_names(index), [&](const std::string& name) {
        return holders.contains(name) && holders[name] != node->output(index);
      });
    }
  }
  for (const Endpoint& input : signature.inputs) {
    name_first(copied(input.value), input.port.name);
    copy.mark_input(copied(input.value));
  }
  for (const Endpoint& output : signature.outputs) {
    Value result = copied(output.value);
    if (result.node->op == "Result") {
      copy.mark_output(result);
    } else {
      result.node->output_names(result.index).push_back(output.port.name);
      result = add_result(copy, result, output.port.name + "/result");
    }
    name_first(result, output.port.name);
  }
  for (const Node* effect : graph->effects()) copy.mark_effect(*copies[effect->id()]);
  copy.name = graph->name;
}

}  // namespace

Value add_const(Graph& graph, const Tensor& value, const std::string& name) {
  Node& node = graph.add_node("Const", {}, 1, {{"value", value}});
  node.name = name;
  node.version = 1;
  node.set_type(0, ValueType::of(value));
  return node.output();
}

Value add_result(Graph& graph, Value value, const std::string& name) {
  Node& node = graph.add_node("Result", std::span(&value, 1), 1);
  node.name = name;
  node.version = 1;
  graph.mark_output(node.output());
  return node.output();
}

void write_network(const Subgraph& graph, const Signature& signature,
                   const std::map<std::string, Tensor, std::less<>>& values, const Attribute& source,
                   const std::filesystem::path& path) {
  Graph copy;
  copy_with_interface(graph, signature, values, copy);
  Writer().write(copy, element_in(&source), path);
}

}  // namespace weir::openvino
