#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "graph/graph.h"

namespace weir::tensorflow {

/// The op of a node whose outputs are its first inputs.
inline constexpr std::string_view kForwardOp = "_Forward";

/// Builds a new graph from parts of an original. Edges are given in terms of the original and are joined at
/// the end, so nodes may come in any order. A control edge from a node with no counterpart is dropped.
class Excerpt {
 public:
  /// `inputs` become the new graph's inputs.
  Excerpt(std::string name, const std::vector<Value>& inputs);

  void copy(const Node& original);
  /// A node of the op `kForwardOp` that stands for `original`, and gives `values` as its outputs.
  void copy_as_forward(const Node& original, const std::vector<Value>& values);
  /// A new node, which stands for nothing until `map` says so.
  Node& add(const std::string& name, std::string_view op, const std::vector<Value>& inputs,
            const std::vector<Node*>& control_inputs, int output_count, Attributes attributes);

  /// A null `copy` leaves out the input or output.
  void map(Value original, Value copy) { values_.emplace(original, copy); }
  void map(const Node& original, Node& copy) { nodes_[&original] = &copy; }

  std::shared_ptr<Graph> finish(const std::vector<Value>& outputs, const std::vector<Node*>& targets);

 private:
  struct Edges {
    Node* node;
    std::vector<Value> inputs;
    std::vector<Node*> control_inputs;
  };

  void stand_in(const Node& original, Node& copy);
  Value counterpart(Value original) const;

  std::shared_ptr<Graph> graph_ = std::make_shared<Graph>();
  std::map<Value, Value> values_;
  std::unordered_map<const Node*, Node*> nodes_;
  std::vector<Edges> edges_;
};

}  // namespace weir::tensorflow
