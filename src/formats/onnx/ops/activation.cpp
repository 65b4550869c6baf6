#include <array>

#include "formats/onnx/ops/arguments.h"

namespace weir::onnx {
namespace {

Exprs lower_prelu(OpContext& op) {
  const bool is_per_channel = op.version() < 7 && op[1].rank() == 1 && op[0].rank() > 1;
  return leaky_relu(op[0], is_per_channel ? along_axis(op[1], op[0], 1) : op[1]);
}

Exprs lower_celu(OpContext& op) {
  const auto alpha = op.attr<double>("alpha");
  return elu(op[0] / alpha, 1) * alpha;
}

Exprs lower_shrink(OpContext& op) {
  const Expr x = widened(op[0]);
  const auto bias = op.attr<double>("bias");
  const Expr bound = like(x, op.attr<double>("lambd"));
  return cast(where(less(x, -bound), x + bias, where(greater(x, bound), x - bias, like(x, 0))),
              op[0].dtype());
}

Expr hardmax(Expr x, int64_t axis) {
  return cast(one_hot(argmax(x, axis), dim_of(x, axis), x.axis(axis)), x.dtype());
}

/// Before opset 13 these ops treat all the axes from "axis" on as one.
template <Expr (*kFunction)(Expr, int64_t)>
Exprs along_one_axis(OpContext& op) {
  const Expr x = op[0];
  if (op.version() >= 13) return kFunction(x, op.has("axis") ? op.attr<int64_t>("axis") : -1);
  const int axis = x.axis(op.has("axis") ? op.attr<int64_t>("axis") : 1);
  if (axis == x.rank() - 1) return kFunction(x, axis);
  return reshape(kFunction(merge_axes(x, axis, x.rank()), axis), shape_of(x));
}

constexpr auto kOps = std::to_array<OpDef>({
    {"Relu(X: T) -> (Y: T)", unary<relu>},
    {"Sigmoid(X: T) -> (Y: T)", unary<sigmoid>},
    {"Softplus(X: T) -> (Y: T)", unary<softplus>},
    {"Softsign(input: T) -> (output: T)", unary<softsign>},
    {"HardSwish(X: T) -> (Y: T)", unary<hard_swish>},
    {"Mish(X: T) -> (Y: T)", unary<mish>},
    {"PRelu(X: T, slope) -> (Y: T)", lower_prelu},
    {"Celu(X: T) -> (Y: T) {alpha: float = 1}", lower_celu},
    {"Shrink(input: T) -> (output: T) {bias: float = 0, lambd: float = 0.5}", lower_shrink},
    {"LeakyRelu(X: T) -> (Y: T) {alpha: float = 0.01}",
     [](OpContext& op) -> Exprs { return leaky_relu(op[0], like(op[0], op.attr<double>("alpha"))); }},
    {"ThresholdedRelu(X: T) -> (Y: T) {alpha: float = 1}",
     [](OpContext& op) -> Exprs { return thresholded_relu(op[0], op.attr<double>("alpha")); }},
    {"Elu(X: T) -> (Y: T) {alpha: float = 1}",
     [](OpContext& op) -> Exprs { return elu(op[0], op.attr<double>("alpha")); }},
    {"Selu(X: T) -> (Y: T) {alpha: float = 1.67326319, gamma: float = 1.05070102}",
     [](OpContext& op) -> Exprs { return elu(op[0], op.attr<double>("alpha")) * op.attr<double>("gamma"); }},
    {"HardSigmoid(X: T) -> (Y: T) {alpha: float = 0.2, beta: float = 0.5}",
     [](OpContext& op) -> Exprs {
       return hard_sigmoid(op[0], op.attr<double>("alpha"), op.attr<double>("beta"));
     }},
    {"Swish(X: T) -> (Y: T) {alpha: float = 1}",
     [](OpContext& op) -> Exprs { return op[0] * sigmoid(op[0] * op.attr<double>("alpha")); }},
    {"Gelu(X: T) -> (Y: T) {approximate: string = 'none'}",
     [](OpContext& op) -> Exprs {
       return gelu(op[0], choice<bool>(op, "approximate", {{"none", false}, {"tanh", true}}));
     }},
    {"Softmax(input: T) -> (output: T) {axis: int}", along_one_axis<softmax>},
    {"LogSoftmax(input: T) -> (output: T) {axis: int}", along_one_axis<log_softmax>},
    {"Hardmax(input: T) -> (output: T) {axis: int}", along_one_axis<hardmax>},
});

}  // namespace

std::span<const OpDef> activation_ops() { return kOps; }

}  // namespace weir::onnx
