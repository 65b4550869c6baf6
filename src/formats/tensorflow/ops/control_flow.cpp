// Calls, branches and loops.

#include <array>

#include "formats/tensorflow/ops/families.h"
#include "ops/vocabulary.h"
#include "transform/lowering.h"

namespace weir::tensorflow {

namespace {

/// A scalar is true unless it is zero or empty text. Any other tensor is true unless it has no elements.
Expr truth_of(Expr x) {
  if (x.rank() != 0) return ops::greater(ops::size_of(x), x.builder().index(0));
  if (x.dtype() != DType::String) return ops::cast(x, DType::Bool);
  return ops::not_equal(x, x.builder().constant(Tensor::zeros(DType::String, {})));
}

Exprs call(OpContext& op) { return op.call(op.attr<FunctionName>("f"), op.inputs()); }

Exprs if_else(OpContext& op) {
  const Exprs arguments = op.inputs().sub(1);
  return ops::cond(
      truth_of(op[0]), [&] { return op.call(op.attr<FunctionName>("then_branch"), arguments); },
      [&] { return op.call(op.attr<FunctionName>("else_branch"), arguments); });
}

/// Halves the branches at each test, so that many of them do not nest deeply.
Exprs choose_branch(OpContext& op, Expr index, std::span<const FunctionName> branches, size_t first) {
  if (branches.size() == 1) return op.call(branches[0], op.inputs().sub(1));
  const size_t half = branches.size() / 2;
  return ops::cond(
      ops::less(index, like(index, static_cast<double>(first + half))),
      [&] { return choose_branch(op, index, branches.first(half), first); },
      [&] { return choose_branch(op, index, branches.subspan(half), first + half); });
}

/// An index out of range takes the last branch.
Exprs switch_case(OpContext& op) {
  const auto branches = op.attr<std::vector<FunctionName>>("branches");
  check(!branches.empty(), "there must be a branch");
  const Expr last = like(op[0], static_cast<double>(branches.size() - 1));
  return choose_branch(op, ops::where(ops::less(op[0], like(op[0], 0)), last, op[0]), branches, 0);
}

Exprs while_loop(OpContext& op) {
  return ops::while_loop(
      op.inputs(),
      [&](const Exprs& values) {
        return truth_of(op.call(op.attr<FunctionName>("cond"), values).sub(0, 1)[0]);
      },
      [&](const Exprs& values) { return op.call(op.attr<FunctionName>("body"), values); });
}

Exprs for_loop(OpContext& op) {
  Exprs initial = op[0];
  initial.append(op.argument("input"));
  const Expr counts_up = ops::greater(op[2], like(op[2], 0));
  ops::assert_that(ops::not_equal(op[2], like(op[2], 0)), ErrorCode::InvalidArgument, "delta cannot be 0");
  const auto goes_on = [&](const Exprs& values) {
    return ops::where(counts_up, ops::less(values[0], op[1]), ops::greater(values[0], op[1]));
  };
  const auto body = [&](const Exprs& values) {
    Exprs next = values[0] + op[2];
    next.append(op.call(op.attr<FunctionName>("body"), values));
    return next;
  };
  return ops::while_loop(initial, goes_on, body).sub(1);
}

Exprs to_bool(OpContext& op) { return truth_of(op[0]); }

// The ops that structure.h describes.

Exprs forward(OpContext& op) { return op.inputs().sub(0, op.output_count()); }

Exprs misplaced(OpContext& /*op*/) { fail("it is not part of a well-formed loop"); }

Exprs branch(OpContext& op) {
  const Exprs arguments = op.inputs().sub(1);
  return ops::cond(
      op[0], [&] { return op.call(op.attr<Subgraph>("then"), arguments); },
      [&] { return op.call(op.attr<Subgraph>("else"), arguments); });
}

Exprs expect_alive(OpContext& op) {
  ops::assert_that(op[0], ErrorCode::InvalidArgument,
                   format("'{}' has no value: it lies on a branch that was not taken", op.node().name));
  return op[1];
}

Exprs frame_loop(OpContext& op) {
  const auto count = static_cast<size_t>(op.attr<int>("variable_count"));
  Exprs initial = op.inputs().sub(0, count);
  for (Expr& value : initial) {
    if (value && value.type().dtype == DType::Reference) value = op.builder().read(value);
  }
  const Exprs invariants = op.inputs().sub(count);
  const auto run = [&](std::string_view part, Exprs arguments) {
    arguments.append(invariants);
    return op.call(op.attr<Subgraph>(part), arguments);
  };
  const auto body = [&](const Exprs& values) { return run("body", values); };
  if (op.attr<Subgraph>("cond")->outputs().size() == 1) {
    const auto goes_on = [&](const Exprs& values) { return run("cond", values)[0]; };
    return run("exit", ops::while_loop(initial, goes_on, body));
  }
  // The condition must run once a trip, so what it shares with the body is carried, after its verdict.
  const auto judged = [&](const Exprs& values) {
    Exprs carried = run("cond", values);
    carried.append(values);
    return carried;
  };
  const Exprs last = ops::while_loop(
      judged(initial), [](const Exprs& carried) { return carried[0]; },
      [&](const Exprs& carried) { return judged(body(carried.sub(1))); });
  return run("exit", last.sub(1));
}

constexpr auto kOps = std::to_array<OpDef>({
    {"PartitionedCall(args: Tin) -> (output: Tout) {Tin: list(type), Tout: list(type), f: func, config: "
     "string = '', config_proto: string = '', executor_type: string = ''}",
     call, OpRole::Calls},
    {"StatefulPartitionedCall(args: Tin) -> (output: Tout) {Tin: list(type), Tout: list(type), f: func, "
     "config: string = '', config_proto: string = '', executor_type: string = ''}",
     call, OpRole::Calls},

    {"BatchFunction(in_tensors: Tin, captured_tensors: Tcaptured) -> (out_tensors: Tout) {f: func, "
     "num_batch_threads: int, max_batch_size: int, batch_timeout_micros: int, max_enqueued_batches: int = "
     "10, allowed_batch_sizes: list(int) = [], container: string = '', shared_name: string = '', "
     "batching_queue: string = '', low_priority_max_batch_size: int = 0, low_priority_batch_timeout_micros: "
     "int = 0, low_priority_allowed_batch_sizes: list(int) = [], low_priority_max_enqueued_batches: int = 0, "
     "mixed_priority_policy: string = 'low_priority_padding_with_max_batch_size', batch_padding_policy: "
     "string = 'PAD_UP', Tin: list(type), Tcaptured: list(type), Tout: list(type), "
     "enable_large_batch_splitting: bool = false}",
     call, OpRole::Calls},
    {"If(cond: Tcond, input: Tin) -> (output: Tout) {Tcond: type, Tin: list(type), Tout: list(type), "
     "then_branch: func, else_branch: func, output_shapes: list(shape) = []}",
     if_else, OpRole::Calls},
    {"StatelessIf(cond: Tcond, input: Tin) -> (output: Tout) {Tcond: type, Tin: list(type), Tout: "
     "list(type), then_branch: func, else_branch: func, output_shapes: list(shape) = []}",
     if_else, OpRole::Calls},
    {"Case(branch_index: int32, input: Tin) -> (output: Tout) {Tin: list(type), Tout: list(type), branches: "
     "list(func), output_shapes: list(shape) = []}",
     switch_case, OpRole::Calls},
    {"StatelessCase(branch_index: int32, input: Tin) -> (output: Tout) {Tin: list(type), Tout: list(type), "
     "branches: list(func), output_shapes: list(shape) = []}",
     switch_case, OpRole::Calls},
    {"While(input: T) -> (output: T) {T: list(type), cond: func, body: func, output_shapes: list(shape) = "
     "[], parallel_iterations: int = 10}",
     while_loop, OpRole::Calls},
    {"StatelessWhile(input: T) -> (output: T) {T: list(type), cond: func, body: func, output_shapes: "
     "list(shape) = [], parallel_iterations: int = 10}",
     while_loop, OpRole::Calls},
    {"For(start: int32, limit: int32, delta: int32, input: T) -> (output: T) {T: list(type), body: func}",
     for_loop, OpRole::Calls},
    {"ToBool(input: T) -> (output: bool) {T: type}", to_bool},

    // Structuring replaces these before anything is lowered.
    {"Switch(data: T, pred: bool) -> (output_false: T, output_true: T) {T: type}", misplaced},
    {"RefSwitch(data: &T, pred: bool) -> (output_false: &T, output_true: &T) {T: type}", misplaced},
    {"_SwitchN(data: T, output_index: int32) -> (outputs: num_outs*T) {num_outs: int, T: type}", misplaced},
    {"Merge(inputs: N*T) -> (output: T, value_index: int32) {T: type, N: int}", misplaced},
    {"RefMerge(inputs: &N*T) -> (output: &T, value_index: int32) {T: type, N: int}", misplaced},
    {"Enter(data: T) -> (output: T) {T: type, frame_name: string, is_constant: bool = false, "
     "parallel_iterations: int = 10}",
     misplaced},
    {"RefEnter(data: &T) -> (output: &T) {T: type, frame_name: string, is_constant: bool = false, "
     "parallel_iterations: int = 10}",
     misplaced},
    {"Exit(data: T) -> (output: T) {T: type}", misplaced},
    {"RefExit(data: &T) -> (output: &T) {T: type}", misplaced},
    {"NextIteration(data: T) -> (output: T) {T: type}", misplaced},
    {"RefNextIteration(data: &T) -> (output: &T) {T: type}", misplaced},
    {"LoopCond(input: bool) -> (output: bool)", forward},
    {"ControlTrigger() -> ()", forward},

    {"_Forward(inputs...) -> (outputs...)", forward, OpRole::Forwards},
    {"_Branch(predicate: bool, inputs...: &T) -> (outputs...) {then: graph, else: graph}", branch,
     OpRole::Calls},
    {"_ExpectAlive(is_alive: bool, value: T) -> (output: T)", expect_alive},
    {"_Loop(inputs...: &T) -> (outputs...) {variable_count: int, cond: graph, body: graph, exit: graph}",
     frame_loop, OpRole::Calls},
});

}  // namespace

std::span<const OpDef> control_flow_ops() { return kOps; }

}  // namespace weir::tensorflow
