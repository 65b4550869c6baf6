#include "formats/tensorflow/guards.h"

#include <algorithm>
#include <iterator>
#include <optional>

#include "base/check.h"
#include "formats/tensorflow/excerpt.h"
#include "formats/tensorflow/structure.h"

namespace weir::tensorflow {

namespace {

constexpr size_t kMaxNesting = 100;

Guard both(const Guard& a, const Guard& b) {
  Guard all;
  std::ranges::set_union(a, b, std::back_inserter(all));
  if (all.size() > kMaxNesting)
    fail(ErrorCode::ResourceExhausted, "branches nest more than {} deep", kMaxNesting);
  return all;
}

Guard common(const Guard& a, const Guard& b) {
  Guard shared;
  std::ranges::set_intersection(a, b, std::back_inserter(shared));
  return shared;
}

Guard without(const Guard& guard, const Guard& removed) {
  Guard rest;
  std::ranges::set_difference(guard, removed, std::back_inserter(rest));
  return rest;
}

/// The literal of `a` whose opposite is all that tells `b` from it, if that is so.
std::optional<Literal> sole_difference(const Guard& a, const Guard& b) {
  const Guard only_a = without(a, b);
  if (only_a.size() != 1 || without(b, a) != Guard{{only_a[0].predicate, !only_a[0].value}}) return {};
  return only_a[0];
}

void turn_into_forward(Node& node, const std::vector<Value>& values) {
  node.op = kForwardOp;
  node.attributes = {};
  for (int index = 0; index < node.input_count(); ++index) Graph::set_input(node, index, {});
  while (node.input_count() < std::ssize(values)) Graph::add_input(node, {});
  for (int index = 0; index < std::ssize(values); ++index) Graph::set_input(node, index, values[index]);
}

}  // namespace

GuardedGraph::GuardedGraph(const Region& region) {
  Excerpt copy(region.graph->name, region.inputs);
  for (const Node* node : region.nodes()) copy.copy(*node);
  graph_ = copy.finish(region.outputs, region.targets);
  region_ = Region::whole(graph_);
  facts_.resize(graph_->id_limit());

  std::vector<bool> is_visited(graph_->id_limit());
  for (const Value input : region_.inputs) is_visited[input.node->id()] = true;
  for (Node* node : region_.nodes()) {
    const auto is_ready = [&](const Node* before) { return before == nullptr || is_visited[before->id()]; };
    check(std::ranges::all_of(node->inputs(), is_ready, &Value::node) &&
              std::ranges::all_of(node->control_inputs(), is_ready),
          "{} depends on itself outside a loop", *node);
    is_visited[node->id()] = true;
    visit(*node);
  }
  for (Value& output : region_.outputs) {
    const Guard guard = guard_of(output);
    if (guard.empty()) continue;
    const std::string name = output.node->name;
    output = add(name, kExpectAliveOp, {add_test(name, guard, {}), output}, {}, {});
  }
}

Guard GuardedGraph::guard_of(Value value) const {
  if (!value) return {};
  const Facts& facts = facts_[value.node->id()];
  return facts.sides.empty() ? facts.guard : both(facts.guard, facts.sides[value.index]);
}

int GuardedGraph::number_predicate(Value predicate) {
  // `tf.cond` switches both on a predicate and on an alias of it.
  while (predicate.node->op == "Identity" && predicate.node->input(0)) predicate = predicate.node->input(0);
  const auto [entry, is_new] = predicate_numbers_.emplace(predicate, static_cast<int>(predicates_.size()));
  if (is_new) predicates_.push_back(predicate);
  return entry->second;
}

void GuardedGraph::visit(Node& node) {
  if (node.op == "ControlTrigger") return;
  if (is_op(node, "Merge")) return visit_merge(node);
  Facts& facts = facts_[node.id()];
  for (const Value input : node.inputs()) facts.guard = both(facts.guard, guard_of(input));
  for (const Node* before : node.control_inputs()) facts.guard = both(facts.guard, guard(*before));
  if (is_switch(node)) visit_switch(node);
}

void GuardedGraph::visit_switch(Node& node) {
  check(node.input_count() == 2, "{} must have two inputs", node);
  const Value selector = node.input(1);
  std::vector<Guard> sides;
  if (node.op == "_SwitchN") {
    // An index out of range takes the last output.
    Guard none_before;
    for (int index = 0; index + 1 < node.output_count(); ++index) {
      const Value number = add_constant(node.name, Tensor::scalar(index));
      const Value is_chosen = add(node.name, "Equal", {selector, number}, {}, {guard_of(selector)});
      Graph::add_control_input(node, *is_chosen.node);
      const int predicate = number_predicate(is_chosen);
      sides.push_back(both(none_before, {{predicate, true}}));
      none_before.push_back({predicate, false});
    }
    sides.push_back(none_before);
  } else {
    const int predicate = number_predicate(selector);
    sides = {{{predicate, false}}, {{predicate, true}}};
  }
  facts_[node.id()].sides = std::move(sides);
  Graph::add_control_input(node, *selector.node);
  turn_into_forward(node, std::vector(node.output_count(), node.input(0)));
}

GuardedGraph::Candidate GuardedGraph::choose(const std::string& name, Literal literal,
                                             const Candidate& if_holds, const Candidate& otherwise,
                                             const Guard& guard) {
  const auto join = [&](Value first, Value second) {
    if (!literal.value) std::swap(first, second);
    return first ? add_join(name, literal.predicate, second, first, guard) : Value{};
  };
  return {join(if_holds.value, otherwise.value), join(if_holds.position, otherwise.position), guard};
}

GuardedGraph::Candidate GuardedGraph::first_alive(const std::string& name, const Candidate& first,
                                                  const Candidate& second) {
  const Guard shared = common(first.guard, second.guard);
  if (shared == first.guard) return first;
  const Value first_is_alive = add_test(name, without(first.guard, shared), shared);
  const int predicate = number_predicate(first_is_alive);
  if (shared == second.guard) return choose(name, {predicate, true}, first, second, shared);
  const Value second_is_alive = add_test(name, without(second.guard, shared), shared);
  const Value either = add_join(name, predicate, second_is_alive, first_is_alive, shared);
  Candidate chosen = choose(name, {predicate, true}, first, second, shared);
  Graph::add_control_input(*chosen.value.node, *either.node);
  chosen.guard = both(shared, {{number_predicate(either), true}});
  return chosen;
}

void GuardedGraph::visit_merge(Node& merge) {
  check(merge.input_count() > 0, "{} has no inputs", merge);
  const bool wants_position = !merge.output(1).uses().empty();
  // Neighbours from the two sides of one predicate are joined first, which settles all that `tf.cond` builds.
  std::vector<Candidate> candidates;
  for (int index = 0; index < merge.input_count(); ++index) {
    const Value input = merge.input(index);
    Graph::add_control_input(merge, *input.node);
    Candidate next{input, wants_position ? add_constant(merge.name, Tensor::scalar(index)) : Value{},
                   guard_of(input)};
    for (; !candidates.empty(); candidates.pop_back()) {
      const std::optional<Literal> literal = sole_difference(next.guard, candidates.back().guard);
      if (!literal) break;
      next = choose(merge.name, *literal, next, candidates.back(), without(next.guard, {*literal}));
    }
    candidates.push_back(std::move(next));
  }
  Candidate merged = candidates.back();
  for (auto earlier = candidates.rbegin() + 1; earlier != candidates.rend(); ++earlier) {
    merged = first_alive(merge.name, *earlier, merged);
  }
  turn_into_forward(merge, {merged.value, merged.position});
  facts_[merge.id()].guard = merged.guard;
}

Value GuardedGraph::add(const std::string& name, std::string_view op, const std::vector<Value>& inputs,
                        Attributes attributes, Facts facts) {
  Node& node = graph_->add_node(std::string(op), inputs, 1, std::move(attributes));
  node.name = name;
  facts_.push_back(std::move(facts));
  return node.output();
}

Value GuardedGraph::add_constant(const std::string& name, const Tensor& value) {
  return add(name, "Const", {}, {{"value", value}, {"dtype", value.dtype()}}, {});
}

Value GuardedGraph::add_join(const std::string& name, int predicate, Value if_false, Value if_true,
                             const Guard& guard) {
  return add(name, kForwardOp, {if_false, if_true, predicates_[predicate]}, {},
             {.guard = guard, .joins_on = predicate});
}

Value GuardedGraph::add_test(const std::string& name, const Guard& literals, const Guard& given) {
  const Value no = add_constant(name, Tensor::scalar(false));
  Value holds = add_constant(name, Tensor::scalar(true));
  for (Guard earlier = literals; !earlier.empty();) {
    const Literal literal = earlier.back();
    earlier.pop_back();
    holds = add_join(name, literal.predicate, literal.value ? no : holds, literal.value ? holds : no,
                     both(given, earlier));
  }
  return holds;
}

}  // namespace weir::tensorflow
