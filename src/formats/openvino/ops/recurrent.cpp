#include "ops/recurrent.h"

#include <absl/strings/ascii.h>

#include <array>

#include "formats/openvino/ops/arguments.h"
#include "formats/openvino/ops/families.h"
#include "ops/vocabulary.h"

namespace weir::openvino {
namespace {

enum class Cell : uint8_t { Rnn, Gru, Lstm };

/// One direction's operands, as a cell op takes them. `c`, `bias` and `peepholes` may be null.
struct Operands {
  Expr h;
  Expr c;
  Expr input_weights;
  Expr recurrent_weights;
  Expr bias;
  Expr peepholes;
};

std::function<Expr(Expr)> activation_named(const std::string& name) {
  if (name == "sigmoid") return ops::sigmoid;
  if (name == "tanh") return ops::tanh;
  if (name == "relu") return ops::relu;
  unsupported("the activation '{}'", name);
}

std::vector<std::function<Expr(Expr)>> activations_of(const OpContext& op) {
  std::vector<std::function<Expr(Expr)>> functions;
  for (const std::string& name : op.attr<std::vector<std::string>>("activations")) {
    functions.push_back(activation_named(absl::AsciiStrToLower(name)));
  }
  return functions;
}

/// `layer` comes with its time-first input, lengths and direction.
ops::RecurrentResult run(const OpContext& op, Cell cell, const Operands& operands, ops::Recurrent layer) {
  // An LSTM's gates are stored as forget, input, cell, output.
  const auto in_order = [cell](Expr x) {
    return x && cell == Cell::Lstm ? ops::reorder_gates(x, 0, {1, 0, 2, 3}) : x;
  };
  layer.input_weights = ops::matrix_transpose(in_order(operands.input_weights));
  layer.recurrent_weights = ops::matrix_transpose(in_order(operands.recurrent_weights));
  layer.bias = in_order(operands.bias);
  layer.h = operands.h;
  layer.c = operands.c;
  layer.activations = activations_of(op);
  // A bidirectional layer may list them twice, but the first ones serve both directions.
  const size_t needed = cell == Cell::Lstm ? 3 : cell == Cell::Gru ? 2 : 1;
  if (layer.activations.size() > needed) layer.activations.resize(needed);
  layer.clip = op.attr<double>("clip");
  if (cell == Cell::Rnn) return ops::rnn(layer);
  if (cell == Cell::Gru) {
    layer.linear_before_reset = op.attr<bool>("linear_before_reset");
    if (layer.linear_before_reset && layer.bias) {
      const int64_t hidden = operands.recurrent_weights.dim(-1);
      const Exprs parts = ops::split(layer.bias, 0, std::array{3 * hidden, hidden});
      layer.bias = parts[0];
      layer.candidate_bias = parts[1];
    }
    return ops::gru(layer);
  }
  // Peepholes are stored as input, output, forget.
  if (operands.peepholes) layer.peepholes = ops::reorder_gates(operands.peepholes, 0, {0, 2, 1});
  layer.couples_gates = op.has("input_forget") && op.attr<bool>("input_forget");
  return ops::lstm(layer);
}

template <Cell kCell>
Exprs one_step(OpContext& op) {
  const Operands operands = kCell == Cell::Lstm ? Operands{op[1], op[2], op[3], op[4], op[5], op[6]}
                                                : Operands{op[1], {}, op[2], op[3], op[4]};
  const ops::RecurrentResult result = run(op, kCell, operands, {.x = ops::expand_dims(op[0], {0})});
  return kCell == Cell::Lstm ? Exprs{result.h, result.c} : Exprs{result.h};
}

/// Batch comes first: X is `[batch, time, inputs]`, and Y `[batch, directions, time, hidden]`.
Exprs sequence(const OpContext& op, Cell cell) {
  const auto reversals = choose<std::vector<bool>>(
      op, "direction", {{"forward", {false}}, {"reverse", {true}}, {"bidirectional", {false, true}}});
  const int lengths = cell == Cell::Lstm ? 3 : 2;
  Exprs y;
  Exprs h;
  Exprs c;
  for (int direction = 0; direction < std::ssize(reversals); ++direction) {
    const Operands operands{.h = ops::take(op[1], 1, direction),
                            .c = cell == Cell::Lstm ? ops::take(op[2], 1, direction) : Expr{},
                            .input_weights = ops::take(op[lengths + 1], 0, direction),
                            .recurrent_weights = ops::take(op[lengths + 2], 0, direction),
                            .bias = ops::take(op[lengths + 3], 0, direction)};
    const ops::RecurrentResult result =
        run(op, cell, operands,
            {.x = ops::move_axis(op[0], 1, 0), .lengths = op[lengths], .reverse = reversals[direction]});
    y.push_back(ops::move_axis(result.y, 0, 1));
    h.push_back(result.h);
    c.push_back(result.c);
  }
  Exprs outputs{ops::stack(y, 1), ops::stack(h, 1)};
  if (cell == Cell::Lstm) outputs.push_back(ops::stack(c, 1));
  return outputs;
}

#define WEIR_CELL_ATTRIBUTES                                                           \
  "hidden_size: int, activations: list(string) = [], activations_alpha: list(float), " \
  "activations_beta: list(float), clip: float = 0"

constexpr auto kOps = std::to_array<OpDef>({
    {"RNNCell(X, H, W, R, B?) -> (Ho) {" WEIR_CELL_ATTRIBUTES "}", one_step<Cell::Rnn>},
    {"GRUCell(X, H, W, R, B?) -> (Ho) {" WEIR_CELL_ATTRIBUTES ", linear_before_reset: bool = false}",
     one_step<Cell::Gru>},
    {"LSTMCell(X, H, C, W, R, B?, P?) -> (Ho, Co) {" WEIR_CELL_ATTRIBUTES
     ", weights_format: string, input_forget: bool}",
     one_step<Cell::Lstm>},
    {"RNNSequence(X, H, lengths, W, R, B) -> (Y, Ho) {" WEIR_CELL_ATTRIBUTES ", direction: string}",
     [](OpContext& op) { return sequence(op, Cell::Rnn); }},
    {"GRUSequence(X, H, lengths, W, R, B) -> (Y, Ho) {" WEIR_CELL_ATTRIBUTES
     ", direction: string, linear_before_reset: bool = false}",
     [](OpContext& op) { return sequence(op, Cell::Gru); }},
    {"LSTMSequence(X, H, C, lengths, W, R, B) -> (Y, Ho, Co) {" WEIR_CELL_ATTRIBUTES ", direction: string}",
     [](OpContext& op) { return sequence(op, Cell::Lstm); }},
});

#undef WEIR_CELL_ATTRIBUTES

}  // namespace

std::span<const OpDef> recurrent_ops() { return kOps; }

}  // namespace weir::openvino
