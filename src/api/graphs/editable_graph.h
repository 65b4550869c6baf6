#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "api/graphs/runner.h"
#include "api/graphs/static_types.h"

namespace weir {

/// Part of an editable graph, copied into a graph of its own.
struct NodeCopies {
  std::shared_ptr<Graph> graph;
  /// By the original's id. Null for a node that was left out.
  std::vector<Node*> copies;

  Node* operator()(const Node* node) const { return copies[node->id()]; }
  Value operator()(Value value) const {
    return value && (*this)(value.node) != nullptr ? Value{(*this)(value.node), value.index} : Value{};
  }
  std::vector<Value> operator()(const std::vector<Value>& values) const;
};

/// How a graph takes new nodes. See `recording.h`.
struct RecordingState {
  /// Ends in a slash unless it is empty.
  std::string name_prefix;
  std::string device;
  std::vector<int> control_inputs;
  /// In an init scope, nodes are neither ordered nor effects.
  bool keeps_order = true;
  bool is_traced_function = false;

  /// The graph around the body of a loop or branch.
  std::shared_ptr<EditableGraph> parent;
  bool is_finished_body = false;
  /// Values of the parent, each with the input that stands for it.
  std::vector<std::pair<Value, Value>> captures;

  struct Accesses {
    int last_write = -1;
    std::vector<int> reads_since;
  };
  /// By variable. Null stands for all other effects.
  std::map<const Variable*, Accesses> accesses;
};

/// The graph behind `graphs::Graph`: nodes of any dialect, with static types that follow each edit. Nothing
/// runs it directly: models and runners get copies, so an edit never reaches them.
class EditableGraph {
 public:
  /// Copies the file's graph. Types are inferred when something first needs them.
  explicit EditableGraph(const MixedFile& file);
  /// An empty body that shares the dialect and variables of `parent`.
  explicit EditableGraph(const std::shared_ptr<EditableGraph>& parent);

  const Graph& graph() const { return graph_; }
  MixedFile& dialect() const { return *dialect_; }
  /// Throws if the node was removed.
  Node& node(int id) const;
  /// Null if there is none.
  Node* find_node(std::string_view name) const;
  /// Also by the name of an input or output. Throws if there is none.
  Value value_named(std::string_view name) const;
  const StaticType& type(Value value);
  const std::vector<int>& control_inputs(const Node& node) const {
    return records_[node.id()].control_inputs;
  }
  bool is_effect(const Node& node) const { return records_[node.id()].is_effect; }
  std::vector<Node*> effects() const;

  /// `name` itself, or with a number after it.
  std::string unique_name(const std::string& name);
  /// Lets a node take a name that `unique_name` has given.
  void release_name(const std::string& name) { name_counts_.erase(name); }

  struct NewNode {
    std::string_view op;
    std::vector<Value> inputs;
    Attributes attributes;
    /// Made unique.
    std::string name;
    int version = 0;
    std::optional<int> output_count;
    /// Without one, an op that needs a variable gets its own, or the one that its attributes name.
    Slot variable;
  };
  /// Fills in implied attributes and infers the types. Throws, and adds nothing, if the node is invalid.
  Node& add(NewNode request);
  /// An input of a body, of which all that is known of the outer value holds.
  Value add_input(const std::string& name, const StaticType& type);
  /// Copies all nodes of `source`, calling `adjust` on each before it is connected or named.
  NodeCopies adopt(const Graph& source, FunctionRef<void(Node&)> adjust);

  // Each edit either succeeds, or throws and changes nothing.
  void set_inputs(const std::vector<Use>& uses, Value value);
  /// Redirects `uses` of `old_value`, and the signatures' outputs.
  void redirect(Value old_value, const std::vector<Use>& uses, Value new_value);
  void set_attributes(Node& node, const Attributes& attributes);
  void set_variable(Node& node, const Slot& slot);
  /// Binds a node that has no variable yet as its attribute "variable_id" would have.
  void bind_by_id(Node& node, const std::string& id);
  void rename(Node& node, const std::string& name);
  void add_control_edge(Node& before, Node& after);
  void remove_control_edge(Node& before, Node& after);
  void set_effect(Node& node, bool is_effect);
  void remove(Node& node);
  /// Removes `node`, and gives `successor` its uses, name and control edges.
  void replace(Node& node, Node& successor);

