// The pools of ops/convolution.h.

#include "kernels/dense/pooling.h"

#include "base/dispatch.h"
#include "kernels/dense/plain.h"
#include "ops/batching.h"
#include "ops/convolution.h"
#include "ops/epilogue.h"
#include "ops/gradients/rules.h"
#include "ops/primitive.h"
#include "ops/window.h"

namespace weir {
namespace {

Dims pooled_dims(const Inference& op) {
  const DType dtype = op.dtype(0);
  check(is_numeric(dtype) && !is_complex(dtype) && dtype != DType::Bool, "cannot pool {}", dtype);
  const Attributes& attributes = op.attributes();
  Dims shape =
      windowed_dims(attributes.object<ops::Window>("window"), op.dims(0), attributes.get<Dims>("kernel"),
                    false, attributes.object<ops::PoolRounding>("rounding"));
  shape.push_back(op.dims(0).back());
  return shape;
}

void infer_pool(Inference& op) { op.result(op.dtype(0), pooled_dims(op)); }
void infer_positions(Inference& op) { op.result(DType::Int64, pooled_dims(op)); }

WindowGeometry geometry_of(const Binding& binding) {
  const Attributes& attributes = binding.attributes();
  return window_geometry(attributes.object<ops::Window>("window"), binding.input(0).shape(),
                         attributes.get<Dims>("kernel"), false,
                         attributes.object<ops::PoolRounding>("rounding"));
}

Kernel bind_f32_pool(const Binding& binding, PoolKind kind) {
  const Tensor& x = binding.input(0);
  const WindowStrides strides{.x = ImageStrides::of(x.strides()),
                              .y = ImageStrides::of(binding.output().strides())};
  return [pooling = Pooling(kind, geometry_of(binding), x.shape().back(), strides)](const Buffers& buffers) {
    pooling.run(buffers.in<float>(0), buffers.out<float>(), buffers.workers);
  };
}

Kernel bind_plain_max_pool(const Binding& binding, bool gives_positions) {
  const WindowGeometry window = geometry_of(binding);
  const int64_t channels = binding.input(0).shape().back();
  return dispatch(kRealTypes, binding.input(0).dtype(), [&]<class T>() -> Kernel {
    return [=](const Buffers& buffers) {
      plain::max_pool(window, channels, buffers.in<T>(0), gives_positions ? nullptr : buffers.out<T>(),
                      gives_positions ? buffers.out<int64_t>() : nullptr);
    };
  });
}

Kernel bind_max_pool(Binding& binding) {
  if (binding.input(0).dtype() == DType::Float32) return bind_f32_pool(binding, PoolKind::Max);
  return bind_plain_max_pool(binding, false);
}

Kernel bind_positions(Binding& binding) { return bind_plain_max_pool(binding, true); }

Kernel bind_average_pool(Binding& binding) {
  const PoolKind kind =
      binding.attributes().get<bool>("counts_padding") ? PoolKind::PaddedAverage : PoolKind::Average;
  const DType dtype = binding.input(0).dtype();
  if (dtype == DType::Float32) return bind_f32_pool(binding, kind);
  if (dtype != DType::Float64) unsupported("average pooling of {}", dtype);
  return [kind, window = geometry_of(binding),
          channels = binding.input(0).shape().back()](const Buffers& buffers) {
    plain::average_pool(kind, window, channels, buffers.in<double>(0), buffers.out<double>());
  };
}

Attributes pool_attributes(Expr x, const Dims& kernel, const ops::Window& window,
                           ops::PoolRounding rounding) {
  for (const int64_t size : kernel) check(size >= 1, "the sizes of the kernel {} must be positive", kernel);
  return {{"window", Attribute::object(completed(window, x.rank()))},
          {"kernel", kernel},
          {"rounding", Attribute::object(rounding)}};
}

}  // namespace

const Primitive prim::kMaxPool{.name = "max_pool",
                               .infer = infer_pool,
                               .bind = bind_max_pool,
                               .reads = dense_f32_rows,
                               .writes = dense_f32_rows,
                               .computes_in_f32 = true,
                               .batch = batch_into_first_axis,
                               .gradient = gradients::max_pool};

const Primitive prim::kMaxPoolPositions{.name = "max_pool_positions",
                                        .infer = infer_positions,
                                        .bind = bind_positions,
                                        .computes_in_f32 = true,
                                        .batch = batch_into_first_axis};

const Primitive prim::kAveragePool{.name = "average_pool",
                                   .infer = infer_pool,
                                   .bind = bind_average_pool,
                                   .reads = dense_f32_rows,
                                   .writes = dense_f32_rows,
                                   .computes_in_f32 = true,
                                   .batch = batch_into_first_axis,
                                   .gradient = gradients::average_pool};

Expr ops::max_pool(Expr x, const Dims& kernel, const Window& window, PoolRounding rounding) {
  return x.builder().apply(prim::kMaxPool, x, pool_attributes(x, kernel, window, rounding));
}

Expr ops::max_pool_positions(Expr x, const Dims& kernel, const Window& window, PoolRounding rounding) {
  return x.builder().apply(prim::kMaxPoolPositions, x, pool_attributes(x, kernel, window, rounding));
}

Expr ops::average_pool(Expr x, const Dims& kernel, const Window& window, bool counts_padding,
                       PoolRounding rounding) {
  return x.builder().apply(
      prim::kAveragePool, x,
      pool_attributes(x, kernel, window, rounding).with("counts_padding", counts_padding));
}

}  // namespace weir
