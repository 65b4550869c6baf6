#include "transform/rewrite.h"

#include <algorithm>

#include "base/check.h"
#include "ops/control.h"
#include "ops/primitive.h"

namespace weir {
namespace {

/// Rewrites that undo each other would otherwise never stop.
constexpr int kMaxSweeps = 24;

class Rewriter {
 public:
  explicit Rewriter(Graph& graph) : graph_(graph) {}

  void run_to_fixpoint(const std::vector<const Rewrite*>& rewrites) {
    for (int sweeps = 0; sweeps < kMaxSweeps; ++sweeps) {
      const bool changed_forwards = sweep(rewrites, false);
      if (!sweep(rewrites, true) && !changed_forwards) return;
    }
  }

 private:
  bool sweep(std::vector<const Rewrite*> rewrites, bool from_outputs) {
    std::erase_if(rewrites,
                  [&](const Rewrite* rewrite) { return rewrite->starts_from_outputs != from_outputs; });
    if (rewrites.empty()) return false;
    std::vector<int> ids;
    for (const Node* node : needed_nodes(graph_)) {
      if (node->input_count() > 0 && node->output_count() > 0) ids.push_back(node->id());
    }
    if (from_outputs) std::ranges::reverse(ids);
    Builder builder(graph_);
    bool has_changed = false;
    for (const int id : ids) {
      // What replaces a node is offered at once, so that a chain of folds takes one sweep.
      Node* node = graph_.node(id);
      for (int tries = 0; node != nullptr && tries < kMaxSweeps; ++tries) {
        node = offer(builder, *node, rewrites, has_changed);
      }
    }
    builder.remove_unused();
    return has_changed;
  }

  /// Returns the new node that took this one's place, if there is one.
  Node* offer(Builder& builder, Node& node, const std::vector<const Rewrite*>& rewrites, bool& has_changed) {
    if (!node.is_used() || node.primitive->is_effect) return nullptr;
    builder.origin = node.name;
    for (const Rewrite* rewrite : rewrites) {
      const int first_new = graph_.id_limit();
      const Expr root(builder, node.output());
      const Exprs replacement = attempt(*rewrite, root);
      const bool applies = !replacement.empty() && replacement[0] != root;
      const int successor = applies ? replacement[0].node().id() : -1;
      if (applies) replace(*rewrite, node, replacement, first_new);
      // Exact use counts are what tells a rewrite that it may fuse.
      for (int id = graph_.id_limit() - 1; id >= first_new; --id) remove_if_unused(id);
      if (!applies) continue;
      has_changed = true;
      Node* next = successor >= first_new ? graph_.node(successor) : nullptr;
      return next != nullptr && next->input_count() > 0 ? next : nullptr;
    }
    return nullptr;
  }

  static Exprs attempt(const Rewrite& rewrite, Expr root) {
    try {
      return rewrite.apply(root);
    } catch (const NotYetKnown&) {
      return {};
    } catch (const Error& error) {
      throw error.within(format("rewrite '{}' of {}", rewrite.name, root.node()));
    }
  }

  void replace(const Rewrite& rewrite, Node& node, const Exprs& replacement, int first_new) {
    for (int index = 0; index < node.output_count(); ++index) {
      const Value old_value = node.output(index);
      if (old_value.uses().empty()) continue;
      const Value value = replacement.at(index).value();
      const ValueType& old_type = old_value.type();
      if (value.type().dtype != old_type.dtype || !value.type().shape.is_compatible_with(old_type.shape)) {
        fail(ErrorCode::Internal, "rewrite '{}' replaced {} of {} by {}", rewrite.name, old_type, node,
             value.type());
      }
      if (const Shape shape = value.type().shape.refined_by(old_type.shape); shape != value.type().shape) {
        ValueType refined = value.type();
        refined.shape = shape;
        value.node->set_type(value.index, std::move(refined));
      }
      // The replacement may itself be built on the old value.
      for (const Use& use : std::vector<Use>(old_value.uses().rbegin(), old_value.uses().rend())) {
        if (use.node->id() < first_new) Graph::set_input(*use.node, use.index, value);
      }
    }
    remove_if_unused(node.id());
  }

  void remove_if_unused(int id) {
    for (std::vector<int> pending{id}; !pending.empty();) {
      Node* node = graph_.node(pending.back());
      pending.pop_back();
      if (node == nullptr || node->is_used() || node->primitive == &prim::kParameter) continue;
      for (const Value input : node->inputs()) pending.push_back(input.node->id());
      graph_.remove(*node);
    }
  }

  Graph& graph_;
};

std::vector<const Rewrite*> enabled_in(Stage stage, std::span<const std::string> disabled) {
  std::vector<const Rewrite*> enabled;
  for (const Rewrite& rewrite : all_rewrites()) {
    const bool belongs =
        rewrite.stage == stage || (stage == Stage::Recognize && rewrite.stage == Stage::Simplify);
    const auto turns_off = [&](const std::string& name) { return name == rewrite.name || name == "all"; };
    if (belongs && std::ranges::none_of(disabled, turns_off)) enabled.push_back(&rewrite);
  }
  return enabled;
}

void run_stage(Graph& graph, const std::vector<const Rewrite*>& rewrites) {
  for (const Node* node : graph.nodes()) {
    for (const auto& [name, value] : node->attributes) {
      // A core subgraph is made for its node alone, so it can be changed in place.
      if (value.kind() == Attribute::Kind::Graph)
        run_stage(const_cast<Graph&>(*value.as<Subgraph>()), rewrites);
    }
  }
  Rewriter(graph).run_to_fixpoint(rewrites);
}

}  // namespace

void apply_rewrites(Graph& graph, std::span<const Rewrite> rewrites) {
  std::vector<const Rewrite*> pointers;
  for (const Rewrite& rewrite : rewrites) pointers.push_back(&rewrite);
  run_stage(graph, pointers);
}

void rewrite(Graph& graph, std::span<const std::string> disabled, Stage last) {
  if (last >= Stage::Recognize) {
    std::vector<const Rewrite*> first = enabled_in(Stage::Recognize, disabled);
    std::erase_if(first, [](const Rewrite* rewrite) { return !rewrite->reads_formulas; });
    run_stage(graph, first);
  }
  for (const Stage stage : {Stage::Simplify, Stage::Recognize, Stage::Fuse, Stage::Group}) {
    if (stage <= last) run_stage(graph, enabled_in(stage, disabled));
  }
}

}  // namespace weir
