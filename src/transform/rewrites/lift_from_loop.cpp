#include <algorithm>
#include <bitset>
#include <set>

#include "base/check.h"
#include "ops/control.h"
#include "ops/movement.h"
#include "ops/primitive.h"
#include "ops/products.h"
#include "ops/recurrent.h"
#include "ops/reduction.h"
#include "ops/scan.h"
#include "transform/batch.h"
#include "transform/rewrites/loops.h"

namespace weir::rewrites {
namespace {

constexpr int kMaxCarried = 128;
/// Lifting keeps a value for every trip at once. It must not need more than this for any one of them.
constexpr int64_t kMaxLiftedBytes = int64_t{64} << 20;
/// What a count that is not known ahead is taken to be, for that limit.
constexpr int64_t kAssumedTrips = 1024;

/// A bit for each carried value.
using CarriedSet = std::bitset<kMaxCarried>;

class Lifter {
 public:
  explicit Lifter(Expr root)
      : root_(root),
        scan_(root.node()),
        body_(*scan_.body),
        order_(needed_nodes(body_)),
        reads_(body_.id_limit()),
        feeds_(body_.id_limit()),
        outside_(body_, root.input(0)) {
    for (int i = 0; i < scan_.carried; ++i) {
      reads_[body_.inputs()[i].node->id()].set(i);
      feeds_[body_.outputs()[i].node->id()].set(i);
    }
    for (const Node* node : order_) {
      for (const Value input : node->inputs()) reads_[node->id()] |= reads_[input.node->id()];
    }
    for (auto node = order_.rbegin(); node != order_.rend(); ++node) {
      for (const Value input : (*node)->inputs()) feeds_[input.node->id()] |= feeds_[(*node)->id()];
    }
  }

  Exprs rewrite() {
    for (int i = scan_.carried; i < std::ssize(body_.inputs()); ++i) {
      outside_.set(body_.inputs()[i], {root_.input(i + 1), i < scan_.carried + scan_.sequences});
    }
    const std::vector<CarriedSet> cycles = find_cycles();
    if (!fits_in_memory(cycles)) return {};
    Exprs results(body_.outputs().size());
    for (const CarriedSet& cycle : cycles) add_loop(cycle, results);
    for (size_t i = scan_.carried; i < results.size(); ++i)
      results[i] = outside_.get_batch(body_.outputs()[i]);
    return results;
  }

 private:
  /// The sets of carried values that depend on each other, each after those that it depends on.
  std::vector<CarriedSet> find_cycles() const {
    std::vector<CarriedSet> needs(scan_.carried);
    for (int i = 0; i < scan_.carried; ++i)
      needs[i] = CarriedSet(reads_[body_.outputs()[i].node->id()]).set(i);
    for (int through = 0; through < scan_.carried; ++through) {
      for (CarriedSet& needed : needs) {
        if (needed[through]) needed |= needs[through];
      }
    }
    std::vector<int> order(scan_.carried);
    std::ranges::generate(order, [i = 0]() mutable { return i++; });
    std::ranges::stable_sort(order, {}, [&](int i) { return needs[i].count(); });
    std::vector<CarriedSet> cycles;
    CarriedSet placed;
    for (const int i : order) {
      if (placed[i]) continue;
      cycles.push_back(needs[i] & ~placed);
      placed |= needs[i];
    }
    return cycles;
  }

  bool is_in(const Node& node, const CarriedSet& cycle) const {
    const bool is_start = node.primitive == &prim::kParameter;
    return (reads_[node.id()] & cycle).any() && (is_start || (feeds_[node.id()] & cycle).any());
  }

  bool fits_in_memory(const std::vector<CarriedSet>& cycles) const {
    const int64_t trips = root_.input(0).is_constant() ? root_.input(0).to_int() : kAssumedTrips;
    std::vector<bool> varies(body_.id_limit());
    for (int i = 0; i < scan_.carried + scan_.sequences; ++i) varies[body_.inputs()[i].node->id()] = true;
    for (const Node* node : order_) {
      for (const Value input : node->inputs())
        varies[node->id()] = varies[node->id()] || varies[input.node->id()];
    }
    for (const Node* node : order_) {
      if (!varies[node->id()] ||
          std::ranges::any_of(cycles, [&](const CarriedSet& cycle) { return is_in(*node, cycle); }))
        continue;
      std::vector<Value> values = node->inputs();
      if (node->output_count() > 0) values.push_back(node->output());
      for (const Value value : values) {
        if (!varies[value.node->id()]) continue;
        if (!value.type().is_plannable()) return false;
        const int64_t bytes =
            value.type().shape.dims().product() * static_cast<int64_t>(element_size(value.type().dtype));
        if (bytes > kMaxLiftedBytes / std::max<int64_t>(trips, 1)) return false;
      }
    }
    return true;
  }

  /// What crosses the edge of a cycle's loop: values that it takes, and values that others take from it.
  struct Border {
    std::vector<Value> taken;
    std::vector<Value> given;
  };

  Border border_of(const CarriedSet& cycle) const {
    Border border;
    std::set<Value> seen;
    const auto note_edge = [&](Value value, bool is_used_inside) {
      if (is_in(*value.node, cycle) == is_used_inside || !seen.insert(value).second) return;
      (is_used_inside ? border.taken : border.given).push_back(value);
    };
    for (const Node* node : order_) {
      for (const Value input : node->inputs()) note_edge(input, is_in(*node, cycle));
    }
    for (int i = 0; i < std::ssize(body_.outputs()); ++i)
      note_edge(body_.outputs()[i], i < scan_.carried && cycle[i]);
    return border;
  }

