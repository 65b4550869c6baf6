// The block LSTM and GRU ops, which give every gate's value as well as the state, and their gradients.

#include <array>

#include "formats/tensorflow/ops/backprop.h"
#include "formats/tensorflow/ops/families.h"
#include "formats/tensorflow/ops/operands.h"
#include "ops/gradients/derivative.h"
#include "ops/layers.h"
#include "ops/list.h"
#include "ops/loops.h"

namespace weir::tensorflow {
namespace {

using namespace ops;

constexpr int kCellStateOutput = 1;
constexpr int kHiddenOutput = 6;

/// The second version of the op swaps two gates, and has no forget bias.
enum class GateOrder : uint8_t { CellBeforeForget, ForgetBeforeCell };

/// The inputs x, cs_prev, h_prev, w, wci, wcf, wco and b, which lie side by side in each LSTM op.
struct Lstm {
  Lstm(const OpContext& op, GateOrder order, const Exprs& in)
      : op(op), order(order), x(in[0]), weights(in[3]), peepholes(in.sub(4, 7)), bias(in[7]) {}

  /// The input's share of the gates, which does not depend on the state.
  Expr projected_input() const { return matmul(x, slice(weights, 0, 0, x.dim(-1))) + bias; }

  /// The op's seven outputs for one step, or for many if all the arguments have a time axis. A gradient op is
  /// not told the forget bias or the clipping, so it supplies the first six as they were `saved`.
  Exprs cell(Expr projected, Expr old_cell, Expr old_hidden, const Exprs& saved = {}) const {
    const auto activate = [&](ElementOp function, Expr sum, int output) {
      if (saved.empty()) return function == ElementOp::Tanh ? tanh(sum) : sigmoid(sum);
      return as_saved(sum * gradients::derivative(function, {}, saved[output]), saved[output]);
    };
    const auto open_gate = [&](Expr gate, Expr state, int peephole, int output) {
      return activate(ElementOp::Sigmoid,
                      op.attr<bool>("use_peephole") ? gate + state * peepholes[peephole] : gate, output);
    };
    Exprs gates = split_evenly(projected + matmul(old_hidden, slice(weights, 0, x.dim(-1), kPastEnd)), -1, 4);
    if (order == GateOrder::CellBeforeForget) {
      std::swap(gates[1], gates[2]);
      if (saved.empty()) gates[1] = gates[1] + op.attr<double>("forget_bias");
    }
    const Expr input = open_gate(gates[0], old_cell, 0, 0);
    const Expr forget = open_gate(gates[1], old_cell, 1, 2);
    const Expr candidate = activate(ElementOp::Tanh, gates[2], 4);
    Expr state = candidate * input + old_cell * forget;
    if (!saved.empty()) {
      state = as_saved(state, saved[kCellStateOutput]);
    } else if (const auto bound = op.attr<double>("cell_clip"); bound > 0) {
      state = clip(state, like(state, -bound), like(state, bound));
    }
    const Expr output = open_gate(gates[3], state, 2, 3);
    const Expr squashed = activate(ElementOp::Tanh, state, 5);
    return {input, state, forget, output, candidate, squashed, squashed * output};
  }

