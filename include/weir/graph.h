#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "weir/convert.h"
#include "weir/error.h"
#include "weir/model.h"
#include "weir/value.h"

namespace weir::graphs {

/// How replicas would combine their updates. It is recorded.
enum class Aggregation : uint8_t { None, Sum, Mean, OnlyFirstReplica };

struct VariableOptions {
  std::string name = "Variable";
  /// The default is whether it holds floats.
  std::optional<bool> trainable;
  Aggregation aggregation = Aggregation::None;
  std::string caching_device;
  /// What every value must fit. The default is the initial value's shape.
  std::optional<Shape> shape;
  /// Of the items, if it holds a list.
  std::optional<Type> element_type;
};

/// A value that lasts. Copies name one variable. It belongs to the graph that is recording, if any.
class WEIR_API Variable {
 public:
  /// A symbolic initial value is computed at once, so it cannot depend on an input.
  explicit Variable(const Value& initial, const VariableOptions& options = {});
  /// With no value until one is assigned.
  Variable(DType dtype, const Shape& shape, const VariableOptions& options = {});

  /// In a graph, its scoped name. Otherwise "name-<uid>".
  const std::string& id() const;
  const std::string& name() const;
  DType dtype() const;
  const Shape& shape() const;
  bool trainable() const;
  Aggregation aggregation() const;
  const std::string& device() const;
  const std::string& caching_device() const;

  /// A copy of what it holds now, or null. A model that is loaded later starts from this.
  Tensor value() const;
  void set_value(const Tensor& value) const;

  // These are ops. In a graph they keep the order in which they were made, and writes run at each step.
  Value handle() const;
  Value read() const;
  operator Value() const { return read(); }  // NOLINT(google-explicit-constructor)
  Value is_initialized() const;
  /// Each gives the new value.
  Value assign(const Value& value) const;
  Value assign_add(const Value& value) const;
  Value assign_sub(const Value& value) const;

  bool operator==(const Variable& other) const { return slot_ == other.slot_; }

 private:
  friend struct Access;
  Variable() = default;

  std::shared_ptr<VariableSlot> slot_;
  std::shared_ptr<EditableGraph> graph_;
};

/// One application of an op. It keeps its graph alive. Once the node is removed, using it is an error.
class WEIR_API Node {
 public:
  Graph graph() const;
  /// Unique in its graph, and never used again.
  int id() const { return id_; }
  std::string name() const;
  void rename(const std::string& name) const;
  /// With its format's prefix, unless the graph was read from that format.
  std::string op() const;
  /// The opset, where the format has them.
  int version() const;
  std::string device() const;
  void set_device(const std::string& device) const;

  Values inputs() const;
  Values outputs() const;
  Value output(int index = 0) const;
  std::vector<Node> control_inputs() const;

  /// All attributes, with defaults filled in.
  Attributes attrs() const;
  /// Empty if it has no value set. A name that the op lacks is an error that lists those that it has.
  Attribute attr(std::string_view name) const;
  template <class T>
  T attr(std::string_view name) const {
    const Attribute value = attr(name);
    try {
      return value.as<T>();
    } catch (const Error& error) {
      throw error.within("attribute '" + std::string(name) + "' of node '" + this->name() + "'");
    }
  }
  void set_attr(const std::string& name, const Attribute& value) const { set_attrs({{name, value}}); }
  /// One edit, so that attributes which must agree can change together.
  void set_attrs(const Attributes& attributes) const;

  /// The variable that the node declares, reads or writes by name. Throws if none is bound.
  Variable variable() const;
  std::string variable_id() const { return variable().id(); }
  void set_variable(const Variable& variable) const;
  /// Binds the graph's variable of that id, or else a new one like the present one.
  void set_variable_id(const std::string& id) const;

  friend bool operator==(const Node&, const Node&) = default;

 private:
  friend struct Access;
  Node() = default;

  std::shared_ptr<EditableGraph> graph_;
  int id_ = 0;
};

/// Holds until it is destroyed, which must happen on the same thread and in reverse order of creation.
class [[nodiscard]] Scope {
 public:
  explicit Scope(std::function<void()> leave = {}) : leave_(std::move(leave)) {}
  Scope(Scope&& other) noexcept : leave_(std::exchange(other.leave_, {})) {}
  ~Scope() {
    if (leave_) leave_();
  }

 private:
  std::function<void()> leave_;
};

inline constexpr int kDefaultBoxes = 40;

using NamedValues = std::vector<std::pair<std::string, Value>>;

/// Nodes and edges, built or read from a file. Copies of a `Graph` name one graph; `copy` makes another. One
/// thread at a time may use it. Each edit infers types again downstream, and a refused one changes nothing.
class WEIR_API Graph {
 public:
  Graph();
  /// An empty graph in which the ops of a format ("onnx", "tf" or "openvino") need no prefix.
  explicit Graph(std::string_view format);

  // Building.

  /// Sends all ops and variables that this thread makes to this graph, even those with no symbolic input.
  Scope record() const;
  Scope name_scope(const std::string& name) const;
  Scope device(const std::string& device) const;
  /// New nodes run after these.
  Scope control_dependencies(const std::vector<Node>& nodes) const;

