#pragma once

#include <map>
#include <memory>

#include "transform/source.h"

namespace weir {

/// The element type that the signature promises for an output, if it can be told.
DType promised_dtype(const OpContext& context, const OpSignature& signature, int output);

/// Lowers a file's nodes into one builder, inlining calls.
class Lowering {
 public:
  Lowering(std::shared_ptr<Source> source, Builder& builder)
      : source_(std::move(source)), builder_(builder) {}

  /// Gives a variable its cell, before any node that uses it is lowered. `value` may be null. Returns its
  /// handle.
  Expr declare(const Variable& variable, Expr value);
  /// Uses `value` for the only output of a node, wherever that is lowered.
  void substitute(const Node& node, Expr value) { substitutes_[&node] = value; }
  /// Returns the region's outputs, with references read.
  Exprs lower(const Schedule& schedule, const Exprs& arguments);
  /// What the variable holds now, or null.
  Expr value_of(const Variable& variable) const;

 private:
  friend class OpContext;

  struct Cell {
    Expr handle;
    Expr before_step;
  };

  const Cell& cell_of(const Variable& variable) const;
  Exprs lower_node(const Node& node, const Op& op, Exprs inputs);
  /// Leaves the node to be lowered during the step.
  Exprs defer(const OpContext& context, const Op& op);
  Expr read_if_reference(Expr value) const;

  std::shared_ptr<Source> source_;
  Builder& builder_;
  std::map<const Variable*, Cell> cells_;
  std::map<int64_t, const Variable*> variable_in_cell_;
  std::map<const Node*, Expr> substitutes_;
  int depth_ = 0;
  int64_t lowered_nodes_ = 0;
};

}  // namespace weir