  void add_loop(const CarriedSet& cycle, Exprs& results) {
    const Border border = border_of(cycle);
    std::vector<int> members;
    Exprs initial;
    for (int i = 0; i < scan_.carried; ++i) {
      if (!cycle[i]) continue;
      members.push_back(i);
      initial.push_back(root_.input(i + 1));
    }
    Exprs sequences;
    for (const Value value : border.taken) {
      if (outside_.get(value).is_batched) sequences.push_back(outside_.get(value).value);
    }
    const auto body = [&](const Exprs& carried, const Exprs& rows) {
      Batcher inside(body_, root_.input(0));
      for (size_t i = 0; i < members.size(); ++i) inside.set(body_.inputs()[members[i]], {carried[i]});
      auto row = rows.begin();
      for (const Value value : border.taken) {
        inside.set(value, {outside_.get(value).is_batched ? *row++ : outside_.get(value).value});
      }
      Exprs outputs;
      for (const int i : members) outputs.push_back(inside.get(body_.outputs()[i]).value);
      for (const Value value : border.given) outputs.push_back(inside.get(value).value);
      return outputs;
    };
    root_.builder().origin = root_.node().name;
    const Exprs scanned = ops::counted_loop(root_.input(0), initial, sequences, body, true);
    auto result = scanned.begin();
    for (const int i : members) results[i] = *result++;
    for (const Value value : border.given) outside_.set(value, {*result++, true});
  }

  Expr root_;
  ScanParts scan_;
  const Graph& body_;
  std::vector<Node*> order_;
  /// By node id: the carried values that the node depends on, and those whose next value depends on it.
  std::vector<CarriedSet> reads_;
  std::vector<CarriedSet> feeds_;
  Batcher outside_;
};

Value without_reshapes(Value value) {
  while (value.node->primitive == &prim::kReshape) value = value.node->input(0);
  return value;
}

}  // namespace

Exprs lift_from_loop(Expr root) {
  if (!root.is(prim::kScan) || root.attributes().has("has_effects")) return {};
  const ScanParts scan(root.node());
  return scan.is_lifted || scan.carried > kMaxCarried ? Exprs{} : Lifter(root).rewrite();
}

Exprs sum_of_products(Expr root) {
  if (!root.is(prim::kReduce) || root.attributes().get<Dims>("axes") != Dims{0}) return {};
  if (root.attributes().object<Reduction>("reduction") != Reduction::Sum) return {};
  const Expr terms = root.input(0);
  if (!terms.is(prim::kMatMul) || !terms.has_one_use() || terms.rank() != 3 ||
      terms.attributes().has("epilogue"))
    return {};
  const Expr a = terms.input(0);
  const Expr b = terms.input(1);
  if (a.rank() != 3 || b.rank() != 3 || a.dim(0) != b.dim(0)) return {};
  const Expr left = ops::matrix_transpose(ops::merge_axes(ops::matrix_transpose(a), 0, 2));
  return ops::reshape(ops::matmul(left, ops::merge_axes(b, 0, 2)), root.static_dims());
}

Exprs loop_as_recurrence(Expr root) {
  if (!root.is(prim::kScan) || root.attributes().has("has_effects")) return {};
  const ScanParts scan(root.node());
  const Graph& body = *scan.body;
  if (scan.carried == 0 || scan.sequences != 1) return {};
  const Node& step = *without_reshapes(body.outputs()[0]).node;
  if (step.primitive != &prim::kRecurrence || step.type().shape[0] != 1) return {};
  if (step.output_count() != scan.carried + 1 ||
      without_reshapes(step.input(0)) != body.inputs()[scan.carried])
    return {};
  // With one step, `y` and `h` are the same numbers.
  const auto result_of = [&](Value value) {
    value = without_reshapes(value);
    return value.node == &step ? std::max(value.index, 1) : -1;
  };

  Builder& builder = root.builder();
  const Expr trips = root.input(0);
  const Dims row = step.input(0).type().shape.dims().sub(1, 3);
  Exprs inputs{ops::reshape(root.input(scan.carried + 1), ops::join_ints({trips, builder.ints(row)}))};
  for (int index = 1; index < step.input_count(); ++index) {
    const Value input = step.input(index);
    const auto position =
        static_cast<int>(std::ranges::find(body.inputs(), without_reshapes(input)) - body.inputs().begin());
    // Input 2 is h, which result 1 carries on; for an LSTM, input 3 and result 2 are c.
    const bool is_state = index >= 2 && index <= step.output_count();
    const bool is_carried = position < scan.carried && result_of(body.outputs()[position]) == index - 1;
    const bool stays =
        input.type().constant || (position > scan.carried && position < std::ssize(body.inputs()));
    if (!is_float(input.type().dtype) || (is_state ? !is_carried : !stays)) return {};
    inputs.push_back(input.type().constant
                         ? builder.constant(input.type().constant)
                         : ops::reshape(root.input(position + 1), input.type().shape.dims()));
  }
  const Exprs layer = builder.apply_all(prim::kRecurrence, inputs, step.attributes);
  Exprs results;
  for (int i = 0; i < std::ssize(body.outputs()); ++i) {
    const int result = result_of(body.outputs()[i]);
    const Expr shape = builder.ints(body.outputs()[i].type().shape.dims());
    if (i >= scan.carried && result != 1) return {};
    results.push_back(i < scan.carried ? ops::reshape(layer[result], shape)
                                       : ops::reshape(layer[0], ops::join_ints({trips, shape})));
  }
  return results;
}

}  // namespace weir::rewrites
