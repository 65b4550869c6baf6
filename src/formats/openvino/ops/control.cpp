#include <array>

#include "formats/openvino/ops/arguments.h"
#include "formats/openvino/ops/families.h"
#include "formats/openvino/port_map.h"
#include "ops/layers.h"
#include "ops/list.h"
#include "ops/loops.h"
#include "ops/vocabulary.h"

namespace weir::openvino {
namespace {

/// The parts that the iterations get, along a new first axis. `start` and `end` are both included.
Expr parts_of(Expr x, const PortMap::Slicing& slicing) {
  const int axis = x.axis(slicing.axis);
  check(slicing.part_size > 0 && slicing.stride != 0, "part_size must be positive and stride not zero");
  const bool is_reversed = slicing.stride < 0;
  const int64_t first = is_reversed ? slicing.end : slicing.start;
  const int64_t last = is_reversed ? slicing.start : slicing.end;
  x = ops::slice(x, axis, first, last == -1 ? ops::kPastEnd : checked_add(last, 1));
  if (slicing.part_size == 1) {
    x = ops::expand_dims(x, {axis});
    x = ops::move_axis(x, axis + 1, 0);
  } else {
    const int64_t count = x.dim(axis) / slicing.part_size;
    const int64_t skipped = is_reversed ? x.dim(axis) % slicing.part_size : 0;
    x = ops::slice(x, axis, skipped, skipped + count * slicing.part_size);
    x = ops::move_axis(ops::split_axis(x, axis, count, slicing.part_size), axis, 0);
  }
  return is_reversed ? ops::reverse(x, {0}) : x;
}

/// The inverse of `parts_of`, from a list.
Expr joined(Expr list, const PortMap::Slicing& slicing) {
  const Shape part = list.type().list ? list.type().list->element_shape : Shape();
  const bool parts_may_differ =
      !part.has_rank() || part[normalize_axis(slicing.axis, part.rank())] == kUnknownDim;
  if (parts_may_differ && slicing.stride >= 0) return ops::list_concat(list, slicing.axis)[0];
  Expr parts = ops::list_stack(list);
  if (slicing.stride < 0) parts = ops::reverse(parts, {0});
  const int axis = normalize_axis(slicing.axis, parts.rank() - 1);
  return ops::merge_axes(ops::move_axis(parts, 0, axis), axis, axis + 2);
}

/// A TensorIterator or a Loop. The core loop carries whether it may go on, then the inputs that back edges
/// lead to. It collects each output that is not the last value of one of those.
class Iteration {
 public:
  explicit Iteration(const OpContext& op)
      : op_(op), body_(op.attr<Subgraph>("body")), map_(op.node().attributes.object<PortMap>("port_map")) {
    for (const PortMap::Input& input : map_.inputs) {
      Expr source = input.outer ? op[*input.outer] : Expr{};
      if (input.slicing) {
        source = parts_of(source, *input.slicing);
        limit_count(ops::dim_of(source, 0));
      } else if (source && input.back_edge) {
        carried_.push_back(sources_.size());
      }
      sources_.push_back(source);
    }
    for (const PortMap::Output& output : map_.outputs) {
      if (!carried_position(output)) collected_.push_back(output.inner);
    }
  }

  /// `count` is an int64 scalar.
  void limit_count(Expr count) { count_ = count_ ? ops::minimum(count_, count) : count; }

  /// `may_start` is a boolean scalar.
  Exprs run(Expr may_start) const {
    Exprs initial{may_start};
    for (const size_t input : carried_) initial.push_back(sources_[input]);
    const auto item_count = static_cast<int>(collected_.size());
    const auto body = [this](Expr number, const Exprs& values) { return next(number, values); };
    if (may_start.is_all(1) && always_goes_on()) {
      check(static_cast<bool>(count_), "nothing ends it: it has no trip count and slices no input");
      return outputs_of(ops::collect_for(count_, initial, item_count, body));
    }
    const auto goes_on = [this](Expr number, const Exprs& values) {
      return count_ ? ops::bitwise_and(ops::less(number, count_), values[0]) : values[0];
    };
    return outputs_of(ops::collect_while(op_.builder(), initial, item_count, goes_on, body));
  }

 private:
  /// What feeds one of the body's Result layers.
  Value produced(int output) const { return body_->outputs()[output].node->input(0); }

  bool always_goes_on() const {
    if (!map_.condition) return true;
    const Node& source = *produced(*map_.condition).node;
    return source.op == "Const" && op_.builder().constant(source.attributes.get<Tensor>("value")).is_all(1);
  }

