#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/file.h"
#include "graph/graph.h"

namespace weir::tensorflow {

/// The op of a node that stands for one input of a function or subgraph.
inline constexpr std::string_view kArgumentOp = "_Arg";

/// "node:1" as its two parts. A name with no index means output 0.
std::pair<std::string_view, int> split_tensor_name(std::string_view name);

/// A GraphDef. Its functions stay as bytes until they are called, which may happen on any thread.
class GraphDef {
 public:
  explicit GraphDef(SharedBytes message);

  const std::shared_ptr<Graph>& graph() const { return graph_; }
  std::string_view message() const { return message_.bytes; }
  /// Null if there is none.
  Node* find_node(std::string_view name) const;
  /// By a name such as "node:1". Null if there is none.
  Value find_value(std::string_view name) const;
  bool has_function(std::string_view name) const { return functions_.contains(name); }
  Subgraph function(const FunctionName& name) const;

 private:
  class NodeReader;
  class FunctionReader;

  struct Function {
    std::string_view message;
    /// One body for each way in which the function's own attributes have been set.
    std::vector<std::pair<Attributes, Subgraph>> bodies;
  };

  SharedBytes message_;
  int64_t producer_version_ = 0;
  std::shared_ptr<Graph> graph_;
  std::unordered_map<std::string_view, Node*> nodes_;

  mutable std::mutex mutex_;
  mutable std::unordered_map<std::string_view, Function> functions_;
  /// Nodes that declare one id, in the graph or in any function, share one variable.
  mutable std::map<std::string, std::shared_ptr<Variable>> variables_;
};

}  // namespace weir::tensorflow
