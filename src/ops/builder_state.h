#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "ops/builder.h"
#include "ops/folding.h"

namespace weir {

/// One graph that is being built.
struct Builder::Scope::State {
  Graph* graph = nullptr;
  /// Null for the outermost graph, which the builder's caller owns.
  std::shared_ptr<Graph> owned_graph;
  std::vector<Node*> effects;
  /// Outer values in order of first use, each with the parameter that stands for it.
  std::vector<std::pair<Value, Value>> captures;
  std::map<Value, Value> capture_of;

  bool owns(Value value) const {
    return value.node->id() < graph->id_limit() && graph->node(value.node->id()) == value.node;
  }
};

struct Builder::State {
  struct Cell {
    std::string name;
    Expr value;
  };
  struct Write {
    size_t cell;
    Expr old_value;
  };

  Scope::State outermost;
  /// From the outermost graph to the one that new nodes go to.
  std::vector<Scope::State*> scopes;
  Folder folder;
  std::vector<Cell> cells;
  std::vector<Write> writes;

  Scope::State& innermost() const { return *scopes.back(); }
  /// `value` as the graph of scope `depth` sees it.
  Value localize(Value value, size_t depth);
  Value localize(Value value) { return localize(value, scopes.size() - 1); }
};

/// The constant that names a cell.
Expr handle_of(Builder& builder, int64_t id, DType dtype = DType::Handle);

}  // namespace weir
