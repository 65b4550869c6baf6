#include "ops/attention.h"

#include "kernels/attention.h"
#include "ops/batching.h"

namespace weir {
namespace {

constexpr int kQueries = 0;
constexpr int kKeys = 1;
constexpr int kValues = 2;
constexpr int kMask = 3;

Dims batch_of(const Dims& shape) { return shape.sub(0, shape.size() - 2); }

Dims product_shape(const Dims& a, const Dims& b) {
  match_dims(a.back(), b[b.size() - 2], "the length of a matrix product's sum");
  Dims shape = broadcast_shapes(batch_of(a), batch_of(b)).dims();
  shape.append({a[a.size() - 2], b.back()});
  return shape;
}

void infer_attention(Inference& op) {
  Dims scores = product_shape(op.dims(kQueries), op.dims(kKeys));
  if (op.input_count() > kMask) scores = broadcast_shapes(scores, op.dims(kMask)).dims();
  op.result(DType::Float32, product_shape(scores, op.dims(kValues)));
}

Kernel bind_attention(Binding& binding) {
  const Tensor& out = binding.output();
  const Dims& values = binding.input(kValues).shape();
  const int64_t rows = out.shape()[out.rank() - 2];
  const int64_t depth = binding.input(kQueries).shape().back();
  const int64_t length = values[values.size() - 2];
  const auto batched = [&](const Layout& layout, int64_t height, int64_t width) {
    Dims shape = batch_of(out.shape());
    shape.append({height, width});
    return layout.broadcast_to(shape);
  };
  const bool has_mask = binding.input_count() > kMask;
  const AttentionKernel::Layouts layouts = {
      batched(binding.layout(kQueries), rows, depth),
      batched(binding.layout(kKeys), depth, length),
      batched(binding.layout(kValues), length, values.back()),
      batched(has_mask ? binding.layout(kMask) : Layout{}, rows, length),
      {out.shape(), out.strides()}};
  binding.flops =
      2 * static_cast<double>(layouts.mask.shape.product()) * static_cast<double>(depth + values.back());
  const auto kernel = std::make_shared<const AttentionKernel>(
      layouts, binding.attributes().object<Scoring>("scoring"), binding.threads());
  const Scratch scratch = binding.scratch(kernel->scratch_bytes());
  return [=](const Buffers& buffers) {
    (*kernel)({buffers.in<float>(kQueries), buffers.in<float>(kKeys), buffers.in<float>(kValues),
               has_mask ? buffers.in(kMask) : nullptr, buffers.out<float>()},
              buffers.scratch<float>(scratch), buffers.workers);
  };
}

}  // namespace

const Primitive prim::kAttention = {
    .name = "attention",
    .infer = infer_attention,
    .bind = bind_attention,
    .reads =
        [](const Attributes& /*attributes*/, int index, DType /*dtype*/, const Layout& layout) {
          return index == kKeys || index == kValues || layout.has_dense_rows();
        },
    .writes = [](const Attributes& /*attributes*/, int /*index*/, DType /*dtype*/,
                 const Layout& layout) { return layout.has_dense_rows(); },
    // The batch axes broadcast in the same way.
    .batch = batch_elementwise};

}  // namespace weir
