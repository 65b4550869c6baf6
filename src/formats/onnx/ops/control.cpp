#include <array>

#include "formats/onnx/ops/arguments.h"
#include "formats/onnx/ops/subgraphs.h"
#include "ops/list.h"
#include "ops/loops.h"

namespace weir::onnx {
namespace {

Exprs lower_if(OpContext& op) {
  return cond(
      op[0], [&] { return call_subgraph(op, "then_branch", {}); },
      [&] { return call_subgraph(op, "else_branch", {}); });
}

/// Some exporters declare a body's counter and condition as vectors of one element.
Expr shaped_for(Expr scalar, const Graph& body, size_t input) {
  const bool is_vector = input < body.inputs().size() && body.inputs()[input].type().shape.rank() == 1;
  return is_vector ? expand_dims(scalar, {0}) : scalar;
}

/// The condition is the first carried value.
Exprs lower_loop(OpContext& op) {
  Exprs initial = own_inputs(op);
  if (initial.size() < 2) initial.resize(2);
  const Expr limit = as_index(initial[0]);
  initial = initial.sub(1);
  initial[0] = initial[0] ? as_scalar(initial[0]) : op.builder().scalar(1, DType::Bool);

  const auto body = op.attr<Subgraph>("body");
  const auto goes_on = [&](Expr trip, const Exprs& carried) {
    return limit ? bitwise_and(less(trip, limit), carried[0]) : carried[0];
  };
  const auto advance = [&](Expr trip, const Exprs& carried) {
    // A trip runs only while the condition holds.
    Exprs arguments{shaped_for(trip, *body, 0), shaped_for(like(carried[0], 1), *body, 1)};
    arguments.append(carried.sub(1));
    Exprs next = call_subgraph(op, "body", arguments);
    next[0] = as_scalar(next[0]);
    return next;
  };
  const auto item_count = static_cast<int>(std::ssize(body->outputs()) - std::ssize(initial));
  Exprs results = collect_while(op.builder(), initial, item_count, goes_on, advance);
  for (size_t list = initial.size(); list < results.size(); ++list) results[list] = list_stack(results[list]);
  return results.sub(1);
}

/// One entry of a list attribute that defaults to zeros.
int64_t entry_of(const OpContext& op, std::string_view name, size_t index) {
  if (!op.has(name)) return 0;
  const auto entries = op.attr<std::vector<int64_t>>(name);
  check(index < entries.size(), "{} has too few entries", name);
  return entries[index];
}

/// The carried values are the first `state_count` of `inputs` and of the results.
Exprs scan_once(const OpContext& op, const Exprs& inputs, size_t state_count, int item_count) {
  Exprs sequences = inputs.sub(state_count);
  for (size_t index = 0; index < sequences.size(); ++index) {
    Expr& sequence = sequences[index];
    sequence = move_axis(sequence, entry_of(op, "scan_input_axes", index), 0);
    if (entry_of(op, op.version() < 9 ? "directions" : "scan_input_directions", index) != 0) {
      sequence = reverse(sequence, {0});
    }
  }
  Exprs results =
      scan(inputs.sub(0, state_count), sequences, item_count, [&](Exprs carried, const Exprs& rows) {
        carried.append(rows);
        return call_subgraph(op, "body", carried);
      });
  for (int index = 0; index < item_count; ++index) {
    Expr& stacked = results[state_count + index];
    if (entry_of(op, "scan_output_directions", index) != 0) stacked = reverse(stacked, {0});
    stacked = move_axis(stacked, 0, entry_of(op, "scan_output_axes", index));
  }
  return results;
}

/// Opset 8 has a batch axis before all else, and may have a length for each row.
Exprs scan_batch(const OpContext& op, Exprs inputs, Expr lengths, size_t state_count, int item_count) {
  const Expr longest = dim_of(inputs.back(), 1);
  inputs.push_back(lengths ? lengths : broadcast_to(longest, slice(shape_of(inputs.back()), 0, 0, 1)));
  const auto scan_row = [&](const Exprs& /*carried*/, Exprs row) {
    const Expr length = flattened(cast(row.back(), DType::Int64));
    row.pop_back();
    for (size_t index = state_count; index < row.size(); ++index) {
      row[index] = slice(row[index], {0}, full_like(length, 0), length, {1});
    }
    Exprs results = scan_once(op, row, state_count, item_count);
    for (size_t index = state_count; index < results.size(); ++index) {
      const Expr none = full_like(shape_of(results[index]), 0);
      results[index] = pad(results[index], none, join_ints({longest - length, slice(none, 0, 1, kPastEnd)}));
    }
    return results;
  };
  return scan({}, inputs, static_cast<int>(state_count) + item_count, scan_row);
}

Exprs lower_scan(OpContext& op) {
  const bool has_batch = op.version() < 9;
  const Exprs inputs = own_inputs(op).sub(has_batch ? 1 : 0);
  const auto scanned = op.attr<int64_t>("num_scan_inputs");
  check(scanned > 0 && scanned <= std::ssize(inputs), "num_scan_inputs is {}, but there are {} inputs",
        scanned, inputs.size());
  const size_t state_count = inputs.size() - scanned;
  const auto item_count = static_cast<int>(op.attr<Subgraph>("body")->outputs().size() - state_count);
  return has_batch ? scan_batch(op, inputs, op[0], state_count, item_count)
                   : scan_once(op, inputs, state_count, item_count);
}

Exprs lower_optional(OpContext& op) {
  if (!op[0]) unsupported("an empty optional");
  return op[0];
}

constexpr auto kOps = std::to_array<OpDef>({
    {"If(cond, captures...) -> (outputs...) {then_branch: graph, else_branch: graph}", lower_if,
     OpRole::Calls},
    {"Loop(M?, cond?, v_initial...) -> (v_final_and_scan_outputs...) {body: graph}", lower_loop,
     OpRole::Calls},
    {"Scan(initial_state_and_scan_inputs...) -> (final_state_and_scan_outputs...) "
     "{body: graph, num_scan_inputs: int, directions: list(int), scan_input_axes: list(int), "
     "scan_input_directions: list(int), scan_output_axes: list(int), scan_output_directions: list(int)}",
     lower_scan, OpRole::Calls},
    {"Call(inputs...) -> (outputs...) {function: func}",
     [](OpContext& op) { return op.call(op.attr<FunctionName>(kCalledFunction), op.inputs()); },
     OpRole::Calls},

    // An optional that holds something is that thing.
    {"Optional(input?) -> (output) {type: string}", lower_optional},
    {"OptionalGetElement(input: T) -> (output: T)", lower_optional},
    {"OptionalHasElement(input?) -> (output: bool)",
     [](OpContext& op) -> Exprs { return op.builder().scalar(op[0] ? 1 : 0, DType::Bool); }},
});

}  // namespace

std::span<const OpDef> control_ops() { return kOps; }

}  // namespace weir::onnx
