#include <array>

#include "formats/openvino/export/exporter.h"
#include "kernels/fourier/fourier.h"
#include "ops/layers.h"
#include "ops/recurrent.h"
#include "ops/vocabulary.h"
#include "transform/export/operands.h"
#include "transform/export/windows.h"

namespace weir::openvino {
namespace {

using Context = const ExportContext&;

Attributes window_attributes(const ops::Window& window) {
  constexpr std::array kPaddings{"explicit", "same_upper", "same_lower"};
  return {{"strides", window.strides},
          {"pads_begin", window.before},
          {"pads_end", window.after},
          {"auto_pad", kPaddings.at(static_cast<size_t>(window.padding))}};
}

Exprs conv(Context op) {
  const ops::Window window = resolved_window(op, op[1].static_dims().sub(0, op[1].rank() - 2));
  if (has_negative_padding(window)) return {};
  const bool has_groups = op.attr<int64_t>("groups") > 1;
  const Expr weights = has_groups ? grouped_weights(op) : ops::squeeze(grouped_weights(op), {0});
  const std::string name = std::string(has_groups ? "Group" : "") + "Convolution" +
                           (op.attr<bool>("transposed") ? "BackpropData" : "");
  return ops::to_channels_last(op.emit_as(channels_first_result(op), name,
                                          {ops::to_channels_first(op[0]), weights},
                                          window_attributes(window).with("dilations", window.dilations)));
}

Exprs pool(Context op, bool averages) {
  const Dims kernel = op.attr<Dims>("kernel");
  const ops::Window window = resolved_window(op, kernel);
  if (has_negative_padding(window) || (averages && window.dilations.product() != 1)) return {};
  constexpr std::array kRoundings{"floor", "ceil", "ceil_torch"};
  Attributes attributes = window_attributes(window).with("kernel", kernel);
  attributes.set("rounding_type",
                 kRoundings.at(static_cast<size_t>(op.object<ops::PoolRounding>("rounding"))));
  std::vector<ValueType> types{channels_first_result(op)};
  if (averages) {
    attributes.set("exclude-pad", !op.attr<bool>("counts_padding"));
  } else {
    attributes.set("dilations", window.dilations);
    attributes.set("index_element_type", DType::Int64);
    attributes.set("axis", 0);
    types.push_back({DType::Int64, types[0].shape});
  }
  return ops::to_channels_last(
      op.emit_all(averages ? "AvgPool" : "MaxPool", ops::to_channels_first(op[0]), attributes, types)[0]);
}

Exprs normalize(Context op) {
  if (!op.attr<bool>("centers")) return {};
  return op.emit(
      "MVN", {op[0], op.builder().ints(op.attr<Dims>("axes"))},
      {{"eps", op.attr<double>("epsilon")}, {"normalize_variance", true}, {"eps_mode", "INSIDE_SQRT"}});
}

/// Sequences have their batch first, and then an axis for the direction.
Exprs recurrence(Context op) {
  const std::optional<RecurrentOperands> layer = RecurrentOperands::of(op);
  if (!layer) return {};
  const CellKind kind = layer->cell.kind;
  Exprs inputs = ops::transpose(layer->x, {1, 0, 2});
  for (const Expr state : layer->state) inputs.push_back(ops::expand_dims(state, {1}));
  inputs.push_back(ops::broadcast_to(ops::dim_of(layer->x, 0), ops::join_ints(ops::dim_of(layer->x, 1))));
  const Expr bias =
      layer->candidate_bias ? ops::concat({layer->bias, layer->candidate_bias}, 0) : layer->bias;
  for (const Expr gates : {layer->input_weights, layer->recurrent_weights, bias})
    inputs.push_back(
        ops::expand_dims(kind == CellKind::Lstm ? ops::reorder_gates(gates, 0, {1, 0, 2, 3}) : gates, {0}));

  std::vector<std::string> activations(kind == CellKind::Lstm ? 2 : 1, "tanh");
  if (kind != CellKind::Rnn) activations.insert(activations.begin(), "sigmoid");
  Attributes attributes{
      {"hidden_size", layer->hidden}, {"direction", layer->cell.reverse ? "reverse" : "forward"},
      {"activations", activations},   {"activations_alpha", ""},
      {"activations_beta", ""},       {"clip", 0.0}};
  if (gate_count(kind) == 3) attributes.set("linear_before_reset", kind == CellKind::GruResetAfter);
  const Dims& y = op.result().shape.dims();
  std::vector<ValueType> types(1 + layer->state.size(), with_unit_axis(op.result(1), 1));
  types[0].shape = Dims{y[1], 1, y[0], y[2]};
  Exprs results = op.emit_all(kind == CellKind::Lstm  ? "LSTMSequence"
                              : kind == CellKind::Rnn ? "RNNSequence"
                                                      : "GRUSequence",
                              inputs, attributes, types);
  for (Expr& result : results) result = ops::squeeze(result, {1});
  results[0] = ops::transpose(results[0], {1, 0, 2});
  return results;
}

Exprs fourier(Context op) {
  const auto kind = op.object<FourierKind>("kind");
  constexpr std::array kNames{"DFT", "IDFT", "RDFT", "IRDFT"};
  const int64_t axis = op[0].rank() - (kind == FourierKind::RealForward ? 1 : 2);
  return op.emit(kNames.at(static_cast<size_t>(kind)),
                 {op[0], op.builder().ints({axis}), op.builder().ints({op.attr<int64_t>("length")})});
}

constexpr auto kEarly = ExportRule::Phase::Early;
constexpr auto kRules = std::to_array<ExportRule>({
    {"matmul",
     [](Context op) -> Exprs {
       return op.emit("MatMul", op.inputs(), {{"transpose_a", false}, {"transpose_b", false}});
     }},
    {"softmax",
     [](Context op) -> Exprs {
       return op.emit(op.attr<bool>("log") ? "LogSoftmax" : "SoftMax", op[0],
                      {{"axis", op.attr<int>("axis")}});
     }},
    {"normalize", normalize},
    {"conv", conv, kEarly},
    {"max_pool", [](Context op) { return pool(op, false); }, kEarly},
    {"average_pool", [](Context op) { return pool(op, true); }, kEarly},
    {"recurrence", recurrence, kEarly},
    {"fourier_of_pairs", fourier},
});

}  // namespace

std::span<const ExportRule> layer_rules() { return kRules; }

}  // namespace weir::openvino
