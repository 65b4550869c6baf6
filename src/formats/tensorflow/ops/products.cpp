// Matrix products and Fourier transforms.

#include <array>

#include "formats/tensorflow/ops/families.h"
#include "formats/tensorflow/ops/operands.h"
#include "ops/spectral.h"

namespace weir::tensorflow {
namespace {

using namespace ops;

Expr matrix_operand(Expr x, bool transposed) {
  const Expr matrix = ensure_shape(x, Shape::of_rank(2));
  return transposed ? matrix_transpose(matrix) : matrix;
}

Expr multiply_matrices(OpContext& op, Expr a, Expr b) {
  return matmul(matrix_operand(a, op.attr<bool>("transpose_a")),
                matrix_operand(b, op.attr<bool>("transpose_b")));
}

Expr batch_operand(Expr x, DType dtype, bool adjoint) {
  check(x.rank() >= 2, "expected at least 2 axes, but got {}", x.type());
  return cast(adjoint ? conj(matrix_transpose(x)) : x, dtype);
}

Expr multiply_batches(OpContext& op, DType dtype) {
  return matmul(batch_operand(op[0], dtype, op.attr<bool>("adj_x")),
                batch_operand(op[1], dtype, op.attr<bool>("adj_y")));
}

Exprs batch_matmul(OpContext& op) { return multiply_batches(op, op[0].dtype()); }

using Transform = Expr (*)(Expr, int64_t);

/// Transforms the axis that lies `from_end` places before the end.
Expr transform_axis(Transform transform, Expr x, int from_end, int64_t length) {
  return move_axis(transform(move_axis(x, -from_end, -1), length), -1, -from_end);
}

template <Transform kTransform, int kAxes>
Exprs complex_transform(OpContext& op) {
  Expr x = op[0];
  op.expect_output(0, x.dtype(), x.shape());
  for (int from_end = 1; from_end <= kAxes; ++from_end) {
    const int64_t length = x.dim(-from_end);
    if (length > 0) x = transform_axis(kTransform, x, from_end, length);
  }
  return x;
}

/// Transforms the innermost axes but for the last, cutting each to its length.
Expr transform_outer_axes(Transform transform, Expr x, const Dims& lengths) {
  for (int from_end = 2; from_end <= lengths.size(); ++from_end) {
    x = transform_axis(transform, x, from_end, lengths[lengths.size() - from_end]);
  }
  return x;
}

Dims transform_lengths(OpContext& op, int axes) {
  const Dims lengths = constant_dims(op[1]);
  check(lengths.size() == axes, "expected {} lengths, but got {}", axes, lengths);
  return lengths;
}

template <int kAxes>
Exprs from_real(OpContext& op) {
  const Dims lengths = transform_lengths(op, kAxes);
  return transform_outer_axes(fft, rfft(op[0], lengths.back()), lengths);
}

template <int kAxes>
Exprs to_real(OpContext& op) {
  const Dims lengths = transform_lengths(op, kAxes);
  return irfft(transform_outer_axes(ifft, op[0], lengths), lengths.back());
}

constexpr auto kOps = std::to_array<OpDef>({
    {"MatMul(a: T, b: T) -> (product: T) {transpose_a: bool = false, transpose_b: bool = false, T: type, "
     "grad_a: bool = false, grad_b: bool = false}",
     [](OpContext& op) -> Exprs { return multiply_matrices(op, op[0], op[1]); }},
    {"SparseMatMul(a: Ta, b: Tb) -> (product: float32) {transpose_a: bool = false, "
     "transpose_b: bool = false, a_is_sparse: bool = false, b_is_sparse: bool = false, "
     "Ta: type = float32, Tb: type = float32}",
     [](OpContext& op) -> Exprs { return multiply_matrices(op, widened(op[0]), widened(op[1])); }},
    {"BatchMatMul(x: T, y: T) -> (output: T) {T: type, adj_x: bool = false, adj_y: bool = false, "
     "grad_x: bool = false, grad_y: bool = false}",
     batch_matmul},
    {"BatchMatMulV2(x: T, y: T) -> (output: T) {T: type, adj_x: bool = false, adj_y: bool = false, "
     "grad_x: bool = false, grad_y: bool = false}",
     batch_matmul},
    {"BatchMatMulV3(x: Ta, y: Tb) -> (output: Tout) {Ta: type, Tb: type, Tout: type, adj_x: bool = false, "
     "adj_y: bool = false, grad_x: bool = false, grad_y: bool = false}",
     [](OpContext& op) -> Exprs { return multiply_batches(op, op.attr<DType>("Tout")); }},
    {"Einsum(inputs: N*T) -> (output: T) {equation: string, N: int, T: type}",
     [](OpContext& op) -> Exprs { return einsum(op.attr<std::string>("equation"), op.inputs()); }},

    {"FFT(input: Tcomplex) -> (output: Tcomplex) {Tcomplex: type = complex64}", complex_transform<fft, 1>},
    {"FFT2D(input: Tcomplex) -> (output: Tcomplex) {Tcomplex: type = complex64}", complex_transform<fft, 2>},
    {"FFT3D(input: Tcomplex) -> (output: Tcomplex) {Tcomplex: type = complex64}", complex_transform<fft, 3>},
    {"IFFT(input: Tcomplex) -> (output: Tcomplex) {Tcomplex: type = complex64}", complex_transform<ifft, 1>},
    {"IFFT2D(input: Tcomplex) -> (output: Tcomplex) {Tcomplex: type = complex64}",
     complex_transform<ifft, 2>},
    {"IFFT3D(input: Tcomplex) -> (output: Tcomplex) {Tcomplex: type = complex64}",
     complex_transform<ifft, 3>},
    {"RFFT(input: Treal, fft_length: int32) -> (output: Tcomplex) {Treal: type = float32, "
     "Tcomplex: type = complex64}",
     from_real<1>},
    {"RFFT2D(input: Treal, fft_length: int32) -> (output: Tcomplex) {Treal: type = float32, "
     "Tcomplex: type = complex64}",
     from_real<2>},
    {"RFFT3D(input: Treal, fft_length: int32) -> (output: Tcomplex) {Treal: type = float32, "
     "Tcomplex: type = complex64}",
     from_real<3>},
    {"IRFFT(input: Tcomplex, fft_length: int32) -> (output: Treal) {Treal: type = float32, "
     "Tcomplex: type = complex64}",
     to_real<1>},
    {"IRFFT2D(input: Tcomplex, fft_length: int32) -> (output: Treal) {Treal: type = float32, "
     "Tcomplex: type = complex64}",
     to_real<2>},
    {"IRFFT3D(input: Tcomplex, fft_length: int32) -> (output: Treal) {Treal: type = float32, "
     "Tcomplex: type = complex64}",
     to_real<3>},
});

}  // namespace

std::span<const OpDef> product_ops() { return kOps; }

}  // namespace weir::tensorflow
