#include "ops/recurrent.h"

#include <optional>

#include "base/check.h"
#include "kernels/dense/recurrence.h"
#include "ops/control.h"
#include "ops/elementwise.h"
#include "ops/elementwise_primitives.h"
#include "ops/list.h"
#include "ops/movement.h"
#include "ops/products.h"

namespace weir::ops {
namespace {

void expect_shape(Expr x, const Dims& shape, std::string_view name) {
  check(!x || x.shape().is_compatible_with(shape), "expected {} of shape {}, but got {}", name, Shape(shape),
        x ? x.shape() : Shape());
}

/// Checks the layer and fills in its defaults.
Recurrent completed(Recurrent layer, CellKind kind) {
  check(layer.x.rank() == 3, "expected a sequence [time, batch, inputs], but got {}", layer.x.shape());
  check(is_float(layer.x.dtype()), "a recurrent layer needs floats, but got {}", layer.x.dtype());
  const int64_t batch = layer.x.dims()[1];
  const int64_t hidden = layer.recurrent_weights.dim(0);
  const int64_t width = checked_multiply(gate_count(kind), hidden);
  expect_shape(layer.input_weights, {layer.x.dims()[2], width}, "input weights");
  expect_shape(layer.recurrent_weights, {hidden, width}, "recurrent weights");
  expect_shape(layer.bias, {width}, "a bias");
  expect_shape(layer.h, {batch, hidden}, "a hidden state");
  expect_shape(layer.c, {batch, hidden}, "a cell state");
  expect_shape(layer.lengths, {batch}, "sequence lengths");
  expect_shape(layer.peepholes, {3 * hidden}, "peepholes");
  expect_shape(layer.candidate_bias, {hidden}, "a candidate bias");

  const Expr zero = like(layer.x, 0);
  const Expr state_shape = join_ints({dim_of(layer.x, 1), layer.x.builder().index(hidden)});
  if (!layer.h) layer.h = broadcast_to(zero, state_shape);
  if (!layer.c && kind == CellKind::Lstm) layer.c = broadcast_to(zero, state_shape);
  if (!layer.candidate_bias && kind == CellKind::GruResetAfter)
    layer.candidate_bias = broadcast_to(zero, Dims{hidden});
  const int64_t time = layer.x.dims()[0];
  if (layer.lengths && time != kUnknownDim && layer.lengths.is_all(static_cast<double>(time)))
    layer.lengths = {};
  if (layer.lengths) layer.lengths = cast(layer.lengths, DType::Int64);

  std::vector<std::function<Expr(Expr)>> usual = {tanh};
  if (kind != CellKind::Rnn) usual.insert(usual.begin(), sigmoid);
  if (kind == CellKind::Lstm) usual.emplace_back(tanh);
  if (layer.activations.empty()) layer.activations = usual;
  check(layer.activations.size() == usual.size(), "expected {} activations, but got {}", usual.size(),
        layer.activations.size());
  return layer;
}

/// Takes the constant out of `x op constant`, if that is what `x` is.
std::optional<double> peel(Expr& x, ElementOp op) {
  for (int side = 0; side < 2 && is(x, op); ++side) {
    const Expr constant = x.input(side);
    if (!constant.is_constant() || constant.rank() != 0) continue;
    x = x.input(1 - side);
    return constant.to_double();
  }
  return std::nullopt;
}

/// What a kernel knows `function` as, found by applying it to `probe`.
std::optional<Activation> identify(const std::function<Expr(Expr)>& function, Expr probe) {
  if (probe.is_constant()) return std::nullopt;
  Expr result = function(probe);
  if (result == probe) return Activation{};
  if (result == sigmoid(probe)) return Activation{Activation::Kind::Sigmoid};
  if (result == tanh(probe)) return Activation{Activation::Kind::Tanh};
  if (result == relu(probe)) return Activation::relu();
  if (peel(result, ElementOp::Minimum) != 1.0 || peel(result, ElementOp::Maximum) != 0.0) return std::nullopt;
  const auto beta = static_cast<float>(peel(result, ElementOp::Add).value_or(0));
  const auto alpha = static_cast<float>(peel(result, ElementOp::Multiply).value_or(1));
  return result == probe ? std::optional(Activation{Activation::Kind::HardSigmoid, alpha, beta})
                         : std::nullopt;
}

/// The reverse of `identify`.
Expr spelled_out(const Activation& activation, Expr x) {
  if (activation.kind == Activation::Kind::None) return x;
  if (activation.kind == Activation::Kind::Sigmoid) return sigmoid(x);
  if (activation.kind == Activation::Kind::Tanh) return tanh(x);
  if (activation.kind == Activation::Kind::HardSigmoid)
    return hard_sigmoid(x, activation.alpha, activation.beta);
  return activation == Activation::relu() ? relu(x) : activate(x, activation);
}

std::optional<Cell> kernel_cell(const Recurrent& layer, CellKind kind, Expr projected) {
  if (projected.dtype() == DType::Float64 || layer.clip > 0 || layer.couples_gates) return std::nullopt;
  if (layer.peepholes && !layer.peepholes.is_all(0)) return std::nullopt;
  const std::optional<Activation> candidate = identify(layer.activations.back(), projected);
  if (!candidate) return std::nullopt;
  if (kind == CellKind::Rnn) return Cell{.kind = kind, .candidate = *candidate, .reverse = layer.reverse};
  const std::optional<Activation> gate = identify(layer.activations[0], projected);
  if (!gate || identify(layer.activations[1], projected) != candidate) return std::nullopt;
  return Cell{kind, *gate, *candidate, layer.reverse};
}

RecurrentResult as_kernel(const Recurrent& layer, const Cell& cell, Expr projected) {
  Exprs inputs{projected, layer.recurrent_weights, layer.h};
  if (cell.kind == CellKind::Lstm) inputs.push_back(layer.c);
  if (cell.kind == CellKind::GruResetAfter) inputs.push_back(layer.candidate_bias);
  if (layer.lengths) inputs.push_back(layer.lengths);
  const Exprs results =
      projected.builder().apply_all(prim::kRecurrence, inputs, {{"cell", Attribute::object(cell)}});
  return {results[0], results[1], cell.kind == CellKind::Lstm ? results[2] : Expr()};
}

Expr activated(const Recurrent& layer, int function, Expr x) {
  if (layer.clip > 0) x = clip(x, like(x, -layer.clip), like(x, layer.clip));
  return layer.activations[function](x);
}

Exprs lstm_step(const Recurrent& layer, Expr projected, Expr h, Expr c) {
  const Exprs gates = split_evenly(projected + matmul(h, layer.recurrent_weights), 1, 4);
  const Exprs peepholes = layer.peepholes ? split_evenly(layer.peepholes, 0, 3) : Exprs();
  const auto gate = [&](int index, int peephole, Expr cell) {
    return activated(layer, 0, layer.peepholes ? gates[index] + peepholes[peephole] * cell : gates[index]);
  };
  const Expr input = gate(0, 0, c);
  const Expr forget = layer.couples_gates ? 1.0 - input : gate(1, 1, c);
  const Expr cell = forget * c + input * activated(layer, 1, gates[2]);
  return {gate(3, 2, cell) * layer.activations[2](cell), cell};
}

Expr gru_step(const Recurrent& layer, Expr projected, Expr h) {
  const Exprs gates = split_evenly(projected, 1, 3);
  const Exprs weights = split_evenly(layer.recurrent_weights, 1, 3);
  const Expr update = activated(layer, 0, gates[0] + matmul(h, weights[0]));
  const Expr reset = activated(layer, 0, gates[1] + matmul(h, weights[1]));
  const Expr recurrent = layer.linear_before_reset ? reset * (matmul(h, weights[2]) + layer.candidate_bias)
                                                   : matmul(reset * h, weights[2]);
  return (1.0 - update) * activated(layer, 1, gates[2] + recurrent) + update * h;
}

Exprs next_state(const Recurrent& layer, CellKind kind, Expr projected, const Exprs& state) {
  if (kind == CellKind::Lstm) return lstm_step(layer, projected, state[0], state[1]);
  if (kind == CellKind::Rnn)
    return activated(layer, 0, projected + matmul(state[0], layer.recurrent_weights));
  return gru_step(layer, projected, state[0]);
}

RecurrentResult as_loop(const Recurrent& layer, CellKind kind, Expr projected) {
  Builder& builder = projected.builder();
  const Expr steps = dim_of(projected, 0);
  const Dims state_shape{projected.dims()[1], layer.recurrent_weights.dim(0)};
  Exprs initial{builder.index(0), list_reserve(steps, projected.dtype(), state_shape), layer.h};
  if (kind == CellKind::Lstm) initial.push_back(layer.c);
  const auto goes_on = [&](const Exprs& values) { return less(values[0], steps); };
  const Exprs last = while_loop(initial, goes_on, [&](const Exprs& values) {
    const Expr time = layer.reverse ? steps - 1.0 - values[0] : values[0];
    const Exprs state = values.sub(2);
    Exprs next = next_state(layer, kind, gather(projected, time, 0), state);
    Expr y = next[0];
    if (layer.lengths) {
      const Expr is_live = expand_dims(less(time, layer.lengths), {1});
      y = where(is_live, y, like(y, 0));
      for (size_t index = 0; index < next.size(); ++index)
        next[index] = where(is_live, next[index], state[index]);
    }
    next.insert(next.begin(), {values[0] + 1.0, list_set(values[1], time, y)});
    return next;
  });
  return {list_stack(last[1], state_shape), last[2], kind == CellKind::Lstm ? last[3] : Expr()};
}

RecurrentResult build(const Recurrent& given, CellKind kind) {
  const Recurrent layer = completed(given, kind);
  Expr projected = matmul(layer.x, layer.input_weights);
  if (layer.bias) projected = projected + layer.bias;
  const std::optional<Cell> cell = kernel_cell(layer, kind, projected);
  return cell ? as_kernel(layer, *cell, projected) : as_loop(layer, kind, projected);
}

}  // namespace

RecurrentResult lstm(const Recurrent& layer) { return build(layer, CellKind::Lstm); }

RecurrentResult gru(const Recurrent& layer) {
  return build(layer, layer.linear_before_reset ? CellKind::GruResetAfter : CellKind::Gru);
}

RecurrentResult rnn(const Recurrent& layer) { return build(layer, CellKind::Rnn); }

Exprs recurrence_as_loop(const Exprs& inputs, const Attributes& attributes) {
  const Cell& cell = attributes.object<Cell>("cell");
  Recurrent layer{.recurrent_weights = inputs[1], .h = inputs[2], .reverse = cell.reverse};
  layer.linear_before_reset = cell.kind == CellKind::GruResetAfter;
  if (cell.kind == CellKind::Lstm) layer.c = inputs[3];
  if (layer.linear_before_reset) layer.candidate_bias = inputs[3];
  if (is_integer(inputs.back().dtype())) layer.lengths = inputs.back();
  const auto candidate = std::bind_front(spelled_out, cell.candidate);
  layer.activations = {std::bind_front(spelled_out, cell.kind == CellKind::Rnn ? cell.candidate : cell.gate),
                       candidate, candidate};
  const RecurrentResult result = as_loop(layer, cell.kind, inputs[0]);
  return result.c ? Exprs{result.y, result.h, result.c} : Exprs{result.y, result.h};
}

Expr reorder_gates(Expr x, int64_t axis, const Dims& order) {
  const Exprs blocks = split_evenly(x, axis, order.size());
  Exprs ordered;
  for (const int64_t block : order) ordered.push_back(blocks[block]);
  return concat(ordered, axis);
}

}  // namespace weir::ops