  Value input(const std::string& name, DType dtype, const Shape& shape = {}) const;
  /// Adds an output, or replaces the one of that name.
  void output(const std::string& name, const Value& value) const;
  void remove_output(const std::string& name) const;
  Value constant(const Value& value, const std::string& name = {}) const;
  Variable variable(const Value& initial, const VariableOptions& options = {}) const;
  Variable variable(DType dtype, const Shape& shape, const VariableOptions& options = {}) const;
  /// As `apply_all`, but the node is ordered by its edges alone, and runs only if something needs it.
  Node add_node(std::string_view op, const Values& inputs, const Attributes& attributes = {},
                const NodeOptions& options = {}) const;
  /// Whether the node runs at each step, though no output needs it.
  void set_effect(const Node& node, bool is_effect = true) const;
  void add_to_collection(const std::string& name, const Node& node) const;

  // Inspecting.

  /// In order of creation.
  std::vector<Node> nodes() const;
  Node node(std::string_view name) const;
  /// An input or output, a file's tensor, "node:index" or "node".
  Value value(std::string_view name) const;
  NamedValues inputs() const;
  NamedValues outputs() const;
  std::vector<Node> effects() const;
  std::vector<Variable> variables() const;
  /// Variables' nodes join "variables" and, if they are trainable, "trainable_variables".
  std::vector<Node> collection(const std::string& name) const;
  /// A picture of what `load` would run, in Graphviz's language. Scopes fold until about `max_boxes` are
  /// left.
  std::string to_dot(const LoadOptions& options = {}, int max_boxes = kDefaultBoxes) const;

  // Editing.

  /// Only an edge out of a NextIteration may close a cycle.
  void update_edge(const Node& node, int input, const Value& value) const;
  void add_control_edge(const Node& before, const Node& after) const;
  void remove_control_edge(const Node& before, const Node& after) const;
  /// The graph's outputs follow. A use by the new value's own node stays.
  void replace_all_uses(const Value& old_value, const Value& new_value) const;
  /// Gives all present users of `value` the result of `make(value)` instead, and returns that.
  Value insert(const Value& value, const std::function<Value(const Value&)>& make) const;
  /// Removes a node whose outputs nothing uses. What waited for it waits for what it waited for.
  void remove(const Node& node) const;
  /// The same op, attributes and variable on other inputs.
  Node clone(const Node& node, const Values& inputs) const;
  /// Turns variables into constants. The default is all that have a value and that no step writes.
  void freeze(const std::optional<std::vector<Variable>>& variables = {}) const;
  /// Turns a constant into a variable of the same name.
  Variable unfreeze(const Value& constant) const;
  /// Makes `load` cut recurrent layers into single steps, as `LoadOptions::low_latency` does.
  void low_latency() const;

  /// With variables of its own.
  Graph copy() const;
  /// A copy of what computes `outputs` from `inputs`, and from any other of the graph's inputs that it needs.
  Graph extract(const NamedValues& inputs, const NamedValues& outputs) const;
  /// A copy of both graphs, in which each (output of this, input of `next`) is connected. The nodes and
  /// variables of `next` go into the scope `name`, as do its inputs and outputs where names clash.
  Graph join(const Graph& next, const std::vector<std::pair<std::string, std::string>>& connections,
             const std::string& name = "next") const;

  // Running. Variables keep what a run writes.

  /// One step, with all effects.
  TensorMap run(const TensorMap& inputs = {}) const;
  /// Runs only what `outputs` and `targets` need. Any value may be fed.
  std::vector<Tensor> evaluate(const Values& outputs, const std::vector<std::pair<Value, Tensor>>& feeds = {},
                               const std::vector<Node>& targets = {}) const;

  /// With the variables' present values, as `weir::convert` does. A graph that has only the ops of the format
  /// that it was read from is saved to that format without loss.
  std::vector<StatePair> save(const std::filesystem::path& path, const LoadOptions& load_options = {},
                              const SaveOptions& options = {}) const;

  friend bool operator==(const Graph&, const Graph&) = default;

 private:
  friend struct Access;
  explicit Graph(std::shared_ptr<EditableGraph> graph) : graph_(std::move(graph)) {}

  std::shared_ptr<EditableGraph> graph_;
};

/// Reads a model of any format, in that format's own ops. Looks at `options.tags` and `options.signature`.
WEIR_API Graph read(const std::filesystem::path& path, const LoadOptions& options = {});

using Callable = std::function<Values(const Values&)>;

/// Records one call of `function`. The outputs are "output", or "output_0" and so on. Variables made outside
/// the function are shared with the graph.
WEIR_API Graph trace(const Callable& function, const std::vector<Port>& inputs);

/// The graph that is recording on this thread, if any.
WEIR_API std::optional<Graph> recording_graph();
// For functions that work in both modes: the scopes of the graph that is recording, else nothing.
WEIR_API Scope name_scope(const std::string& name);
WEIR_API Scope device(const std::string& device);
/// Lifts what is made out of loop bodies and branches into their graph, and out of a traced function into
/// eager mode. Control dependencies do not apply, and writes do not become effects.
WEIR_API Scope init_scope();

}  // namespace weir::graphs

namespace weir {

/// The graph as it is now, with its variables' present values. Later edits do not reach the model.
WEIR_API Model load(const graphs::Graph& graph, const LoadOptions& options = {});

}  // namespace weir
