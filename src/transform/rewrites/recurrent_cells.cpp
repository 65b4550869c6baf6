// Recognises one step of an LSTM or a GRU in the products and arithmetic that spell it out.

#include <array>

#include "kernels/dense/recurrence.h"
#include "ops/control.h"
#include "ops/elementwise_primitives.h"
#include "ops/movement.h"
#include "ops/recurrent.h"
#include "transform/rewrites/dense.h"
#include "transform/rewrites/gate_sums.h"

namespace weir::rewrites {
namespace {

using Op = ElementOp;

/// An op whose two operands have its shape, so that nothing broadcasts.
bool is_plain(Expr y, Op op) {
  return is(y, op) && y.input(0).shape() == y.shape() && y.input(1).shape() == y.shape();
}

bool is_candidate(Expr root, Op op) {
  return is_plain(root, op) && root.dtype() == DType::Float32 && root.rank() > 0 && root.dims().back() > 0 &&
         (root.rank() == 2 || root.shape().is_static());
}

std::optional<Gate> sigmoid_gate(Expr y) {
  const Expr activated = before_reshapes(y);
  const auto activation = activation_of(activated.is(prim::kSlice) ? activated.input(0) : activated);
  const bool fits = activation && (activation->kind == Activation::Kind::Sigmoid ||
                                   activation->kind == Activation::Kind::HardSigmoid);
  return fits ? Gate::of(y) : std::nullopt;
}

/// A product with a gate.
struct Gated {
  Gate gate;
  Expr value;

  static std::optional<Gated> of(Expr y) {
    for (int side = 0; side < 2 && is_plain(y, Op::Multiply); ++side) {
      if (std::optional<Gate> gate = sigmoid_gate(y.input(side)))
        return Gated{*std::move(gate), y.input(1 - side)};
    }
    return std::nullopt;
  }
};

/// The step's results, shaped like `root`. `recurrent` has each gate's product with the state.
Exprs build_step(Expr root, const Cell& cell, std::vector<Gate> gates, std::span<const GateTerm> recurrent,
                 Expr extra) {
  const Expr projected = join_gates(std::move(gates));
  if (!projected) return {};
  Exprs inputs{ops::expand_dims(projected, {0}), join_columns(recurrent, root.dim(-1)),
               as_rows(recurrent[0].input)};
  if (extra) inputs.push_back(extra);
  Exprs states =
      root.builder().apply_all(prim::kRecurrence, inputs, {{"cell", Attribute::object(cell)}}).sub(1);
  for (Expr& state : states) state = root.rank() == 2 ? state : ops::reshape(state, root.dims());
  return states;
}

/// Any input as wide as the state would serve one step. A loop needs the one that it carries.
Expr lstm_state_in(const Gate& gate) {
  Expr state;
  for (const GateTerm& term : gate.terms) {
    if (term.input && term.input.dim(-1) == gate.hidden && !(state && state.is(prim::kParameter)))
      state = term.input;
  }
  return state;
}

Exprs lstm_with(Expr root, const Gated& output, const Gated& kept, const Gated& added) {
  const std::optional<Gate> candidate = Gate::of(added.value);
  const Cell cell{CellKind::Lstm, output.gate.activation, *activation_of(output.value)};
  if (!candidate || candidate->activation != cell.candidate || kept.gate.activation != cell.gate ||
      added.gate.activation != cell.gate) {
    return {};
  }
  const Expr h = lstm_state_in(added.gate);
  if (!h) return {};
  std::vector<Gate> gates{added.gate, kept.gate, *candidate, output.gate};
  std::vector<GateTerm> recurrent;
  for (Gate& gate : gates) {
    const std::optional<GateTerm> term = gate.take_product_of(h);
    if (!term) return {};
    recurrent.push_back(*term);
  }
  return build_step(root, cell, std::move(gates), recurrent, as_rows(kept.value));
}

/// `update * h + (1 - update) * candidate`
struct Blend {
  Expr update;
  Expr h;
  Expr candidate;
};

/// `first + second`, as `update * h + (1 - update) * candidate` or `update * (h - candidate) + candidate`.
std::optional<Blend> blend_of(Expr first, Expr second) {
  for (int side = 0; side < 2 && is_plain(first, Op::Multiply); ++side) {
    const Expr update = first.input(side);
    const Expr factor = first.input(1 - side);
    if (is_plain(factor, Op::Subtract) && factor.input(1) == second)
      return Blend{update, factor.input(0), second};
    for (int other = 0; other < 2 && is_plain(second, Op::Multiply); ++other) {
      const Expr rest = second.input(other);
      if (is(rest, Op::Subtract) && rest.input(0).is_all(1) && rest.input(1) == update) {
        return Blend{update, factor, second.input(1 - other)};
      }
    }
  }
  return std::nullopt;
}

/// How the state reaches a GRU's candidate.
struct Reset {
  CellKind kind;
  Gate gate;
  GateTerm product;
  Expr bias;
};

std::optional<Reset> reset_in(const GateTerm& term, Expr h) {
  std::optional<Gated> gated = Gated::of(term.input ? term.input : term.source);
  if (!gated || gated->gate.hidden != h.dim(-1)) return std::nullopt;
  if (term.input) {
    if (before_reshapes(gated->value) != h) return std::nullopt;
    return Reset{CellKind::Gru, std::move(gated->gate), term};
  }
  const std::optional<Gate> sum = Gate::of_sum(gated->value);
  if (!sum || sum->terms.size() != 1 || sum->terms[0].input != h) return std::nullopt;
  return Reset{CellKind::GruResetAfter, std::move(gated->gate), sum->terms[0], sum->bias(h.builder())};
}

Exprs gru_with(Expr root, const Blend& blend) {
  std::optional<Gate> update = sigmoid_gate(blend.update);
  std::optional<Gate> candidate = update ? Gate::of(blend.candidate) : std::nullopt;
  if (!candidate) return {};
  const Expr h = before_reshapes(blend.h);
  std::optional<Reset> reset;
  candidate->take([&](const GateTerm& term) { return (reset = reset_in(term, h)).has_value(); });
  if (!reset || reset->gate.activation != update->activation) return {};
  const std::optional<GateTerm> update_product = update->take_product_of(h);
  const std::optional<GateTerm> reset_product = reset->gate.take_product_of(h);
  if (!update_product || !reset_product) return {};
  return build_step(root, {reset->kind, update->activation, candidate->activation},
                    {*update, reset->gate, *candidate},
                    std::array{*update_product, *reset_product, reset->product}, reset->bias);
}

}  // namespace

Exprs recognize_lstm_cell(Expr root) {
  if (!is_candidate(root, Op::Multiply)) return {};
  const std::optional<Gated> output = Gated::of(root);
  if (!output || !activation_of(output->value)) return {};
  const Expr c = output->value.input(0);
  if (!is_plain(c, Op::Add)) return {};
  const std::array parts{Gated::of(c.input(0)), Gated::of(c.input(1))};
  for (int side = 0; side < 2 && parts[0] && parts[1]; ++side) {
    const Exprs states = lstm_with(root, *output, *parts[side], *parts[1 - side]);
    if (states.empty()) continue;
    Graph::replace_uses(c.value(), states[1].value());
    return states[0];
  }
  return {};
}

Exprs recognize_gru_cell(Expr root) {
  if (!is_candidate(root, Op::Add)) return {};
  for (const int side : {0, 1}) {
    if (const std::optional<Blend> blend = blend_of(root.input(side), root.input(1 - side)))
      return gru_with(root, *blend);
  }
  return {};
}

}  // namespace weir::rewrites
