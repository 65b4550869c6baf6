#pragma once

#include <span>
#include <vector>

#include "api/graphs/access.h"

/// How ops find their graph, and what happens to them on the way in.
namespace weir::graphs {

/// The graph that is recording on this thread, or null.
const SharedGraph& recorder();
Scope record_into(SharedGraph graph);
/// The body of `graph` that is recording, or else `graph`.
SharedGraph innermost(const SharedGraph& graph);
SharedGraph outermost(SharedGraph graph);
/// Where an op on these inputs goes. Null if it runs at once.
SharedGraph graph_for(std::span<const Value> inputs);

/// Any value as one of `graph`: a tensor becomes a constant, and a value from around a body is captured.
weir::Value localize(const SharedGraph& graph, const Value& value);

/// Adds a node within the graph's scopes. The request's name is that within the name scope.
weir::Node& add_scoped(EditableGraph& graph, EditableGraph::NewNode request);
/// The same from a user's arguments, with literals settled.
weir::Node& add_from_values(const SharedGraph& graph, std::string_view op, std::span<const Value> inputs,
                            const weir::Attributes& attributes, const NodeOptions& options);
/// Makes a new node wait for the earlier ones that touch the same variables, and a write an effect.
void keep_order(EditableGraph& graph, weir::Node& node);
/// Takes out the unused nodes from `first_id` on, other than inputs.
void remove_added(EditableGraph& graph, int first_id);

/// A function, recorded as a graph within another.
struct Body {
  SharedGraph graph;
  std::vector<weir::Value> parameters;
  std::vector<weir::Value> results;
};

Body record_body(const SharedGraph& parent, const StaticTypes& parameters, const Callable& function);
/// Subgraphs that each take their parameters and then all that any of them captures, which is appended to
/// `operands`.
std::vector<Subgraph> finish_bodies(const std::vector<Body>& bodies, std::vector<weir::Value>& operands);

}  // namespace weir::graphs