  const OpContext& op;
  GateOrder order;
  Expr x;
  Expr weights;
  Exprs peepholes;
  Expr bias;
};

Exprs lstm_step(OpContext& op) {
  const Lstm lstm(op, GateOrder::CellBeforeForget, op.inputs());
  return lstm.cell(lstm.projected_input(), op[1], op[2]);
}

Exprs lstm_step_gradient(OpContext& op) {
  const Exprs saved = op.inputs().sub(8, 14);
  const auto forward = [&](const Exprs& in) {
    Lstm lstm(op, GateOrder::CellBeforeForget, op.inputs());
    lstm.peepholes = in.sub(2);
    const Exprs results = lstm.cell(in[1], in[0], op[2], saved);
    return Exprs{results[kCellStateOutput], results[kHiddenOutput]};
  };
  const Expr projected = Lstm(op, GateOrder::CellBeforeForget, op.inputs()).projected_input();
  return pull_back({op[1], projected, op[4], op[5], op[6]}, forward, op.inputs().sub(14));
}

/// Zeros from the step at which the op stops.
Expr until_last_step(const OpContext& op, Expr sequence) {
  return where(along_axis(less(arange(dim_of(sequence, 0)), op[0]), sequence, 0), sequence,
               like(sequence, 0));
}

template <GateOrder kOrder>
Exprs lstm_sequence_gradient(OpContext& op) {
  const auto forward = [&](const Exprs& in) {
    const Lstm lstm(op, kOrder, in);
    Exprs sequences{lstm.projected_input()};
    for (const Expr saved : op.inputs().sub(9, 15)) sequences.push_back(until_last_step(op, saved));
    const auto step = [&](const Exprs& state, const Exprs& rows) {
      const Exprs next = lstm.cell(rows[0], state[0], state[1], rows.sub(1));
      return Exprs{next[kCellStateOutput], next[kHiddenOutput], next[kCellStateOutput], next[kHiddenOutput]};
    };
    return scan(in.sub(1, 3), sequences, 2, step).sub(2);
  };
  return pull_back(op.inputs().sub(1, 9), forward,
                   {until_last_step(op, op[16]), until_last_step(op, op[17])});
}

/// The loop keeps only the states. The gates follow from them all at once, if anything wants them.
template <GateOrder kOrder>
Exprs lstm_sequence(OpContext& op) {
  expect_outputs_like(op, op[1]);
  const Expr steps = op[0];
  const Lstm lstm(op, kOrder, op.inputs().sub(1));
  const Expr projected = lstm.projected_input();
  const Expr time = dim_of(projected, 0);
  const Expr history = list_reserve(time, projected.dtype(), op[2].static_dims());
  const Exprs final_values = while_loop(
      {op.builder().index(0), op[2], op[3], history, history},
      [&](const Exprs& carried) { return less(carried[0], steps); },
      [&](const Exprs& carried) -> Exprs {
        const Expr step = carried[0];
        const Exprs next = lstm.cell(gather(projected, step, 0), carried[1], carried[2]);
        const Expr cell = next[kCellStateOutput];
        const Expr hidden = next[kHiddenOutput];
        return {step + 1, cell, hidden, list_set(carried[3], step, cell), list_set(carried[4], step, hidden)};
      });
  const Expr cells = list_stack(final_values[3]);
  const Expr hiddens = list_stack(final_values[4]);

  const auto delayed = [](Expr first, Expr sequence) {
    return slice(concat({expand_dims(first, {0}), sequence}, 0), 0, 0, -1);
  };
  Exprs results = lstm.cell(projected, delayed(op[2], cells), delayed(op[3], hiddens));
  for (Expr& result : results) result = until_last_step(op, result);
  results[kCellStateOutput] = cells;
  results[kHiddenOutput] = hiddens;
  return results;
}

Exprs gru_cell(const OpContext& op, Expr x, Expr hidden, Expr candidate_bias, Expr gate_bias) {
  const Exprs gates = split_evenly(sigmoid(matmul(concat({x, hidden}, 1), op[2]) + gate_bias), 1, 2);
  const Expr reset = gates[0];
  const Expr update = gates[1];
  const Expr candidate = tanh(matmul(concat({x, hidden * reset}, 1), op[3]) + candidate_bias);
  return {reset, update, candidate, update * (hidden - candidate) + candidate};
}

Exprs gru_step(OpContext& op) { return gru_cell(op, op[0], op[1], op[5], op[4]); }

/// The gradients of the sums before each activation are those of a bias for each example.
Exprs gru_step_gradient(OpContext& op) {
  const auto for_each_example = [&](Expr bias) {
    return broadcast_to(bias, join_ints({dim_of(op[0], 0), shape_of(bias)}));
  };
  const auto forward = [&](const Exprs& in) { return gru_cell(op, in[0], in[1], in[2], in[3]).sub(3); };
  return pull_back({op[0], op[1], for_each_example(op[5]), for_each_example(op[4])}, forward, op[9]);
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
    {"LSTMBlockCellGrad(x: T, cs_prev: T, h_prev: T, w: T, wci: T, wcf: T, wco: T, b: T, i: T, cs: T, f: T, "
     "o: T, ci: T, co: T, cs_grad: T, h_grad: T) -> (cs_prev_grad: T, dicfo: T, wci_grad: T, wcf_grad: T, "
     "wco_grad: T) {use_peephole: bool, T: type}",
     lstm_step_gradient},
    {"BlockLSTMGrad(seq_len_max: int64, x: T, cs_prev: T, h_prev: T, w: T, wci: T, wcf: T, wco: T, b: T, i: "
     "T, cs: T, f: T, o: T, ci: T, co: T, h: T, cs_grad: T, h_grad: T) -> (x_grad: T, cs_prev_grad: T, "
     "h_prev_grad: T, w_grad: T, wci_grad: T, wcf_grad: T, wco_grad: T, b_grad: T) {use_peephole: bool, T: "
     "type}",
     lstm_sequence_gradient<GateOrder::CellBeforeForget>},
    {"BlockLSTMGradV2(seq_len_max: int64, x: T, cs_prev: T, h_prev: T, w: T, wci: T, wcf: T, wco: T, b: T, "
     "i: T, cs: T, f: T, o: T, ci: T, co: T, h: T, cs_grad: T, h_grad: T) -> (x_grad: T, cs_prev_grad: T, "
     "h_prev_grad: T, w_grad: T, wci_grad: T, wcf_grad: T, wco_grad: T, b_grad: T) {use_peephole: bool, T: "
     "type}",
     lstm_sequence_gradient<GateOrder::ForgetBeforeCell>},
    {"GRUBlockCellGrad(x: T, h_prev: T, w_ru: T, w_c: T, b_ru: T, b_c: T, r: T, u: T, c: T, d_h: T) -> (d_x: "
     "T, d_h_prev: T, d_c_bar: T, d_r_bar_u_bar: T) {T: type}",
     gru_step_gradient},
});

}  // namespace

std::span<const OpDef> recurrent_block_ops() { return kOps; }

}  // namespace weir::tensorflow
