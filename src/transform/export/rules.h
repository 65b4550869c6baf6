#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ops/builder.h"

namespace weir {

/// What an export rule sees: one node of a core graph.
///
/// A rule answers with the format's own ops, made by `emit`, and may use the vocabulary around them: to move
/// an axis, to cast, to work out a shape. Constants fold there as always, and what is left meets the rules in
/// its turn. So a rule must not build the very primitive that it stands for, unless in a simpler form.
class ExportContext {
 public:
  ExportContext(Builder& builder, const Node& node);

  Builder& builder() const { return builder_; }
  const Node& node() const { return node_; }
  const Exprs& inputs() const { return inputs_; }
  /// Null past the last input.
  Expr operator[](int index) const { return index < std::ssize(inputs_) ? inputs_[index] : Expr{}; }
  const ValueType& result(int index = 0) const { return node_.type(index); }

  template <class T>
  T attr(std::string_view name) const {
    return node_.attributes.get<T>(name);
  }
  template <class T>
  const T& object(std::string_view name) const {
    return node_.attributes.object<T>(name);
  }

  /// One of the format's ops, with results of these types. A null input is left out. It is an effect if this
  /// node is one.
  Exprs emit_all(std::string_view op, const Exprs& inputs, const Attributes& attributes,
                 std::vector<ValueType> results) const;
  Expr emit_as(const ValueType& result, std::string_view op, const Exprs& inputs,
               const Attributes& attributes = {}) const {
    return emit_all(op, inputs, attributes, {result})[0];
  }
  /// With the type of this node's first result.
  Expr emit(std::string_view op, const Exprs& inputs, const Attributes& attributes = {}) const {
    return emit_as(result(), op, inputs, attributes);
  }

 private:
  Builder& builder_;
  const Node& node_;
  Exprs inputs_;
};

/// How one format says one primitive, which is given by its name.
struct ExportRule {
  /// Gives the node's results. With none it declines, and the primitive is spelled out or else refused.
  using Build = Exprs (*)(const ExportContext&);
  /// An early rule runs while the nodes around it are still core ops, so the transposes that it adds cancel.
  /// It may build lists and complex numbers even if the format has none.
  enum class Phase : uint8_t { Early, Late };

  /// As one op with the same inputs and no attributes.
  constexpr ExportRule(std::string_view primitive, std::string_view op) : primitive(primitive), op(op) {}
  constexpr ExportRule(std::string_view primitive, Build build, Phase phase = Phase::Late)
      : primitive(primitive), build(build), phase(phase) {}

  std::string_view primitive;
  std::string_view op;
  Build build = nullptr;
  Phase phase = Phase::Late;
};

/// What a format can express. `If`, `While` and constants need no rule: they go to its `Exporter`.
struct ExportTarget {
  /// For errors: "ONNX".
  std::string_view name;
  std::vector<std::span<const ExportRule>> families;
  /// If not, a complex number becomes a last axis of two reals, and "fourier" becomes "fourier_of_pairs".
  bool has_complex = false;
  /// If not, a list becomes a tensor with a row for each item.
  bool has_lists = false;
};

/// A graph like `core`, with the same inputs and outputs, whose nodes are the target's ops, constants,
/// branches and loops. A primitive with no rule is spelled out in others (`spellings.h`). Those that are
/// still left are refused, all by name.
std::shared_ptr<Graph> apply_export_rules(const Subgraph& core, const ExportTarget& target);

/// A node that `ExportContext::emit` made holds this as its attribute "target".
struct TargetOp {
  std::string op;
  Attributes attributes;
  /// For each of the op's inputs, whether the node has it.
  std::vector<bool> is_given;
  std::vector<ValueType> results;
};

namespace prim {
extern const Primitive kTargetOp;
}  // namespace prim

}  // namespace weir
