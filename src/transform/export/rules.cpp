#include "transform/export/rules.h"

#include <algorithm>
#include <array>
#include <map>

#include "base/check.h"
#include "ops/control.h"
#include "ops/primitive.h"
#include "transform/export/spellings.h"
#include "transform/export/translation.h"
#include "transform/rewrite.h"

namespace weir {
namespace {

/// Rules that build each other's primitives would otherwise never stop.
constexpr int kMaxSweeps = 32;

bool needs_no_rule(const Node& node) {
  const std::array exempt{&prim::kTargetOp, &prim::kParameter, &prim::kConstant,
                          &prim::kAbsent,   &prim::kIf,        &prim::kWhile};
  return std::ranges::count(exempt, node.primitive) > 0;
}

/// A core subgraph is made for its node alone, so it can be changed in place.
void for_each_graph(Graph& graph, FunctionRef<void(Graph&)> visit) {
  for (const Node* node : needed_nodes(graph)) {
    for (const auto& [name, value] : node->attributes) {
      if (value.kind() == Attribute::Kind::Graph)
        for_each_graph(const_cast<Graph&>(*value.as<Subgraph>()), visit);
    }
  }
  visit(graph);
}

void cancel_layout_changes(Graph& graph) {
  std::vector<Rewrite> chosen = all_rewrites();
  std::erase_if(chosen, [](const Rewrite& rewrite) {
    return rewrite.name != "simplify_again" && rewrite.name != "sink_transpose" &&
           rewrite.name != "reshape_before_transpose";
  });
  apply_rewrites(graph, chosen);
}

class RuleApplier {
 public:
  explicit RuleApplier(const ExportTarget& target) : target_(target) {
    for (const std::span<const ExportRule> family : target.families) {
      for (const ExportRule& rule : family) rules_.emplace(rule.primitive, &rule);
    }
  }

  void run(Graph& root, ExportRule::Phase phase) {
    bool has_changed = true;
    for (int sweeps = 0; has_changed && sweeps < kMaxSweeps; ++sweeps) {
      has_changed = false;
      for_each_graph(root, [&](Graph& graph) { has_changed |= sweep(graph, phase); });
    }
  }

  void refuse_the_rest(Graph& root) const {
    std::map<std::string, std::string> first_nodes;
    for_each_graph(root, [&](const Graph& graph) {
      for (const Node* node : needed_nodes(graph)) {
        if (needs_no_rule(*node)) continue;
        const bool is_one_form = rules_.contains(node->op) && node->input_count() > 0;
        first_nodes.emplace(
            is_one_form ? format("this form of {} on {}", node->op, node->input(0).type().dtype) : node->op,
            node->name);
      }
    });
    std::vector<std::string> missing;
    for (const auto& [what, node] : first_nodes) missing.push_back(format("{} (node '{}')", what, node));
    if (!missing.empty())
      fail(ErrorCode::Unimplemented, "Weir cannot express in {}: {}", target_.name, missing);
  }

 private:
  bool sweep(Graph& graph, ExportRule::Phase phase) {
    Builder builder(graph);
    bool has_changed = false;
    for (Node* node : needed_nodes(graph)) {
      if (needs_no_rule(*node)) continue;
      builder.origin = node->name;
      try {
        has_changed |= export_node(builder, *node, phase);
      } catch (const Error& error) {
        throw error.within(to_string(*node));
      } catch (const NotYetKnown&) {
        fail(ErrorCode::FailedPrecondition,
             "{} can be said in {} only with fixed shapes: give those of the inputs", *node, target_.name);
      }
    }
    builder.finish({});
    builder.remove_unused();
    return has_changed;
  }

  bool export_node(Builder& builder, Node& node, ExportRule::Phase phase) const {
    const auto found = rules_.find(node.op);
    const ExportRule* rule = found == rules_.end() ? nullptr : found->second;
    const ExportRule* spelling = find_spelling(node.op);
    const ExportRule* first = rule != nullptr ? rule : spelling;
    if ((first != nullptr ? first->phase : ExportRule::Phase::Late) > phase) return false;
    const ExportContext context(builder, node);
    const size_t effects = builder.checkpoint().effects;
    Exprs results;
    if (rule != nullptr)
      results = rule->build != nullptr ? rule->build(context) : context.emit(rule->op, context.inputs());
    if (node.primitive->is_effect) {
      if (builder.checkpoint().effects == effects && !may_be_left_out(node)) return false;
      // It stays among the graph's effects, as one that does nothing.
      node.primitive = &prim::kAbsent;
      for (int index = 0; index < node.input_count(); ++index) Graph::set_input(node, index, {});
      return true;
    }
    if (results.empty() && spelling != nullptr) results = spelling->build(context);
    if (results.empty() || &results[0].node() == &node) return false;
    for (int index = 0; index < node.output_count(); ++index) {
      const Value value = results.at(index).value();
      ValueType type = value.type();
      type.shape = type.shape.refined_by(node.type(index).shape);
      value.node->set_type(value.index, std::move(type));
      Graph::replace_uses(node.output(index), value);
    }
    return true;
  }

  const ExportTarget& target_;
  std::map<std::string_view, const ExportRule*, std::less<>> rules_;
};

}  // namespace

const Primitive prim::kTargetOp{
    .name = "target_op",
    .infer = [](Inference& in) { in.results = in.attributes().object<TargetOp>("target").results; },
    .takes_unknown_types = true};

ExportContext::ExportContext(Builder& builder, const Node& node) : builder_(builder), node_(node) {
  for (const Value input : node.inputs()) inputs_.emplace_back(builder, input);
}

Exprs ExportContext::emit_all(std::string_view op, const Exprs& inputs, const Attributes& attributes,
                              std::vector<ValueType> results) const {
  TargetOp target{std::string(op), attributes, {}, std::move(results)};
  for (ValueType& type : target.results) type.constant = {};
  Exprs given;
  for (const Expr& input : inputs) {
    target.is_given.push_back(static_cast<bool>(input));
    if (input) given.push_back(input);
  }
  Attributes wrapped{{"target", Attribute::object(std::move(target))}};
  if (node_.primitive->is_effect) wrapped.set("has_effects", true);
  return builder_.apply_all(prim::kTargetOp, given, wrapped);
}

std::shared_ptr<Graph> apply_export_rules(const Subgraph& core, const ExportTarget& target) {
  std::shared_ptr<Graph> graph = translate(core, [](Builder& builder, const Node& node, const Exprs& inputs) {
    return builder.replay(node, inputs);
  });
  RuleApplier applier(target);
  applier.run(*graph, ExportRule::Phase::Early);
  if (!target.has_lists) graph = lists_as_tensors(graph);
  if (!target.has_complex) graph = complex_as_pairs(graph);
  cancel_layout_changes(*graph);
  applier.run(*graph, ExportRule::Phase::Late);
  applier.refuse_the_rest(*graph);
  return graph;
}

}  // namespace weir
