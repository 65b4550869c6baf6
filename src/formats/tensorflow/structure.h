#pragma once

#include <numeric>
#include <string_view>
#include <vector>

#include "graph/graph.h"

/// TensorFlow 1 spells loops and branches as cycles and dead values. These turn them into nodes with
/// subgraphs.
namespace weir::tensorflow {

/// Inputs: the first value of each loop variable, then the invariants. Its attributes are "variable_count"
/// and three graphs. "cond" takes the node's inputs, and gives the predicate and whatever else the other two
/// need of it. Those take that, then the node's inputs: "body" gives the next values and "exit" the node's
/// outputs.
inline constexpr std::string_view kLoopOp = "_Loop";
/// Inputs: the predicate, then the inputs of the graphs "then" and "else". An output may be left out by one.
inline constexpr std::string_view kBranchOp = "_Branch";
/// Inputs: whether a fetched value is alive, and the value.
inline constexpr std::string_view kExpectAliveOp = "_ExpectAlive";

/// Makes each outermost Enter ... Exit frame one `kLoopOp` node. Inner frames stay as they are in its graphs.
Region structure_loops(const Region& region);
/// Replaces Switch and Merge, in a region with no frames, by nested `kBranchOp` nodes.
Region structure_branches(const Region& region);

/// Whether the node is of that op, or of its form for references.
inline bool is_op(const Node& node, std::string_view op) {
  return node.op == op || (node.op.starts_with("Ref") && std::string_view(node.op).substr(3) == op);
}

/// Freezing a graph turns a Case into the form with many outputs.
inline bool is_switch(const Node& node) { return is_op(node, "Switch") || node.op == "_SwitchN"; }

/// Groups of the numbers below `count`, each named by one of its members.
class DisjointSets {
 public:
  explicit DisjointSets(size_t count) : parents_(count) { std::iota(parents_.begin(), parents_.end(), 0); }

  int find(int member) {
    while (parents_[member] != member) member = parents_[member] = parents_[parents_[member]];
    return member;
  }
  void join(int a, int b) { parents_[find(a)] = find(b); }

 private:
  std::vector<int> parents_;
};

}  // namespace weir::tensorflow