  /// Where among the loop's values an output is, if it is the last value of a carried input.
  std::optional<size_t> carried_position(const PortMap::Output& output) const {
    for (size_t index = 0; index < carried_.size() && !output.slicing; ++index) {
      if (produced(*map_.inputs[carried_[index]].back_edge) == produced(output.inner)) return 1 + index;
    }
    return std::nullopt;
  }

  Expr argument(size_t input, Expr number) const {
    if (map_.inputs[input].slicing) return ops::gather(sources_[input], number, 0);
    if (sources_[input]) return sources_[input];
    const ValueType& declared = body_->inputs()[input].type();
    if (declared.dtype != DType::Unknown) number = ops::cast(number, declared.dtype);
    return ops::reshape(number, Dims::filled(declared.shape.rank(), 1));
  }

  Exprs next(Expr number, const Exprs& values) const {
    Exprs arguments;
    for (size_t input = 0; input < sources_.size(); ++input) arguments.push_back(argument(input, number));
    for (size_t index = 0; index < carried_.size(); ++index) arguments[carried_[index]] = values[1 + index];
    const Exprs results = op_.call(body_, arguments);

    Exprs next{map_.condition ? as_scalar(results[*map_.condition]) : values[0]};
    for (const size_t input : carried_) next.push_back(results[*map_.inputs[input].back_edge]);
    for (const int output : collected_) next.push_back(results[output]);
    return next;
  }

  Exprs outputs_of(const Exprs& last) const {
    size_t next_list = 1 + carried_.size();
    Exprs outputs;
    for (const PortMap::Output& output : map_.outputs) {
      if (const std::optional<size_t> position = carried_position(output)) {
        outputs.push_back(last[*position]);
      } else {
        const Expr list = last[next_list++];
        outputs.push_back(output.slicing ? joined(list, *output.slicing)
                                         : ops::list_get(list, ops::list_length(list) - 1));
      }
    }
    return outputs;
  }

  const OpContext& op_;
  Subgraph body_;
  const PortMap& map_;
  /// For each input of the body: its outer value, its parts, or null for the number of the iteration.
  Exprs sources_;
  /// Inputs of the body.
  std::vector<size_t> carried_;
  /// Outputs of the body.
  std::vector<int> collected_;
  Expr count_;
};

Exprs tensor_iterator(OpContext& op) { return Iteration(op).run(op.builder().scalar(1, DType::Bool)); }

/// A negative trip count sets no limit.
Exprs loop(OpContext& op) {
  check(op.node().attributes.object<PortMap>("port_map").condition.has_value(),
        "its port map has no output whose purpose is execution_condition");
  Iteration iteration(op);
  const Expr count = ops::cast(as_scalar(op[0]), DType::Int64);
  const Expr limit = ops::where(ops::less(count, like(count, 0)), op.builder().index(ops::kPastEnd), count);
  if (!count.is_constant() || count.to_int() >= 0) iteration.limit_count(limit);
  return iteration.run(as_scalar(op[1]));
}

Exprs branch(const OpContext& op, const std::string& prefix) {
  const auto& map = op.node().attributes.object<PortMap>(prefix + "port_map");
  Exprs arguments;
  // An input that nothing is mapped to is unused, so any value will do.
  for (const PortMap::Input& input : map.inputs) arguments.push_back(op[input.outer.value_or(0)]);
  const Exprs results = op.call(op.attr<Subgraph>(prefix + "body"), arguments);
  Exprs outputs;
  for (const PortMap::Output& output : map.outputs) outputs.push_back(results[output.inner]);
  return outputs;
}

Exprs if_else(OpContext& op) {
  return ops::cond(op[0], [&op] { return branch(op, "then_"); }, [&op] { return branch(op, "else_"); });
}

constexpr auto kOps = std::to_array<OpDef>({
    {"TensorIterator(inputs...) -> (outputs...) {body: graph, port_map: object}", tensor_iterator,
     OpRole::Calls},
    {"Loop(trip_count, condition, inputs...) -> (outputs...) {body: graph, port_map: object}", loop,
     OpRole::Calls},
    {"If(condition, inputs...) -> (outputs...) "
     "{then_body: graph, then_port_map: object, else_body: graph, else_port_map: object}",
     if_else, OpRole::Calls},
});

}  // namespace

std::span<const OpDef> control_ops() { return kOps; }

}  // namespace weir::openvino
