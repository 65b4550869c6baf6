#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <unordered_map>

#include "api/graphs/static_types.h"
#include "tf_api/library.h"

namespace weir::tf_api {
class ClientGraph;
}

struct TF_Operation {
  weir::tf_api::ClientGraph* graph;
  weir::Node* node;
  /// The op, or the function that the node calls in its place.
  std::string op;
  /// Inferred when first needed.
  std::optional<weir::StaticTypes> types;
  std::vector<TF_Operation*> control_outputs;
  /// By output, as a client has set it.
  std::map<int, std::string> handle_data;
};

/// Sessions share the graph, so it may be deleted before them.
struct TF_Graph {
  std::shared_ptr<weir::tf_api::ClientGraph> state;
};

namespace weir::tf_api {

using GraphLock = std::scoped_lock<std::recursive_mutex>;

/// The graph behind `TF_Graph`. Nodes are never removed. Callers hold `mutex`.
class ClientGraph {
 public:
  std::recursive_mutex mutex;
  Library library;
  /// Counts the changes to nodes that were there before.
  std::atomic<uint64_t> edits = 0;

  const std::shared_ptr<Graph>& graph() const { return graph_; }
  TF_Operation* operation(const Node* node) { return &operations_[node->id()]; }
  TF_Output output(Value value) { return {operation(value.node), value.index}; }
  /// Null if there is none.
  TF_Operation* find(const std::string& name);
  /// Whether a node has this name, or has it as a scope.
  bool uses_name(const std::string& name) const;
  std::string unique_name(const std::string& name) const;

  // These throw for what is not part of this graph.
  Node& node(const TF_Operation* operation) const;
  Value value(TF_Output output) const;
  std::vector<Value> values(const TF_Output* outputs, int count) const;

  /// Throws, and adds nothing, if the node is invalid.
  TF_Operation* add(const std::string& op, const std::string& name, const Settings& settings,
                    const std::vector<Value>& inputs);
  void add_control_input(Node& node, Node& before);

  struct Adoption {
    std::function<std::string(const Node&)> name_of;
    /// What stands here for values and control inputs of the other graph.
    std::map<Value, Value> values;
    std::map<const Node*, Node*> control_inputs;
  };
  /// Copies nodes of another graph. Returns the copies by the originals' ids.
  std::vector<Node*> adopt(const std::vector<Node*>& nodes, const Adoption& adoption);

  StaticType& type(Value value);
  /// As the node's signature declares it, without inference where that tells.
  DType dtype(Value value);

 private:
  TF_Operation& append(const Node& original, const std::string& name);
  StaticTypes infer(const Node& node, const std::vector<Value>& inputs);
  void infer_leniently(const Node& node);
  Slot slot_of(const std::shared_ptr<Variable>& variable);

  std::shared_ptr<Graph> graph_ = std::make_shared<Graph>();
  std::deque<TF_Operation> operations_;
  std::map<std::string, TF_Operation*> by_name_;
  std::unordered_map<std::string, std::shared_ptr<Variable>> variables_;
  /// They stand for variables in static types, and hold no values.
  std::map<const Variable*, Slot> slots_;
};

/// Runs an API function's body under the graph's lock.
template <class Body>
auto locked(ClientGraph& graph, TF_Status* status, const Body& body) noexcept {
  return guarded(status, [&] {
    const GraphLock lock(graph.mutex);
    return body(graph);
  });
}

/// A copy of the nodes that a region needs, which later edits do not reach.
Region snapshot(const Region& region);

/// Adds all of a GraphDef's nodes and functions, under their own names.
void import_graph(ClientGraph& graph, const SharedBytes& graph_def);

}  // namespace weir::tf_api
