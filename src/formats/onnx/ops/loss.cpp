#include <array>

#include "formats/onnx/ops/arguments.h"

namespace weir::onnx {
namespace {

Expr negative_log_likelihood(const OpContext& op, Expr log_probabilities) {
  const Expr zero = like(log_probabilities, 0);
  Expr targets = cast(op[1], DType::Int64);
  Expr counts = op.builder().scalar(1, DType::Bool);
  if (op.has("ignore_index"))
    counts = not_equal(targets, op.builder().index(op.attr<int64_t>("ignore_index")));
  targets = where(counts, targets, like(targets, 0));

  const Expr picked = squeeze(take_along_axis(log_probabilities, expand_dims(targets, {1}), 1), {1});
  const Expr weights = where(counts, op[2] ? gather(op[2], targets, 0) : full_like(picked, 1), zero);
  const Expr losses = where(counts, -picked * weights, zero);
  if (op.attr<std::string>("reduction") == "none") return losses;
  const Expr total = all_axes(Reduction::Sum, losses);
  const bool is_mean = choice<bool>(op, "reduction", {{"sum", false}, {"mean", true}});
  return is_mean ? total / all_axes(Reduction::Sum, weights) : total;
}

Exprs lower_cross_entropy(OpContext& op) {
  const Expr log_probabilities = log_softmax(op[0], 1);
  return {negative_log_likelihood(op, log_probabilities), log_probabilities};
}

constexpr auto kOps = std::to_array<OpDef>({
    {"NegativeLogLikelihoodLoss(input: T, target, weight?) -> (loss: T) {ignore_index: int, reduction: "
     "string = 'mean'}",
     [](OpContext& op) -> Exprs { return negative_log_likelihood(op, op[0]); }},
    {"SoftmaxCrossEntropyLoss(scores: T, labels, weights?) -> (output: T, log_prob?: T) "
     "{ignore_index: int, reduction: string = 'mean'}",
     lower_cross_entropy},
});

}  // namespace

std::span<const OpDef> loss_ops() { return kOps; }

}  // namespace weir::onnx
