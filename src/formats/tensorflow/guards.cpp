#include "formats/tensorflow/guards.h"

#include <algorithm>
#include <iterator>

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

bool are_opposites(const Guard& a, const Guard& b) {
  return a.size() == 1 && b.size() == 1 && a[0].predicate == b[0].predicate && a[0].value != b[0].value;
}

void turn_into_forward(Node& node, Value first, Value second) {
  node.op = kForwardOp;
  node.attributes = {};
  while (node.input_count() < 2) Graph::add_input(node, {});
  for (int index = 0; index < node.input_count(); ++index) Graph::set_input(node, index, {});
  Graph::set_input(node, 0, first);
  Graph::set_input(node, 1, second);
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
  return facts.switches_on < 0 ? facts.guard : both(facts.guard, {{facts.switches_on, value.index == 1}});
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
  if (!is_op(node, "Switch")) return;
  check(node.input_count() == 2, "{} must have two inputs", node);
  facts.switches_on = number_predicate(node.input(1));
  Graph::add_control_input(node, *node.input(1).node);
  turn_into_forward(node, node.input(0), node.input(0));
}

void GuardedGraph::visit_merge(Node& merge) {
  const std::string& name = merge.name;
  const std::vector<Value> inputs = merge.inputs();
  check(!inputs.empty(), "{} has no inputs", merge);
  Guard shared = guard_of(inputs[0]);
  for (const Value input : inputs) shared = common(shared, guard_of(input));
  // What else each input needs. The first that is alive is taken, so none counts after one that always is.
  std::vector<Guard> needs;
  for (const Value input : inputs) {
    if (needs.empty() || !needs.back().empty()) needs.push_back(without(guard_of(input), shared));
    Graph::add_control_input(merge, *input.node);
  }
  const bool is_plain = needs.size() == 2 && are_opposites(needs[0], needs[1]);
  const bool is_exhaustive = is_plain || needs.back().empty();
  const bool wants_index = !merge.output(1).uses().empty();
  const auto position = [&](int index) {
    return wants_index ? add_constant(name, Tensor::scalar(index)) : Value{};
  };

  int last = static_cast<int>(needs.size()) - 1;
  Value value = inputs[last];
  Value index = position(last);
  Value any_alive = is_exhaustive ? Value{} : add_test(name, needs[last], shared);
  while (--last >= 0) {
    const Literal alive =
        is_plain ? needs[last][0] : Literal{number_predicate(add_test(name, needs[last], shared)), true};
    const auto prefer = [&](Value first, Value rest) {
      return add_join(name, alive.predicate, alive.value ? rest : first, alive.value ? first : rest, shared);
    };
    value = prefer(inputs[last], value);
    if (wants_index) index = prefer(position(last), index);
    if (any_alive) any_alive = prefer(add_constant(name, Tensor::scalar(true)), any_alive);
  }
  if (any_alive) {
    shared = both(shared, {{number_predicate(any_alive), true}});
    Graph::add_control_input(merge, *any_alive.node);
  }
  turn_into_forward(merge, value, index);
  facts_[merge.id()].guard = shared;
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
