#pragma once

#include <memory>
#include <vector>

#include "api/graphs/editable_graph.h"
#include "weir/graph.h"

namespace weir::graphs {

using SharedGraph = std::shared_ptr<EditableGraph>;

struct Attribute::Impl {
  weir::Attribute value;
  /// For a subgraph: the dialect of the graph that it is part of, if any.
  std::shared_ptr<const MixedFile> dialect;
};

/// Goes between the handles that users hold and what they name.
struct Access {
  static Attribute wrap(weir::Attribute value, std::shared_ptr<const MixedFile> dialect = {});
  static Attributes wrap(const weir::Attributes& attributes);
  static weir::Attribute unwrap(const Attribute& value) {
    return value.impl_ ? value.impl_->value : weir::Attribute();
  }
  static weir::Attributes unwrap(const Attributes& attributes);

  static Graph wrap(SharedGraph graph) { return Graph(std::move(graph)); }
  static Node wrap(const SharedGraph& graph, const weir::Node& node);
  static Value wrap(const SharedGraph& graph, weir::Value value);
  /// `graph` is null for an eager variable.
  static Variable wrap(const SharedGraph& graph, Slot slot);
  static Value eager_handle(Slot slot);
  static Values outputs(const SharedGraph& graph, const weir::Node& node);

  /// Null for an eager value or variable.
  template <class Handle>
  static const SharedGraph& graph(const Handle& handle) {
    return handle.graph_;
  }
  static weir::Node& unwrap(const Node& node) { return node.graph_->node(node.id_); }
  /// Throws unless the value is symbolic.
  static weir::Value unwrap(const Value& value);
  /// These throw if the node or value belongs to another graph.
  static weir::Node& unwrap(const SharedGraph& graph, const Node& node);
  static weir::Value unwrap(const SharedGraph& graph, const Value& value);

  static const Slot& slot(const Variable& variable) { return variable.slot_; }
  /// Null unless the value is an eager handle.
  static const Slot& slot(const Value& value) { return value.variable_; }
  /// Null unless the value is an eager tensor.
  static const Tensor& tensor(const Value& value) { return value.tensor_; }
  static bool is_literal(const Value& value) { return value.is_literal_; }
};

}  // namespace weir::graphs
