#include <array>

#include "formats/onnx/ops/arguments.h"

namespace weir::onnx {
namespace {

using Reducer = Expr (*)(Expr x, const Dims& axes, bool keep_dims);

template <Reducer kReducer>
Exprs lower_reduction(OpContext& op) {
  Dims axes = constant_dims(attribute_or_input(op, "axes", 1));
  if (axes.empty() && !op.attr<bool>("noop_with_empty_axes")) axes = Dims::iota(op[0].rank());
  return cast(kReducer(op[0], axes, op.attr<bool>("keepdims")), op[0].dtype());
}

template <Reduction kReduction>
Expr plain(Expr x, const Dims& axes, bool keep_dims) {
  return reduce(kReduction, x, axes, keep_dims);
}

Expr l1_norm(Expr x, const Dims& axes, bool keep_dims) { return sum(ops::abs(x), axes, keep_dims); }
Expr l2_norm(Expr x, const Dims& axes, bool keep_dims) {
  return ops::sqrt(sum(square(widened(x)), axes, keep_dims));
}
Expr sum_of_squares(Expr x, const Dims& axes, bool keep_dims) { return sum(square(x), axes, keep_dims); }
Expr log_of_sum(Expr x, const Dims& axes, bool keep_dims) {
  return ops::log(sum(widened(x), axes, keep_dims));
}
Expr log_of_exp_sum(Expr x, const Dims& axes, bool keep_dims) {
  return log_sum_exp(widened(x), axes, keep_dims);
}

template <Expr (*kFind)(Expr, int64_t, bool)>
Exprs lower_arg_extreme(OpContext& op) {
  const auto axis = op.attr<int64_t>("axis");
  const Expr positions = kFind(op[0], axis, op.attr<bool>("select_last_index"));
  return op.attr<bool>("keepdims") ? expand_dims(positions, {axis}) : positions;
}

template <Reduction kReduction>
Exprs lower_accumulation(OpContext& op) {
  return accumulate(kReduction, op[0], op[1].to_int(), op.attr<bool>("exclusive"), op.attr<bool>("reverse"));
}

#define WEIR_REDUCTION(name)                                                                                \
  name "(data: T, axes?) -> (reduced: T) {axes: list(int), keepdims: int = 1, noop_with_empty_axes: int = " \
       "0}"

constexpr auto kOps = std::to_array<OpDef>({
    {WEIR_REDUCTION("ReduceSum"), lower_reduction<plain<Reduction::Sum>>},
    {WEIR_REDUCTION("ReduceProd"), lower_reduction<plain<Reduction::Product>>},
    {WEIR_REDUCTION("ReduceMax"), lower_reduction<plain<Reduction::Max>>},
    {WEIR_REDUCTION("ReduceMin"), lower_reduction<plain<Reduction::Min>>},
    {WEIR_REDUCTION("ReduceMean"), lower_reduction<plain<Reduction::Mean>>},
    {WEIR_REDUCTION("ReduceL1"), lower_reduction<l1_norm>},
    {WEIR_REDUCTION("ReduceL2"), lower_reduction<l2_norm>},
    {WEIR_REDUCTION("ReduceSumSquare"), lower_reduction<sum_of_squares>},
    {WEIR_REDUCTION("ReduceLogSum"), lower_reduction<log_of_sum>},
    {WEIR_REDUCTION("ReduceLogSumExp"), lower_reduction<log_of_exp_sum>},
    {"ArgMax(data) -> (reduced: int64) {axis: int = 0, keepdims: int = 1, select_last_index: int = 0}",
     lower_arg_extreme<argmax>},
    {"ArgMin(data) -> (reduced: int64) {axis: int = 0, keepdims: int = 1, select_last_index: int = 0}",
     lower_arg_extreme<argmin>},
    {"CumSum(x: T, axis) -> (y: T) {exclusive: int = 0, reverse: int = 0}",
     lower_accumulation<Reduction::Sum>},
    {"CumProd(x: T, axis) -> (y: T) {exclusive: int = 0, reverse: int = 0}",
     lower_accumulation<Reduction::Product>},
});

}  // namespace

std::span<const OpDef> reduction_ops() { return kOps; }

}  // namespace weir::onnx
