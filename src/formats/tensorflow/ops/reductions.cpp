// Reductions, running totals, softmax and losses.

#include <array>
#include <limits>

#include "formats/tensorflow/ops/families.h"
#include "formats/tensorflow/ops/operands.h"
#include "ops/layers.h"

namespace weir::tensorflow {
namespace {

using namespace ops;

template <Reduction kReduction>
Exprs reduce_axes(OpContext& op) {
  return reduce(kReduction, op[0], constant_dims(op[1]), op.attr<bool>("keep_dims"));
}

Exprs euclidean_norm(OpContext& op) {
  const DType dtype = op[0].dtype();
  const Expr x = widened(op[0]);
  const Expr total = sum(x * conj(x), constant_dims(op[1]), op.attr<bool>("keep_dims"));
  return cast(sqrt(is_integer(dtype) ? cast(total, DType::Float64) : total), dtype);
}

template <Expr (*kFind)(Expr, int64_t, bool)>
Exprs find_extreme(OpContext& op) {
  return cast(kFind(op[0], op[1].to_int(), false), op.attr<DType>("output_type"));
}

template <Reduction kReduction>
Exprs running(OpContext& op) {
  return accumulate(kReduction, op[0], op[1].to_int(), op.attr<bool>("exclusive"), op.attr<bool>("reverse"));
}

/// Doubles the reach of every place in each round. One shift by the maximum would underflow.
Exprs running_log_sum_exp(OpContext& op) {
  Expr x = widened(op[0]);
  const int axis = x.axis(op[1].to_int());
  const int64_t length = x.dim(axis);
  const int64_t direction = op.attr<bool>("reverse") ? -1 : 1;
  const auto delayed = [&](int64_t places) {
    Dims before = Dims::filled(x.rank(), 0);
    Dims after = before;
    before[axis] = direction * places;
    after[axis] = -direction * places;
    return pad(x, before, after, PadMode::Constant, like(x, -std::numeric_limits<double>::infinity()));
  };
  if (op.attr<bool>("exclusive") && length > 0) x = delayed(1);
  for (int64_t reach = 1; reach < length; reach *= 2)
    x = log_sum_exp(stack({x, delayed(reach)}, 0), {0}, false);
  return cast(x, op[0].dtype());
}

Exprs half_sum_of_squares(OpContext& op) {
  return cast(all_axes(Reduction::Sum, square(widened(op[0]))) * 0.5, op[0].dtype());
}

Exprs softmax_cross_entropy(OpContext& op) {
  const DType dtype = op[0].dtype();
  const Expr logits = broadcast_to(widened(op[0]), broadcast_shape(shape_of(op[0]), shape_of(op[1])));
  const Expr labels = widened(op[1]);
  check(logits.rank() == 2, "expected matrices, but got {} and {}", op[0].type(), op[1].type());
  return {cast(-sum(labels * log_softmax(logits, 1), {1}), dtype), cast(softmax(logits, 1) - labels, dtype)};
}

Exprs sparse_softmax_cross_entropy(OpContext& op) {
  const DType dtype = op[0].dtype();
  const Expr logits = widened(op[0]);
  check(logits.rank() == 2 && op[1].rank() == 1, "expected a matrix and a vector, but got {} and {}",
        op[0].type(), op[1].type());
  const Expr loss = -gather(log_softmax(logits, 1), op[1], 1, 1, OutOfRange::Error);
  const Expr labels = cast(one_hot(op[1], dim_of(logits, 1), 1), logits.dtype());
  return {cast(loss, dtype), cast(softmax(logits, 1) - labels, dtype)};
}

constexpr auto kOps = std::to_array<OpDef>({
    {"Sum(input: T, reduction_indices: Tidx) -> (output: T) {keep_dims: bool = false, T: type, "
     "Tidx: type = int32}",
     reduce_axes<Reduction::Sum>},
    {"Prod(input: T, reduction_indices: Tidx) -> (output: T) {keep_dims: bool = false, T: type, "
     "Tidx: type = int32}",
     reduce_axes<Reduction::Product>},
    {"Mean(input: T, reduction_indices: Tidx) -> (output: T) {keep_dims: bool = false, T: type, "
     "Tidx: type = int32}",
     reduce_axes<Reduction::Mean>},
    {"Max(input: T, reduction_indices: Tidx) -> (output: T) {keep_dims: bool = false, T: type, "
     "Tidx: type = int32}",
     reduce_axes<Reduction::Max>},
    {"Min(input: T, reduction_indices: Tidx) -> (output: T) {keep_dims: bool = false, T: type, "
     "Tidx: type = int32}",
     reduce_axes<Reduction::Min>},
    {"Any(input: bool, reduction_indices: Tidx) -> (output: bool) {keep_dims: bool = false, "
     "Tidx: type = int32}",
     reduce_axes<Reduction::Max>},
    {"All(input: bool, reduction_indices: Tidx) -> (output: bool) {keep_dims: bool = false, "
     "Tidx: type = int32}",
     reduce_axes<Reduction::Min>},
    {"EuclideanNorm(input: T, reduction_indices: Tidx) -> (output: T) {keep_dims: bool = false, T: type, "
     "Tidx: type = int32}",
     euclidean_norm},
    {"ArgMax(input: T, dimension: Tidx) -> (output: output_type) {T: type, Tidx: type = int32, "
     "output_type: type = int64}",
     find_extreme<argmax>},
    {"ArgMin(input: T, dimension: Tidx) -> (output: output_type) {T: type, Tidx: type = int32, "
     "output_type: type = int64}",
     find_extreme<argmin>},
    {"Cumsum(x: T, axis: Tidx) -> (out: T) {exclusive: bool = false, reverse: bool = false, T: type, "
     "Tidx: type = int32}",
     running<Reduction::Sum>},
    {"Cumprod(x: T, axis: Tidx) -> (out: T) {exclusive: bool = false, reverse: bool = false, T: type, "
     "Tidx: type = int32}",
     running<Reduction::Product>},
    {"CumulativeLogsumexp(x: T, axis: Tidx) -> (out: T) {exclusive: bool = false, reverse: bool = false, "
     "T: type, Tidx: type = int32}",
     running_log_sum_exp},
    {"Softmax(logits: T) -> (softmax: T) {T: type}",
     [](OpContext& op) -> Exprs { return softmax(op[0], -1); }},
    {"LogSoftmax(logits: T) -> (logsoftmax: T) {T: type}",
     [](OpContext& op) -> Exprs { return log_softmax(op[0], -1); }},
    {"L2Loss(t: T) -> (output: T) {T: type}", half_sum_of_squares},
    {"SoftmaxCrossEntropyWithLogits(features: T, labels: T) -> (loss: T, backprop: T) {T: type}",
     softmax_cross_entropy},
    {"SparseSoftmaxCrossEntropyWithLogits(features: T, labels: Tlabels) -> (loss: T, backprop: T) "
     "{T: type, Tlabels: type = int64}",
     sparse_softmax_cross_entropy},
});

}  // namespace

std::span<const OpDef> reduction_ops() { return kOps; }

}  // namespace weir::tensorflow