  /// The slot of a variable that a node names. A body's are its outermost graph's.
  Slot slot_of(const std::shared_ptr<Variable>& variable);
  void add_slot(const Slot& slot);
  /// Gives variables the values that the file restores, if that has not happened yet.
  void run_initializers();
  /// In order of first appearance, once the file's initializers have run.
  const std::vector<Slot>& slots();
  /// Null if there is none.
  Slot find_slot(std::string_view id) const;
  void forget_slot(const Slot& slot);
  /// The node that gives the variable's handle, which is added if there is none.
  Node& handle_node(const Slot& slot);

  /// The nodes that `outputs` and `targets` need when `inputs` are fed, with those of `inputs`.
  std::vector<Node*> needed(const std::vector<Value>& inputs, const std::vector<Value>& outputs,
                            const std::vector<Node*>& targets) const;
  /// Edges from nodes that are left out are dropped.
  NodeCopies copy_nodes(const std::vector<Node*>& nodes) const;
  /// The graph as it is now, for loading, saving or copying.
  std::shared_ptr<MixedFile> snapshot();
  std::unique_ptr<Runner> make_runner(const std::vector<Value>& inputs, const std::vector<Value>& outputs,
                                      const std::vector<Node*>& targets) const;
  /// Keeps what it compiles until the next edit.
  Tensors run(const std::vector<std::pair<Value, Tensor>>& feeds, const std::vector<Value>& outputs,
              const std::vector<Node*>& targets);
  void infer_all_types();
  /// With the type that its value has now, if an edit has changed that.
  Endpoint retyped(Endpoint endpoint) const;

  /// The one that `input`, `output` and `run` are about.
  Signature& signature() { return signatures[current_signature]; }

  std::vector<Signature> signatures;
  size_t current_signature = 0;
  /// Whether the signature is the graph's own list of inputs and outputs, as it is not in TensorFlow's files.
  bool has_own_interface = true;
  /// Node ids, of which some may have been removed.
  std::map<std::string, std::vector<int>> collections;
  bool is_low_latency = false;
  RecordingState recording;

 private:
  struct Record {
    StaticTypes types;
    /// Control edges are kept here rather than in the nodes, from which they cannot be taken out.
    std::vector<int> control_inputs;
    std::vector<int> control_users;
    /// No less than that of any node that this one depends on, which bounds the search for a cycle.
    int level = 0;
    bool is_effect = false;
    /// Whether the node was invalid as it was read, so that no edit is to blame for it.
    bool is_excused = false;
    /// Set for a body's inputs, whose types come from outside.
    bool has_given_type = false;
  };
  struct Variables {
    std::vector<Slot> in_order;
    std::map<const Variable*, Slot> by_declaration;
    std::unordered_map<std::string, Slot> by_id;
  };

  std::vector<int> successors(const Node& node) const;
  void assign_levels(int first_id);
  /// Throws if an edge from `before` to `after` would close a cycle.
  void order(const Node& before, const Node& after);
  StaticTypes infer(const Node& node);
  /// Infers the types of these nodes, and of all whose inputs change as a result. Throws, and leaves them as
  /// they were, if a node becomes invalid and `excuses_errors` is not set.
  void retype(const std::vector<int>& ids, bool excuses_errors = false);
  void bind_own_variable(Node& node, const Op& op);

  Graph graph_;
  std::vector<Record> records_;
  /// All nodes below this id have types.
  int typed_limit_ = 0;
  std::shared_ptr<MixedFile> dialect_;
  std::shared_ptr<Source> source_;
  std::unordered_map<std::string, int> ids_by_name_;
  std::unordered_map<std::string, int> name_counts_;
  std::shared_ptr<Variables> variables_;
  std::map<const Variable*, int> handle_nodes_;
  std::vector<Initializer> pending_initializers_;
  /// By the ids of what is fed, fetched and run.
  std::map<std::vector<int>, std::shared_ptr<Runner>> runners_;
};

}  // namespace weir
