#include <algorithm>
#include <array>
#include <cctype>
#include <functional>

#include "formats/onnx/ops/arguments.h"
#include "ops/recurrent.h"

namespace weir::onnx {
namespace {

using Activation = std::function<Expr(Expr)>;

/// Hands out a list attribute's entries to the activations that take one.
class Parameters {
 public:
  Parameters(const OpContext& op, std::string_view name)
      : values_(op.has(name) ? op.attr<std::vector<double>>(name) : std::vector<double>()) {}
  double next_or(double fallback) { return used_ < values_.size() ? values_[used_++] : fallback; }

 private:
  std::vector<double> values_;
  size_t used_ = 0;
};

Activation activation_named(const std::string& name, Parameters& alphas, Parameters& betas) {
  if (name == "relu") return relu;
  if (name == "tanh") return ops::tanh;
  if (name == "sigmoid") return sigmoid;
  if (name == "softsign") return softsign;
  if (name == "softplus") return softplus;
  if (name == "elu") return [alpha = alphas.next_or(1)](Expr x) { return elu(x, alpha); };
  if (name == "leakyrelu")
    return [alpha = alphas.next_or(0.01)](Expr x) { return leaky_relu(x, like(x, alpha)); };
  if (name == "thresholdedrelu")
    return [alpha = alphas.next_or(1)](Expr x) { return thresholded_relu(x, alpha); };
  if (name == "hardsigmoid") {
    return [alpha = alphas.next_or(0.2), beta = betas.next_or(0.5)](Expr x) {
      return hard_sigmoid(x, alpha, beta);
    };
  }
  if (name == "affine") {
    return [alpha = alphas.next_or(1), beta = betas.next_or(0)](Expr x) { return x * alpha + beta; };
  }
  if (name == "scaledtanh") {
    return
        [alpha = alphas.next_or(1), beta = betas.next_or(1)](Expr x) { return ops::tanh(x * beta) * alpha; };
  }
  unsupported("activation '{}'", name);
}

/// What tells LSTM, GRU and RNN apart.
struct Cell {
  RecurrentResult (*run)(const Recurrent&);
  /// Where the file has each of the core's gates.
  Dims gate_order;
  std::vector<std::string> default_activations;
};

/// For each direction. Empty where they are the defaults, which run as one kernel.
std::vector<std::vector<Activation>> activations_of(const OpContext& op, const Cell& cell, int directions) {
  std::vector<std::vector<Activation>> result(directions);
  if (!op.has("activations")) return result;
  auto names = op.attr<std::vector<std::string>>("activations");
  const size_t count = cell.default_activations.size();
  check(names.size() >= count * directions, "expected {} activations, but got {}", count * directions,
        names.size());
  for (std::string& name : names) {
    std::ranges::transform(name, name.begin(), [](unsigned char letter) { return std::tolower(letter); });
  }
  Parameters alphas(op, "activation_alpha");
  Parameters betas(op, "activation_beta");
  for (int direction = 0; direction < directions; ++direction) {
    const auto own = std::span(names).subspan(direction * count, count);
    if (std::ranges::equal(own, cell.default_activations)) continue;
    for (const std::string& name : own) result[direction].push_back(activation_named(name, alphas, betas));
  }
  return result;
}

/// The weights, state and options of one direction.
Recurrent layer_of(const OpContext& op, const Cell& cell, int direction) {
  const bool batch_first = op.attr<bool>("layout");
  const auto gates = [&](Expr x) { return reorder_gates(x, 0, cell.gate_order); };
  const auto state = [&](Expr x) { return x ? take(x, batch_first ? 1 : 0, direction) : x; };
  Recurrent layer;
  layer.x = batch_first ? transpose(op[0], {1, 0, 2}) : op[0];
  layer.input_weights = matrix_transpose(gates(take(op[1], 0, direction)));
  layer.recurrent_weights = matrix_transpose(gates(take(op[2], 0, direction)));
  layer.lengths = op[4];
  layer.h = state(op[5]);
  layer.c = state(op[6]);
  if (op[7]) layer.peepholes = reorder_gates(take(op[7], 0, direction), 0, {0, 2, 1});
  if (op.has("clip")) layer.clip = op.attr<double>("clip");
  layer.couples_gates = op.has("input_forget") && op.attr<bool>("input_forget");
  layer.linear_before_reset = op.has("linear_before_reset") && op.attr<bool>("linear_before_reset");
  if (op[3]) {
    Exprs biases = split_evenly(take(op[3], 0, direction), 0, 2);
    if (layer.linear_before_reset) {
      const Exprs recurrent = split_evenly(biases[1], 0, 3);
      layer.candidate_bias = recurrent[2];
      biases[1] = concat({recurrent[0], recurrent[1], full_like(recurrent[2], 0)}, 0);
    }
    layer.bias = gates(biases[0] + biases[1]);
  }
  return layer;
}

/// A row with no steps has no last state, and gives zeros.
Expr last_state(Expr state, Expr lengths) {
  return lengths ? where(expand_dims(greater(lengths, like(lengths, 0)), {1}), state, like(state, 0)) : state;
}

Exprs lower_recurrent(const OpContext& op, const Cell& cell) {
  const auto reversals = choice<std::vector<bool>>(
      op, "direction", {{"forward", {false}}, {"reverse", {true}}, {"bidirectional", {false, true}}});
  const auto directions = static_cast<int>(reversals.size());
  expect_rank(op[0], 3, "X");
  const int64_t hidden = op.has("hidden_size") ? op.attr<int64_t>("hidden_size") : kUnknownDim;
  const Shape recurrent_shape = Dims{directions, kUnknownDim, hidden};
  check(op[2].shape().is_compatible_with(recurrent_shape), "R must be {}, but is {}", recurrent_shape,
        op[2].type());

  auto activations = activations_of(op, cell, directions);
  Exprs y;
  Exprs h;
  Exprs c;
  for (int direction = 0; direction < directions; ++direction) {
    Recurrent layer = layer_of(op, cell, direction);
    layer.reverse = reversals[direction];
    layer.activations = std::move(activations[direction]);
    const RecurrentResult result = cell.run(layer);
    y.push_back(result.y);
    h.push_back(last_state(result.h, layer.lengths));
    if (result.c) c.push_back(last_state(result.c, layer.lengths));
  }
  const bool batch_first = op.attr<bool>("layout");
  const int state_axis = batch_first ? 1 : 0;
  Exprs outputs{batch_first ? transpose(stack(y, 1), {2, 0, 1, 3}) : stack(y, 1), stack(h, state_axis)};
  if (!c.empty()) outputs.push_back(stack(c, state_axis));
  return outputs;
}

Exprs lower_lstm(OpContext& op) {
  return lower_recurrent(op, {lstm, {0, 2, 3, 1}, {"sigmoid", "tanh", "tanh"}});
}
Exprs lower_gru(OpContext& op) { return lower_recurrent(op, {gru, {0, 1, 2}, {"sigmoid", "tanh"}}); }
Exprs lower_rnn(OpContext& op) { return lower_recurrent(op, {rnn, {0}, {"tanh"}}); }

#define WEIR_RECURRENT_ATTRIBUTES                                                   \
  "hidden_size: int, direction: string = 'forward', layout: int = 0, clip: float, " \
  "activations: list(string), activation_alpha: list(float), activation_beta: list(float)"

constexpr auto kOps = std::to_array<OpDef>({
    {"LSTM(X: T, W, R, B?, sequence_lens?, initial_h?, initial_c?, P?) -> (Y?: T, Y_h?: T, Y_c?: T) "
     "{input_forget: int = 0, " WEIR_RECURRENT_ATTRIBUTES "}",
     lower_lstm},
    {"GRU(X: T, W, R, B?, sequence_lens?, initial_h?) -> (Y?: T, Y_h?: T) "
     "{linear_before_reset: int = 0, " WEIR_RECURRENT_ATTRIBUTES "}",
     lower_gru},
    {"RNN(X: T, W, R, B?, sequence_lens?, initial_h?) -> (Y?: T, Y_h?: T) {" WEIR_RECURRENT_ATTRIBUTES "}",
     lower_rnn},
});

}  // namespace

std::span<const OpDef> recurrent_ops() { return kOps; }

}  // namespace weir::onnx
