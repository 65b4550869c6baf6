// The block LSTM and GRU ops, which give every gate's value as well as the state.

#include <array>

#include "formats/tensorflow/ops/families.h"
#include "formats/tensorflow/ops/operands.h"
#include "ops/layers.h"
#include "ops/list.h"

namespace weir::tensorflow {
namespace {

using namespace ops;

constexpr int kCellStateOutput = 1;
constexpr int kHiddenOutput = 6;

/// The second version of the op swaps two gates, and has no forget bias.
enum class GateOrder : uint8_t { CellBeforeForget, ForgetBeforeCell };

Expr named(const OpContext& op, std::string_view name) { return op.argument(name)[0]; }

/// The input's share of the gates, which does not depend on the state.
Expr project_input(const OpContext& op, Expr x) {
  return matmul(x, slice(named(op, "w"), 0, 0, x.dim(-1))) + named(op, "b");
}

/// The op's seven outputs for one step, or for many if all the arguments have a time axis.
Exprs lstm_cell(const OpContext& op, GateOrder order, Expr projected, Expr old_cell, Expr old_hidden) {
  const Expr recurrent_weights = slice(named(op, "w"), 0, named(op, "x").dim(-1), kPastEnd);
  Exprs gates = split_evenly(projected + matmul(old_hidden, recurrent_weights), -1, 4);
  if (order == GateOrder::CellBeforeForget) {
    std::swap(gates[1], gates[2]);
    gates[1] = gates[1] + op.attr<double>("forget_bias");
  }
  const auto open_gate = [&](Expr gate, Expr cell, std::string_view peephole) {
    return sigmoid(op.attr<bool>("use_peephole") ? gate + cell * named(op, peephole) : gate);
  };
  const Expr input = open_gate(gates[0], old_cell, "wci");
  const Expr forget = open_gate(gates[1], old_cell, "wcf");
  const Expr candidate = tanh(gates[2]);
  Expr cell = candidate * input + old_cell * forget;
  if (const auto bound = op.attr<double>("cell_clip"); bound > 0) {
    cell = clip(cell, like(cell, -bound), like(cell, bound));
  }
  const Expr output = open_gate(gates[3], cell, "wco");
  const Expr squashed = tanh(cell);
  return {input, cell, forget, output, candidate, squashed, squashed * output};
}

Exprs lstm_step(OpContext& op) {
  return lstm_cell(op, GateOrder::CellBeforeForget, project_input(op, op[0]), op[1], op[2]);
}

/// The loop keeps only the states. The gates follow from them all at once, if anything wants them.
template <GateOrder kOrder>
Exprs lstm_sequence(OpContext& op) {
  expect_outputs_like(op, op[1]);
  const Expr steps = op[0];
  const Expr projected = project_input(op, op[1]);
  const Expr time = dim_of(projected, 0);
  const Expr history = list_reserve(time, projected.dtype(), op[2].static_dims());
  const Exprs final_values = while_loop(
      {op.builder().index(0), op[2], op[3], history, history},
      [&](const Exprs& carried) { return less(carried[0], steps); },
      [&](const Exprs& carried) -> Exprs {
        const Expr step = carried[0];
        const Exprs next = lstm_cell(op, kOrder, gather(projected, step, 0), carried[1], carried[2]);
        const Expr cell = next[kCellStateOutput];
        const Expr hidden = next[kHiddenOutput];
        return {step + 1, cell, hidden, list_set(carried[3], step, cell), list_set(carried[4], step, hidden)};
      });
  const Expr cells = list_stack(final_values[3]);
  const Expr hiddens = list_stack(final_values[4]);

  const auto delayed = [](Expr first, Expr sequence) {
    return slice(concat({expand_dims(first, {0}), sequence}, 0), 0, 0, -1);
  };
  Exprs results = lstm_cell(op, kOrder, projected, delayed(op[2], cells), delayed(op[3], hiddens));
  const Expr has_run = along_axis(less(arange(time), steps), projected, 0);
  for (Expr& result : results) result = where(has_run, result, like(result, 0));
  results[kCellStateOutput] = cells;
  results[kHiddenOutput] = hiddens;
  return results;
}

Exprs gru_step(OpContext& op) {
  const Expr x = op[0];
  const Expr hidden = op[1];
  const Exprs gates = split_evenly(sigmoid(matmul(concat({x, hidden}, 1), op[2]) + op[4]), 1, 2);
  const Expr reset = gates[0];
  const Expr update = gates[1];
  const Expr candidate = tanh(matmul(concat({x, hidden * reset}, 1), op[3]) + op[5]);
  return {reset, update, candidate, update * (hidden - candidate) + candidate};
}

constexpr auto kOps = std::to_array<OpDef>({
    {"LSTMBlockCell(x: T, cs_prev: T, h_prev: T, w: T, wci: T, wcf: T, wco: T, b: T) -> (i: T, cs: T, "
     "f: T, o: T, ci: T, co: T, h: T) {forget_bias: float = 1.0, cell_clip: float = 3.0, "
     "use_peephole: bool = false, T: type}",
     lstm_step},
    {"BlockLSTM(seq_len_max: int64, x: T, cs_prev: T, h_prev: T, w: T, wci: T, wcf: T, wco: T, b: T) "
     "-> (i: T, cs: T, f: T, o: T, ci: T, co: T, h: T) {forget_bias: float = 1.0, cell_clip: float = 3.0, "
     "use_peephole: bool = false, T: type}",
     lstm_sequence<GateOrder::CellBeforeForget>},
    {"BlockLSTMV2(seq_len_max: int64, x: T, cs_prev: T, h_prev: T, w: T, wci: T, wcf: T, wco: T, b: T) "
     "-> (i: T, cs: T, f: T, o: T, ci: T, co: T, h: T) {cell_clip: float = 0.0, "
     "use_peephole: bool = false, T: type}",
     lstm_sequence<GateOrder::ForgetBeforeCell>},
    {"GRUBlockCell(x: T, h_prev: T, w_ru: T, w_c: T, b_ru: T, b_c: T) -> (r: T, u: T, c: T, h: T) "
     "{T: type}",
     gru_step},
});

}  // namespace

std::span<const OpDef> recurrent_block_ops() { return kOps; }

}  // namespace weir::tensorflow
