#include <algorithm>
#include <map>
#include <set>
#include <unordered_set>

#include "base/check.h"
#include "formats/tensorflow/excerpt.h"
#include "formats/tensorflow/structure.h"

namespace weir::tensorflow {

namespace {

constexpr int kUnreached = -1;

std::vector<Node*> predecessors(const Node& node) {
  std::vector<Node*> all = node.control_inputs();
  for (const Value input : node.inputs()) {
    if (input) all.push_back(input.node);
  }
  return all;
}

/// How many frames enclose the outputs of each of `nodes`, by id. Walks back from what is fetched, since
/// that lies in none.
std::vector<int> frame_depths(const Region& region, const std::vector<Node*>& nodes) {
  std::vector<bool> is_needed(region.graph->id_limit());
  for (const Node* node : nodes) is_needed[node->id()] = true;
  std::vector<int> depths(is_needed.size(), kUnreached);
  std::vector<const Node*> stack;
  const auto reach = [&](const Node* node, int depth) {
    if (!is_needed[node->id()]) {
      check(depth == 0, "{} lies inside a loop, so it cannot be fed", *node);
    } else if (depths[node->id()] == kUnreached) {
      depths[node->id()] = depth;
      stack.push_back(node);
    } else {
      check(depths[node->id()] == depth, "{} is used both inside and outside a loop", *node);
    }
  };
  for (const Value output : region.outputs) {
    if (output) reach(output.node, 0);
  }
  for (const Node* target : region.targets) reach(target, 0);
  while (!stack.empty()) {
    const Node& node = *stack.back();
    stack.pop_back();
    const int depth = depths[node.id()] + (is_op(node, "Exit") ? 1 : 0) - (is_op(node, "Enter") ? 1 : 0);
    check(depth >= 0, "a value inside the loop of {} can be fetched or used outside only through an Exit",
          node);
    for (const Node* before : predecessors(node)) reach(before, depth);
  }
  return depths;
}

/// One outermost frame.
class Loop {
 public:
  Loop(const std::vector<Node*>& nodes, const std::vector<int>& depths) : nodes_(nodes), depths_(depths) {
    for (Node* node : nodes) {
      if (depths[node->id()] == 0) exits_.push_back(node);
      if (depths[node->id()] != 1) continue;
      if (is_op(*node, "Enter")) enters_.push_back(node);
      if (is_op(*node, "Merge")) note_variable(*node);
    }
    for (Node* enter : enters_) {
      borders_.insert(enter);
      if (enter->attributes.get_or("is_constant", false))
        invariants_.emplace_back(enter->input(0), enter->output());
    }
    for (const auto& [outside, inside] : invariants_) {
      starts_.push_back(outside);
      parameters_.push_back(inside);
    }
    predicate_ = find_predicate();
  }

  void add_to(Excerpt& outer) {
    std::vector<Node*> roots{predicate_.node};
    for (const Node* node : nodes_) {
      if (is_loop_switch(*node)) std::ranges::copy(predecessors(*node), std::back_inserter(roots));
    }
    const std::vector<Node*> condition = ancestors(roots);
    // Constants and aliases are cheaper to repeat in the body than to carry into it.
    for (const Node* node : condition) {
      check(!is_loop_switch(*node), "the condition of a loop depends on its own {}", *node);
      if (node->op != "Const" && node->op != "Identity") in_condition_.insert(node);
    }
    const std::vector<Node*> body = ancestors(trip_ends_);
    const std::vector<Node*> exit = ancestors(exits_);

    std::vector<Value> shared = shared_with(body, exit);
    std::vector<Value> verdict{predicate_};
    verdict.insert(verdict.end(), shared.begin(), shared.end());
    shared.insert(shared.end(), parameters_.begin(), parameters_.end());
    const Attributes attributes{
        {"variable_count", std::ssize(next_iterations_)},
        {"cond", extract(condition, parameters_, verdict, roots, false)},
        {"body", extract(body, shared, outputs_of(next_iterations_), trip_ends_, true)},
        {"exit", extract(exit, shared, outputs_of(exits_), {}, false)}};

    std::vector<Node*> awaited;
    for (const Node* enter : enters_) std::ranges::copy(enter->control_inputs(), std::back_inserter(awaited));
    for (const Node* enter : enters_) awaited.push_back(enter->input(0).node);
    Node& loop =
        outer.add(exits_[0]->name, kLoopOp, starts_, awaited, static_cast<int>(exits_.size()), attributes);
    for (int index = 0; index < loop.output_count(); ++index) {
      outer.map(*exits_[index], loop);
      outer.map(exits_[index]->output(), loop.output(index));
    }
  }

 private:
  /// A Merge of an Enter and a NextIteration is a loop variable. Any other ends a branch.
  void note_variable(Node& merge) {
    const auto input_from = [&](std::string_view op) -> Node* {
      const auto found =
          std::ranges::find_if(merge.inputs(), [&](Value input) { return input && is_op(*input.node, op); });
      return found == merge.inputs().end() ? nullptr : found->node;
    };
    Node* next = input_from("NextIteration");
    if (next == nullptr) return;
    const Node* enter = input_from("Enter");
    check(enter != nullptr && merge.input_count() == 2, "{} must join one Enter and one NextIteration",
          merge);
    borders_.insert(&merge);
    trip_ends_.push_back(next);
    if (merge.op == "RefMerge" && gives_back(merge, next)) {
      invariants_.emplace_back(enter->input(0), merge.output(0));
      return;
    }
    starts_.push_back(enter->input(0));
    parameters_.push_back(merge.output(0));
    next_iterations_.push_back(next);
  }

