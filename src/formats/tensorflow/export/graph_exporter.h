#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/function_ref.h"
#include "transform/export/exporter.h"

namespace weir::tensorflow {

/// `wanted`, with an underscore for each character that a node's name cannot have.
std::string valid_node_name(std::string_view wanted);

/// Adds TensorFlow's nodes to graphs. Branches and loops become functions.
class GraphExporter : public Exporter {
 public:
  /// No two new nodes or functions have one name. Reserve here those that a graph has already.
  UniqueNames names;
  /// The FunctionDefs that the new nodes call.
  std::vector<std::string> functions;

  using Exporter::add_node;
  Value add_constant(Graph& graph, const Tensor& value, const std::string& origin) override;

 private:
  void complete(Node& node) override;
  Node& add_if(Graph& graph, const Node& core, const Values& inputs) override;
  Node& add_while(Graph& graph, const Node& core, const Values& inputs) override;

  Value as_scalar(Graph& graph, Value flag);
  /// A function with an input like each of `inputs`.
  FunctionName add_function(const std::string& name, const Values& inputs,
                            FunctionRef<Added(Graph&, const Values&)> fill);
};

}  // namespace weir::tensorflow
