#pragma once

#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "graph/graph.h"

namespace weir {

/// Hands out names that differ from each other.
class UniqueNames {
 public:
  /// `wanted` if it is free, else that with "_1", "_2" and so on.
  std::string take(const std::string& wanted);
  /// False if the name was taken already.
  bool reserve(const std::string& name) { return next_suffix_.emplace(name, 1).second; }

 private:
  std::unordered_map<std::string, int> next_suffix_;
};

/// Turns what `apply_export_rules` gives into nodes of a source-level graph, which may have others already.
/// Each format derives from it, and says how it spells what no rule covers.
class Exporter {
 public:
  using Values = std::vector<Value>;
  struct Added {
    Values outputs;
    /// The nodes that must run though no output needs them, in order.
    std::vector<Node*> effects;
  };

  virtual ~Exporter() = default;

  /// `inputs` are values of `graph`, one for each input of `core`. New values have their core types.
  Added add_graph(Graph& graph, const Graph& core, const Values& inputs);

 protected:
  // `origin` is the name of the file's node that the new one comes from. It is not unique, and may be empty.
  virtual Value add_constant(Graph& graph, const Tensor& value, const std::string& origin) = 0;
  /// Names a node that a rule asked for, and completes it: its opset, attributes that follow from types. It
  /// has its inputs and output types, and `origin` as its name.
  virtual void complete(Node& node) = 0;
  /// For a `prim::kIf` or `prim::kWhile`, whose bodies go through `add_graph`. The first outputs of the
  /// result are those of `core`.
  virtual Node& add_if(Graph& graph, const Node& core, const Values& inputs) = 0;
  virtual Node& add_while(Graph& graph, const Node& core, const Values& inputs) = 0;

  /// A completed node.
  Node& add_node(Graph& graph, std::string_view op, const Values& inputs,
                 const std::vector<ValueType>& results, const Attributes& attributes,
                 const std::string& origin);
};

std::vector<ValueType> output_types(const Node& node);

}  // namespace weir
