#include "formats/tensorflow/ops/operands.h"

namespace weir::tensorflow {

Dims constant_dims(Expr values) {
  check(is_integer(values.dtype()), "expected integers, but got {}", values.type());
  return Dims(values.ints());
}

Expr padding_column(Expr paddings, int column) {
  check(paddings.shape().is_compatible_with(Dims{kUnknownDim, 2}),
        "expected a matrix of two columns, but got {}", paddings.type());
  return ops::as_indices(ops::take(paddings, 1, column));
}

Expr widened(Expr x) { return is_half(x.dtype()) ? ops::cast(x, DType::Float32) : x; }

Expr zeros(DType dtype, Expr shape) {
  return ops::broadcast_to(shape.builder().constant(Tensor::zeros(dtype, {})), shape);
}

Expr count_covering(Expr numbers) {
  const Expr largest = ops::as_indices(ops::all_axes(ops::Reduction::Max, numbers));
  return ops::maximum(largest, like(largest, -1)) + 1;
}

void expect_outputs_like(OpContext& op, Expr x) {
  for (int index = 0; index < op.output_count(); ++index)
    op.expect_output(index, x.dtype(), Shape::of_rank(x.rank()));
}

Exprs assign_first_input(OpContext& op, Expr value) {
  op.builder().write(op[0], value);
  return op.output_count() == 0 ? Exprs{} : Exprs{op[0]};
}

}  // namespace weir::tensorflow
