#include "ops/products.h"

#include <memory>

#include "base/dispatch.h"
#include "kernels/dense/matrix_product.h"
#include "kernels/dense/plain.h"
#include "ops/batching.h"
#include "ops/epilogue.h"
#include "ops/gradients/rules.h"
#include "ops/movement.h"
#include "ops/primitive.h"
#include "ops/weights.h"

namespace weir {
namespace {

/// A left operand with scattered rows is read in place only if it has at most so many elements.
constexpr int64_t kSmallOperand = 16384;

void infer_matmul(Inference& op) {
  const DType dtype = op.common_dtype();
  check(is_numeric(dtype) && dtype != DType::Bool, "cannot multiply matrices of {}", dtype);
  const Dims& a = op.dims(0);
  const Dims& b = op.dims(1);
  check(a.size() >= 2 && b.size() >= 2, "expected matrices, but got {} and {}", Shape(a), Shape(b));
  const int64_t depth = b[b.size() - 2];
  if (a.back() != depth && a.back() != kUnknownDim && depth != kUnknownDim) {
    fail("cannot multiply matrices of shapes {} and {}", Shape(a), Shape(b));
  }
  Dims shape = broadcast_shapes(a.sub(0, a.size() - 2), b.sub(0, b.size() - 2)).dims();
  shape.append({a[a.size() - 2], b.back()});
  Epilogue::of(op.attributes()).check_inputs(op, shape);
  op.result(dtype, shape);
}

Layout with_batch_of(const Layout& operand, Dims result) {
  const int rank = operand.rank();
  result[result.size() - 2] = operand.shape[rank - 2];
  result.back() = operand.shape.back();
  return operand.broadcast_to(result);
}

Kernel bind_matmul(Binding& binding) {
  const Tensor& c = binding.output();
  const ProductLayouts layouts{with_batch_of(binding.layout(0), c.shape()),
                               with_batch_of(binding.layout(1), c.shape()),
                               {c.shape(), c.strides()}};
  binding.flops = 2 * static_cast<double>(c.size()) * static_cast<double>(layouts.a.shape.back());
  if (c.dtype() != DType::Float32) {
    return dispatch(Types<double>{} | kIntegerTypes | kComplexTypes, c.dtype(), [&]<class T>() -> Kernel {
      return [layouts](const Buffers& buffers) {
        plain::matrix_product(layouts, buffers.in<T>(0), buffers.in<T>(1), buffers.out<T>());
      };
    });
  }
  const Epilogue epilogue = Epilogue::of(binding.attributes());
  const bool packs_ahead = binding.is_constant(1) && binding.input(1).size() > 0;
  const Packing packing = has_half_weights(binding) ? Packing::AsHalves : Packing::Ahead;
  const auto product = std::make_shared<const MatrixProduct>(
      layouts, epilogue.addend_strides(binding), epilogue.activation, packs_ahead ? packing : Packing::None);
  Packed packed;
  if (packs_ahead) {
    packed = pack_weights(binding, product->packing(), product->packed_bytes(),
                          [=](const float* from, float* to) { product->pack(from, to); });
  }
  const Scratch scratch = binding.scratch(product->scratch_bytes(binding.threads()));
  return [=](const Buffers& buffers) {
    const float* b = packs_ahead ? packed.get<float>(buffers) : buffers.in<float>(1);
    product->run(epilogue.operands(buffers, b), buffers.scratch<float>(scratch), buffers.workers);
  };
}

bool matmul_reads(const Attributes& /*attributes*/, int index, DType /*dtype*/, const Layout& layout) {
  return index == 1 || layout.has_dense_rows() || (index == 0 && layout.shape.product() <= kSmallOperand);
}

Exprs batch_matmul(const Batching& op) {
  return op.attributes().has("epilogue") ? Exprs{} : batch_elementwise(op);
}

}  // namespace

const Primitive prim::kMatMul{.name = "matmul",
                              .infer = infer_matmul,
                              .bind = bind_matmul,
                              .reads = matmul_reads,
                              .writes = dense_f32_rows,
                              .computes_in_f32 = true,
                              .batch = batch_matmul,
                              .gradient = gradients::matmul};

Expr ops::matmul(Expr a, Expr b) {
  check(a.rank() > 0 && b.rank() > 0, "cannot multiply {} by {} as matrices", a.shape(), b.shape());
  if (b.rank() == 1) return squeeze(matmul(a, expand_dims(b, {1})), {-1});
  if (a.rank() == 1) return squeeze(matmul(expand_dims(a, {0}), b), {-2});
  return a.builder().apply(prim::kMatMul, {a, b});
}

}  // namespace weir
