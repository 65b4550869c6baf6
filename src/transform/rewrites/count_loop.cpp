#include <algorithm>

#include "ops/elementwise_primitives.h"
#include "ops/list.h"
#include "ops/scan.h"
#include "ops/vocabulary.h"
#include "transform/batch.h"
#include "transform/rewrites/loops.h"

namespace weir::rewrites {
namespace {

bool is_op(Value value, ElementOp op) { return element_op(*value.node) == op; }

bool is_constant(Value value, int64_t number) {
  const Tensor& constant = value.type().constant;
  return constant && constant.size() == 1 && constant.to_ints()[0] == number;
}

class LoopCounter {
 public:
  explicit LoopCounter(Expr root)
      : root_(root),
        body_(root.attributes().get<Subgraph>("body")),
        carried_(root.node().output_count()),
        outside_(*body_, root.builder().index(1)),
        varies_(body_->id_limit()) {
    for (int i = 0; i < std::ssize(body_->inputs()); ++i) {
      varies_[parameter(i).node->id()] = i < carried_;
      if (i >= carried_) outside_.set(parameter(i), {initial(i)});
    }
    for (const Node* node : needed_nodes(*body_)) {
      for (const Value input : node->inputs()) varies_[node->id()] = varies_[node->id()] || varies(input);
    }
  }

  Exprs rewrite() {
    std::vector<int> counters;
    std::vector<int> lists;
    std::vector<int> values;
    for (int i = 0; i < carried_; ++i) {
      if (!is_filled_list(i) && !parameter(i).type().is_plannable()) return {};
      (is_counter(i) ? counters : is_filled_list(i) ? lists : values).push_back(i);
    }
    Expr trips;
    if (!bound_trips(body_->outputs()[0], trips) || !trips) return {};
    // The first trip depends on the condition before the loop alone.
    trips = ops::where(root_.input(0), ops::maximum(trips, like(trips, 1)), like(trips, 0));
    // A counter that nothing reads costs nothing, but one that is read is stored in full.
    constexpr int64_t kMaxTrips = 1 << 20;
    if (trips.is_constant() && trips.to_int() > kMaxTrips) return {};

    Exprs results(carried_);
    Exprs sequences;
    for (const int i : counters) {
      results[i] = initial(i) + ops::cast(trips, initial(i).dtype());
      sequences.push_back(initial(i) + ops::cast(ops::arange(trips), initial(i).dtype()));
    }
    Exprs starts;
    for (const int i : values) starts.push_back(initial(i));
    const Exprs scanned =
        ops::counted_loop(trips, starts, sequences, [&](const Exprs& carried, const Exprs& rows) {
          Batcher inside(*body_, trips);
          for (int i = carried_; i < std::ssize(body_->inputs()); ++i) inside.set(parameter(i), {initial(i)});
          for (size_t i = 0; i < counters.size(); ++i) inside.set(parameter(counters[i]), {rows[i]});
          for (size_t i = 0; i < values.size(); ++i) inside.set(parameter(values[i]), {carried[i]});
          Exprs outputs;
          for (const int i : values) outputs.push_back(inside.get(next(i)).value);
          for (const int i : lists) {
            for (const int input : {1, 2}) outputs.push_back(inside.get(next(i).node->input(input)).value);
          }
          return outputs;
        });

    auto result = scanned.begin();
    for (const int i : values) results[i] = *result++;
    for (const int i : lists) {
      const Expr positions = *result++;
      results[i] =
          ops::list_scatter(initial(i), positions, *result++, next(i).node->attributes.get<bool>("grows"));
    }
    return results;
  }

 private:
  Value parameter(int index) const { return body_->inputs()[index]; }
  Value next(int index) const { return body_->outputs()[index + 1]; }
  Expr initial(int index) const { return root_.input(index + 1); }
  bool varies(Value value) const { return varies_[value.node->id()]; }

  bool is_counter(int index) const {
    const ValueType& type = parameter(index).type();
    const bool is_wide = type.dtype == DType::Int32 || type.dtype == DType::Int64;
    if (!is_wide || type.shape != Shape::scalar() || !is_op(next(index), ElementOp::Add)) return false;
    const Node& sum = *next(index).node;
    return (sum.input(0) == parameter(index) && is_constant(sum.input(1), 1)) ||
           (sum.input(1) == parameter(index) && is_constant(sum.input(0), 1));
  }

  /// Whether each trip writes one item, and nothing in the loop looks at the list.
  bool is_filled_list(int index) const {
    const Node& write = *next(index).node;
    return write.primitive == &prim::kListSet && write.input(0) == parameter(index) &&
           parameter(index).uses().size() == 1 && next(index).uses().size() == 1;
  }

  /// Lowers `trips` to what `condition` allows. False unless it only compares counters with fixed bounds.
  bool bound_trips(Value condition, Expr& trips, int depth = 0) {
    constexpr int kMaxDepth = 8;
    if (is_constant(condition, 1)) return true;
    const Value left = condition.node->input(0);
    const Value right = condition.node->input(1);
    if (is_op(condition, ElementOp::And) && depth < kMaxDepth) {
      return bound_trips(left, trips, depth + 1) && bound_trips(right, trips, depth + 1);
    }
    if (!is_op(condition, ElementOp::Less) || varies(right) || right.type().shape != Shape::scalar())
      return false;
    for (int i = 0; i < carried_; ++i) {
      if (next(i) != left || !is_counter(i)) continue;
      const Expr count =
          ops::cast(outside_.get(right).value, DType::Int64) - ops::cast(initial(i), DType::Int64);
      trips = trips ? ops::minimum(trips, count) : count;
      return true;
    }
    return false;
  }

  Expr root_;
  Subgraph body_;
  int carried_;
  Batcher outside_;
  /// By node id: whether the node depends on a carried value.
  std::vector<bool> varies_;
};

}  // namespace

Exprs count_loop(Expr root) {
  return root.is(prim::kWhile) && !root.attributes().has("has_effects") ? LoopCounter(root).rewrite()
                                                                        : Exprs{};
}

}  // namespace weir::rewrites
