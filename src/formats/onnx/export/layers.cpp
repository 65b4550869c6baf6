#include <array>
#include <bit>

#include "formats/onnx/export/exporter.h"
#include "kernels/fourier/fourier.h"
#include "ops/layers.h"
#include "ops/recurrent.h"
#include "ops/vocabulary.h"
#include "transform/export/operands.h"
#include "transform/export/windows.h"

namespace weir::onnx {
namespace {

using Context = const ExportContext&;

Attributes window_attributes(const ops::Window& window, const Dims& kernel) {
  const Attributes attributes{
      {"kernel_shape", kernel}, {"strides", window.strides}, {"dilations", window.dilations}};
  if (window.padding != ops::Padding::Explicit)
    return attributes.with("auto_pad",
                           window.padding == ops::Padding::SameUpper ? "SAME_UPPER" : "SAME_LOWER");
  Dims pads = window.before;
  pads.append(window.after);
  return attributes.with("pads", pads);
}

Exprs conv(Context op) {
  const Dims kernel = op[1].static_dims().sub(0, op[1].rank() - 2);
  const ops::Window window = resolved_window(op, kernel);
  if (has_negative_padding(window) || !is_float(op[0].dtype())) return {};
  return ops::to_channels_last(
      op.emit_as(channels_first_result(op), op.attr<bool>("transposed") ? "ConvTranspose" : "Conv",
                 {ops::to_channels_first(op[0]), ops::merge_axes(grouped_weights(op), 0, 2)},
                 window_attributes(window, kernel).with("group", op.attr<int64_t>("groups"))));
}

Exprs pool(Context op, bool averages) {
  const Dims kernel = op.attr<Dims>("kernel");
  const ops::Window window = resolved_window(op, kernel);
  if (has_negative_padding(window)) return {};
  Attributes attributes = window_attributes(window, kernel);
  const auto rounding = op.object<ops::PoolRounding>("rounding");
  if (rounding == ops::PoolRounding::Ceil && !last_windows_start_inside(op, window)) return {};
  attributes.set("ceil_mode", rounding != ops::PoolRounding::Floor);
  if (averages) attributes.set("count_include_pad", op.attr<bool>("counts_padding"));
  return ops::to_channels_last(op.emit_as(channels_first_result(op), averages ? "AveragePool" : "MaxPool",
                                          ops::to_channels_first(op[0]), attributes));
}

Exprs recurrence(Context op) {
  const std::optional<RecurrentOperands> layer = RecurrentOperands::of(op);
  if (!layer) return {};
  const CellKind kind = layer->cell.kind;
  const auto ordered = [&](Expr gates) {
    return kind == CellKind::Lstm ? ops::reorder_gates(gates, 0, {0, 3, 1, 2}) : gates;
  };
  Expr recurrent_bias = ops::full_like(layer->bias, 0);
  if (layer->candidate_bias)
    recurrent_bias = ops::pad(layer->candidate_bias, Dims{2 * layer->hidden}, Dims{0});
  Exprs inputs{ordered(layer->input_weights), ordered(layer->recurrent_weights),
               ops::concat({ordered(layer->bias), recurrent_bias}, 0), Expr()};
  inputs.append(layer->state);
  for (Expr& input : inputs) {
    if (input) input = ops::expand_dims(input, {0});
  }
  inputs.insert(inputs.begin(), layer->x);

  Attributes attributes{{"hidden_size", layer->hidden},
                        {"direction", layer->cell.reverse ? "reverse" : "forward"}};
  if (kind == CellKind::GruResetAfter) attributes.set("linear_before_reset", 1);
  // Each result has an axis for the direction.
  std::vector<ValueType> types(1 + layer->state.size(), with_unit_axis(op.result(1), 0));
  types[0] = with_unit_axis(op.result(0), 1);
  Exprs results = op.emit_all(kind == CellKind::Lstm  ? "LSTM"
                              : kind == CellKind::Rnn ? "RNN"
                                                      : "GRU",
                              inputs, attributes, types);
  for (size_t i = 0; i < results.size(); ++i) results[i] = ops::squeeze(results[i], {i == 0 ? 1 : 0});
  return results;
}

/// DFT takes `[batch, length, parts]`, and has no inverse from one side of a spectrum.
Exprs fourier(Context op) {
  const auto kind = op.object<FourierKind>("kind");
  const auto length = op.attr<int64_t>("length");
  // At other lengths, runtimes lose digits that a product with the basis keeps.
  constexpr int64_t kLongestProduct = 1024;
  if (!std::has_single_bit(static_cast<uint64_t>(length)) && length <= kLongestProduct) return {};
  const Expr parts = kind == FourierKind::RealForward ? ops::expand_dims(op[0], {-1}) : op[0];
  Expr rows = ops::merge_axes(parts, 0, parts.rank() - 2);
  if (kind == FourierKind::RealInverse) {
    const Expr conjugating = ops::cast(op.builder().ints({1, -1}), rows.dtype());
    rows = ops::concat({rows, ops::reverse(ops::slice(rows, 1, 1, (length + 1) / 2), {1}) * conjugating}, 1);
  }
  const bool is_one_sided = kind == FourierKind::RealForward;
  const Dims spectrum{is_one_sided ? length / 2 + 1 : length, 2};
  const Expr transformed =
      op.emit_as({rows.dtype(), Dims{rows.dims()[0], spectrum[0], 2}}, "DFT", rows,
                 {{"inverse", kind == FourierKind::Inverse || kind == FourierKind::RealInverse},
                  {"onesided", is_one_sided}});
  const Expr result = ops::reshape(
      transformed, ops::join_ints({ops::slice(ops::shape_of(parts), 0, 0, -2), op.builder().ints(spectrum)}));
  return kind == FourierKind::RealInverse ? ops::take(result, -1, 0) : result;
}

constexpr auto kEarly = ExportRule::Phase::Early;
constexpr auto kRules = std::to_array<ExportRule>({
    {"matmul", "MatMul"},
    {"softmax",
     [](Context op) -> Exprs {
       return op.emit(op.attr<bool>("log") ? "LogSoftmax" : "Softmax", op[0],
                      {{"axis", op.attr<int>("axis")}});
     }},
    {"conv", conv, kEarly},
    {"max_pool", [](Context op) { return pool(op, false); }, kEarly},
    {"average_pool", [](Context op) { return pool(op, true); }, kEarly},
    {"recurrence", recurrence, kEarly},
    {"fourier_of_pairs", fourier},
});

}  // namespace

std::span<const ExportRule> layer_rules() { return kRules; }

}  // namespace weir::onnx
