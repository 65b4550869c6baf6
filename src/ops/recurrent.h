#pragma once

#include <functional>
#include <vector>

#include "ops/builder.h"

namespace weir::ops {

/// One direction of a recurrent layer over a whole sequence. `gates` is 4 for an LSTM, in the order input,
/// forget, cell, output; 3 for a GRU, in the order update, reset, candidate; and 1 for a plain RNN.
/// The usual forms run as one kernel, and the others as a loop.
struct Recurrent {
  Expr x;                  ///< `[time, batch, inputs]`
  Expr input_weights;      ///< `[inputs, gates * hidden]`
  Expr recurrent_weights;  ///< `[hidden, gates * hidden]`

  // All that follows is optional.
  Expr bias;  ///< `[gates * hidden]`
  Expr h;     ///< `[batch, hidden]`
  Expr c;     ///< `[batch, hidden]`, for an LSTM.
  /// `[batch]`. Past its length a row's state stays as it is and its outputs are zero.
  Expr lengths;
  /// Runs from each row's end to its start. Outputs stay at the positions of their inputs.
  bool reverse = false;
  /// Replaces the defaults: (sigmoid, tanh, tanh) for an LSTM, (sigmoid, tanh) for a GRU, (tanh) for an RNN.
  std::vector<std::function<Expr(Expr)>> activations;
  /// If positive, bounds each gate before its activation.
  double clip = 0;

  /// `[3 * hidden]`, for an LSTM's input, forget and output gates.
  Expr peepholes;
  /// An LSTM's forget gate is one less its input gate.
  bool couples_gates = false;

  /// A GRU applies its reset gate after the recurrent product, not before.
  bool linear_before_reset = false;
  /// `[hidden]`, added to the candidate's recurrent product where `linear_before_reset`.
  Expr candidate_bias;
};

struct RecurrentResult {
  Expr y;  ///< `[time, batch, hidden]`
  Expr h;
  Expr c;
};

RecurrentResult lstm(const Recurrent& layer);
RecurrentResult gru(const Recurrent& layer);
RecurrentResult rnn(const Recurrent& layer);

/// What `prim::kRecurrence` gives for these inputs, spelled out as a loop.
Exprs recurrence_as_loop(const Exprs& inputs, const Attributes& attributes);

/// Cuts `axis` into `order.size()` equal blocks. Block `i` of the result is block `order[i]` of `x`.
Expr reorder_gates(Expr x, int64_t axis, const Dims& order);

}  // namespace weir::ops

namespace weir::prim {

/// The steps of a recurrent layer. Its input product is a `kMatMul` of its own, over all of time.
/// Attribute: "cell", a `Cell` object. Inputs: that product with the bias, the recurrent weights, h; then c
/// for an LSTM, or the candidate's bias for `GruResetAfter`; then perhaps int64 lengths. Results: y, h, and c
/// for an LSTM.
extern const Primitive kRecurrence;

}  // namespace weir::prim
