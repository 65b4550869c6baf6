#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "ops/builder.h"
#include "transform/op_table.h"

namespace weir {

/// What lowering needs to know of one loaded file. It is used from any thread.
class Dialect {
 public:
  virtual ~Dialect() = default;

  /// Null if Weir lacks the node's op, or that version of it.
  virtual const Op* find_op(const Node& node) const = 0;
  /// The body of a function, which may be read only now. Throws if there is none.
  virtual Subgraph function(const FunctionName& name) const;
  /// An equivalent region with no cycles, in which every node that is needed runs. Applied once to each
  /// region, function and subgraph, before anything else looks at it.
  virtual Region structure(const Region& region) const { return region; }
};

class Lowering;

/// What an op's lowering sees.
class OpContext {
 public:
  OpContext(Lowering& lowering, const Node& node, const Op& op, Exprs inputs);

  Builder& builder() const;
  const Dialect& dialect() const;
  const Node& node() const { return node_; }
  int version() const { return node_.version; }

  /// References have been read, except where the signature or the op's role says otherwise.
  const Exprs& inputs() const { return inputs_; }
  /// Null if the input is left out.
  Expr operator[](int index) const { return index < std::ssize(inputs_) ? inputs_[index] : Expr{}; }
  /// The values of one argument of the signature.
  Exprs argument(std::string_view name) const;
  int output_count() const { return node_.output_count(); }

  /// Whether the node sets the attribute. Defaults do not count.
  bool has(std::string_view name) const { return node_.attributes.has(name); }
  /// As set on the node, else the signature's default. See `Attribute::as` for the types.
  template <class T>
  T attr(std::string_view name) const {
    const bool uses_default = !has(name) && op_.signature.defaults.has(name);
    return (uses_default ? op_.signature.defaults : node_.attributes).template get<T>(name);
  }

  /// Lowers a subgraph or a function in place. Returns its outputs, with references read.
  Exprs call(const Subgraph& graph, const Exprs& arguments) const;
  Exprs call(const FunctionName& function, const Exprs& arguments) const;

  /// The handle of the cell that holds the node's own variable.
  Expr variable() const;
  /// What that cell held when the step began, or null.
  Expr variable_before_step() const;
  /// The variable that `handle` names, or null if the cell is something else.
  const Variable* variable_of(Expr handle) const;

  /// Says what is known of an output, in case the lowering goes on to throw `NotYetKnown`.
  void expect_output(int index, DType dtype, const Shape& shape);
  const std::vector<ValueType>& expected_outputs() const { return expected_outputs_; }

 private:
  Lowering& lowering_;
  const Node& node_;
  const Op& op_;
  Exprs inputs_;
  std::vector<ValueType> expected_outputs_;
};

/// The lowering of an op that is one function of the vocabulary.
template <Expr (*kFunction)(Expr)>
Exprs unary(OpContext& op) {
  return kFunction(op[0]);
}

template <Expr (*kFunction)(Expr, Expr)>
Exprs binary(OpContext& op) {
  return kFunction(op[0], op[1]);
}

}  // namespace weir
