#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "graph/attribute.h"
#include "graph/value_type.h"
#include "graph/variable.h"

namespace weir {

class Node;
struct Primitive;

/// One input of one node.
struct Use {
  Node* node = nullptr;
  int index = 0;

  friend bool operator==(const Use&, const Use&) = default;
};

/// One output of one node. Null stands for an optional input that is left out.
struct Value {
  Node* node = nullptr;
  int index = 0;

  explicit operator bool() const { return node != nullptr; }
  const ValueType& type() const;
  const std::vector<Use>& uses() const;
  friend auto operator<=>(const Value&, const Value&) = default;
};

/// One application of an op: a format's op in a graph read from a file, a primitive in a core graph.
class Node {
 public:
  /// In a core graph, the name of the file's node that this one comes from.
  std::string name;
  std::string op;
  /// The opset in which `op` is to be understood, where the format has them.
  int version = 0;
  std::string device;
  Attributes attributes;
  /// The variable that the node declares, reads or writes by name.
  std::shared_ptr<Variable> variable;
  /// Set in core graphs.
  const Primitive* primitive = nullptr;
  /// The file's own encoding of fields that Weir does not know.
  std::string unknown_fields;

  /// Unique in its graph and below `Graph::id_limit()`, for tables indexed by node.
  int id() const { return id_; }

  const std::vector<Value>& inputs() const { return inputs_; }
  int input_count() const { return static_cast<int>(inputs_.size()); }
  /// Null past the last input.
  Value input(int index) const { return index < input_count() ? inputs_[index] : Value{}; }
  /// Nodes that run before this one, though it takes no value from them.
  const std::vector<Node*>& control_inputs() const { return control_inputs_; }

  int output_count() const { return static_cast<int>(outputs_.size()); }
  /// Throws if the node has no such output.
  Value output(int index = 0) const;
  const ValueType& type(int index = 0) const { return outputs_[index].type; }
  void set_type(int index, ValueType type) { outputs_[index].type = std::move(type); }
  /// What the file calls an output, with any aliases.
  std::vector<std::string>& output_names(int index) { return outputs_[index].names; }
  const std::vector<std::string>& output_names(int index) const { return outputs_[index].names; }
  /// Whether another node, or the graph's result, depends on this one.
  bool is_used() const;

 private:
  friend class Graph;
  friend struct Value;

  struct Output {
    ValueType type;
    std::vector<std::string> names;
    std::vector<Use> uses;
  };

  int id_ = 0;
  int control_uses_ = 0;
  std::vector<Value> inputs_;
  std::vector<Node*> control_inputs_;
  std::vector<Output> outputs_;
};

inline const ValueType& Value::type() const { return node->outputs_[index].type; }
inline const std::vector<Use>& Value::uses() const { return node->outputs_[index].uses; }

/// "node 'name' (Op)"
std::string to_string(const Node& node);

/// Nodes and the edges between them. Values know their users, so edits are local.
class Graph {
 public:
  Graph();
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;
  ~Graph();

  std::string name;

  Node& add_node(std::string op, std::span<const Value> inputs, int output_count, Attributes attributes = {});
  /// A node like `original`, which may belong to another graph, on other inputs and with no control inputs.
  Node& add_clone(const Node& original, std::span<const Value> inputs);
  /// Removes a node that nothing uses.
  void remove(Node& node);

  // Edges are the graph's to keep consistent, though they are stored in nodes.
  static void add_input(Node& node, Value value);
  static void set_input(Node& node, int index, Value value);
  static void add_control_input(Node& node, Node& before);
  static void set_output_count(Node& node, int count);
  static void replace_uses(Value old_value, Value new_value);

  /// In order of creation.
  std::vector<Node*> nodes() const;
  int id_limit() const { return static_cast<int>(nodes_.size()); }
  /// Null if the node was removed.
  Node* node(int id) const { return nodes_[id].get(); }

  /// The values that a caller supplies.
  const std::vector<Value>& inputs() const { return inputs_; }
  void mark_input(Value value) { inputs_.push_back(value); }
  const std::vector<Value>& outputs() const { return result_.inputs(); }
  void mark_output(Value value) { add_input(result_, value); }
  /// Nodes that run, in this order, even if no output needs them.
  const std::vector<Node*>& effects() const { return result_.control_inputs(); }
  void mark_effect(Node& node) { add_control_input(result_, node); }
  /// Whether `use` is as one of the graph's outputs.
  bool is_output(const Use& use) const { return use.node == &result_; }

 private:
  std::vector<std::unique_ptr<Node>> nodes_;
  std::vector<Value> inputs_;
  /// Holds the outputs as its inputs, so that they count as uses and follow replacements.
  Node result_;
};

/// The part of a graph that computes `outputs` and runs `targets` when `inputs` are supplied.
struct Region {
  Subgraph graph;
  std::vector<Value> inputs;
  std::vector<Value> outputs;
  std::vector<Node*> targets;

  /// From the graph's own inputs to its outputs and effects.
  static Region whole(const Subgraph& graph);
  /// The nodes that must run, each after those it depends on, less those whose outputs are supplied.
  /// An edge that closes a cycle is ignored. The walk does not recurse.
  std::vector<Node*> nodes() const;
};

/// `Region::nodes` of a whole graph.
std::vector<Node*> needed_nodes(const Graph& graph);

}  // namespace weir