  /// Whether a trip ends with the reference that it began with. Ops on references pass on their first input.
  bool gives_back(const Node& merge, const Node* next) const {
    for (size_t steps = 0; next != nullptr && next != &merge && steps < nodes_.size(); ++steps)
      next = next->input(0).node;
    return next == &merge;
  }

  Value find_predicate() const {
    for (const Node* node : nodes_) {
      if (depths_[node->id()] == 1 && node->op == "LoopCond") return node->output();
    }
    const Node& source = *exits_[0]->input(0).node;
    check(is_op(source, "Switch") && source.input(1), "the loop that {} leaves has no condition", *exits_[0]);
    return source.input(1);
  }

  bool is_loop_switch(const Node& node) const { return is_op(node, "Switch") && node.input(1) == predicate_; }

  /// The roots and what they need of this trip, short of what the condition has already computed.
  std::vector<Node*> ancestors(std::vector<Node*> stack) const {
    std::vector<Node*> found;
    std::unordered_set<const Node*> seen;
    while (!stack.empty()) {
      Node* node = stack.back();
      stack.pop_back();
      if (borders_.contains(node) || in_condition_.contains(node) || !seen.insert(node).second) continue;
      found.push_back(node);
      if (is_loop_switch(*node)) {
        stack.push_back(node->input(0).node);
      } else {
        std::ranges::copy(predecessors(*node), std::back_inserter(stack));
      }
    }
    return found;
  }

  /// The values of the condition that the body or the exit uses.
  std::vector<Value> shared_with(const std::vector<Node*>& body, const std::vector<Node*>& exit) const {
    std::vector<Value> shared;
    std::set<Value> seen;
    for (const auto* part : {&body, &exit}) {
      for (const Node* node : *part) {
        for (const Value input : is_loop_switch(*node) ? std::vector{node->input(0)} : node->inputs()) {
          if (in_condition_.contains(input.node) && seen.insert(input).second) shared.push_back(input);
        }
      }
    }
    return shared;
  }

  static std::vector<Value> outputs_of(const std::vector<Node*>& nodes) {
    std::vector<Value> outputs;
    outputs.reserve(nodes.size());
    for (const Node* node : nodes) outputs.push_back(node->output());
    return outputs;
  }

  /// `goes_on` is the predicate's value wherever these nodes run. The other side of each Switch stays
  /// unmapped.
  Subgraph extract(const std::vector<Node*>& nodes, const std::vector<Value>& inputs,
                   const std::vector<Value>& outputs, const std::vector<Node*>& targets, bool goes_on) const {
    Excerpt part(exits_[0]->name, inputs);
    for (const Node* node : nodes) {
      const int depth = depths_[node->id()];
      if (is_loop_switch(*node)) {
        Node& passed = part.add(node->name, kForwardOp, {node->input(0)}, {}, 1, {});
        part.map(*node, passed);
        part.map(node->output(goes_on ? 1 : 0), passed.output());
      } else if (depth == 0 || (depth == 1 && is_op(*node, "NextIteration"))) {
        part.copy_as_forward(*node, node->inputs());
      } else {
        part.copy(*node);
      }
    }
    return part.finish(outputs, targets);
  }

  const std::vector<Node*>& nodes_;
  const std::vector<int>& depths_;
  std::vector<Node*> enters_;
  /// Every NextIteration, and those whose values change.
  std::vector<Node*> trip_ends_;
  std::vector<Node*> next_iterations_;
  std::vector<std::pair<Value, Value>> invariants_;
  std::vector<Node*> exits_;
  /// The variables and then the invariants, as seen from outside and from inside.
  std::vector<Value> starts_;
  std::vector<Value> parameters_;
  Value predicate_;
  /// Where a trip begins: the Enters and the variables' Merges.
  std::unordered_set<const Node*> borders_;
  std::unordered_set<const Node*> in_condition_;
};

}  // namespace

Region structure_loops(const Region& region) {
  const std::vector<Node*> nodes = region.nodes();
  const auto is_border = [](const Node* node) { return is_op(*node, "Enter") || is_op(*node, "Exit"); };
  if (std::ranges::none_of(nodes, is_border)) return region;
  for (const Node* node : nodes) {
    if (is_border(node)) check(node->input_count() == 1, "{} must have one input", *node);
  }

  const std::vector<int> depths = frame_depths(region, nodes);
  DisjointSets frames(depths.size());
  for (const Node* node : nodes) {
    for (const Node* before : predecessors(*node)) {
      if (depths[before->id()] > 0) frames.join(node->id(), before->id());
    }
  }
  Excerpt outer(region.graph->name, region.inputs);
  std::map<int, std::vector<Node*>> loops;
  for (Node* node : nodes) {
    if (depths[node->id()] > 0 || is_op(*node, "Exit")) {
      loops[frames.find(node->id())].push_back(node);
    } else {
      outer.copy(*node);
    }
  }
  for (const auto& [frame, members] : loops) Loop(members, depths).add_to(outer);
  return Region::whole(outer.finish(region.outputs, region.targets));
}

}  // namespace weir::tensorflow
