#include <cstring>

#include "base/check.h"
#include "ops/batching.h"
#include "ops/elementwise.h"
#include "ops/gradients/rules.h"
#include "ops/movement.h"
#include "ops/primitive.h"

namespace weir {
namespace {

using ops::OutOfRange;

void infer_gather(Inference& in) {
  const Dims& x = in.dims(0);
  const Dims& indices = in.dims(1);
  const int axis = in.attributes().get<int>("axis");
  const int batch_dims = in.attributes().get<int>("batch_dims");
  check(batch_dims >= 0 && batch_dims <= axis && batch_dims <= indices.size(),
        "cannot gather {} along axis {} by {} with {} batch axes", in.input(0), axis, in.input(1),
        batch_dims);
  Dims dims = x.sub(0, axis);
  for (int i = 0; i < batch_dims; ++i) dims[i] = match_dims(x[i], indices[i], "the batch dimensions");
  dims.append(indices.sub(batch_dims, indices.size()));
  dims.append(x.sub(axis + 1, x.size()));
  in.result(in.dtype(0), dims);
}

/// Evenly spaced constant indices are a slice, which costs nothing.
Exprs simplify_gather(const Application& app) {
  const Expr x = app.inputs[0];
  const Expr indices = app.inputs[1];
  const int axis = app.attributes.get<int>("axis");
  const int64_t size = x.dims()[axis];
  if (!indices.is_constant() || size == kUnknownDim || app.attributes.get<int>("batch_dims") != 0) return {};
  std::vector<int64_t> positions = indices.ints();
  if (positions.empty() || (indices.rank() > 1 && !x.shape().is_static())) return {};
  const bool wraps = app.attributes.object<OutOfRange>("out_of_range") != OutOfRange::Error;
  for (int64_t& position : positions) {
    if (position < 0 && wraps) position += size;
    if (position < 0 || position >= size) return {};
  }
  const int64_t step = positions.size() > 1 ? positions[1] - positions[0] : 1;
  for (size_t i = 1; i < positions.size(); ++i) {
    if (step == 0 || positions[i] - positions[i - 1] != step) return {};
  }
  const int64_t end = positions.back() + step;
  const Expr run = ops::slice(x, axis, positions[0], end < 0 ? ops::kBeforeStart : end, step);
  if (indices.rank() == 0) return ops::squeeze(run, {axis});
  return indices.rank() == 1 ? run : ops::reshape(run, app.results[0].shape.dims());
}

struct Gather {
  int64_t batches, outer, size, count;
  size_t row_bytes;
  OutOfRange out_of_range;

  /// `kRowBytes` is zero where a row has none of the sizes that are worth a loop of their own.
  template <class Index, size_t kRowBytes>
  void run(const Buffers& buffers) const {
    const size_t bytes = kRowBytes != 0 ? kRowBytes : row_bytes;
    const auto* rows = buffers.in<std::byte>(0);
    auto* out = buffers.out<std::byte>();
    const int64_t wrap = out_of_range == OutOfRange::Error ? 0 : size;
    for (int64_t plane = 0; plane < batches * outer; ++plane, rows += size * bytes) {
      const Index* indices = buffers.in<Index>(1) + plane / outer * count;
      for (int64_t i = 0; i < count; ++i, out += bytes) {
        const int64_t index = indices[i] < 0 ? indices[i] + wrap : indices[i];
        if (index >= 0 && index < size) {
          std::memcpy(out, rows + index * bytes, bytes);
        } else {
          check(out_of_range == OutOfRange::WrapOrZero, "index {} is out of range for size {}", indices[i],
                size);
          std::memset(out, 0, bytes);
        }
      }
    }
  }

  template <class Index>
  Kernel kernel() const {
    if (row_bytes == 4) return [*this](const Buffers& buffers) { run<Index, 4>(buffers); };
    if (row_bytes == 8) return [*this](const Buffers& buffers) { run<Index, 8>(buffers); };
    return [*this](const Buffers& buffers) { run<Index, 0>(buffers); };
  }
};

Kernel bind_gather(Binding& binding) {
  const Dims& x = binding.input(0).shape();
  const Tensor& indices = binding.input(1);
  const int axis = binding.attributes().get<int>("axis");
  const int batch_dims = binding.attributes().get<int>("batch_dims");
  const Gather gather{
      .batches = x.sub(0, batch_dims).product(),
      .outer = x.sub(batch_dims, axis).product(),
      .size = x[axis],
      .count = indices.shape().sub(batch_dims, indices.rank()).product(),
      .row_bytes = x.sub(axis + 1, x.size()).product() * element_size(binding.input(0).dtype()),
      .out_of_range = binding.attributes().object<OutOfRange>("out_of_range"),
  };
  return indices.dtype() == DType::Int32 ? gather.kernel<int32_t>() : gather.kernel<int64_t>();
}

Exprs batch_gather(const Batching& op) {
  const int axis = op.attributes().get<int>("axis");
  const int batch_dims = op.attributes().get<int>("batch_dims");
  if (batch_dims == 0 && !op.is_batched(1)) return batch_leading_axes(op);
  if (batch_dims == 0 && !op.is_batched(0))
    return ops::move_axis(op.apply(op.inputs(), op.attributes())[0], axis, 0);
  return op.apply({op.as_batch(0), op.as_batch(1)},
                  op.attributes().with("axis", axis + 1).with("batch_dims", batch_dims + 1));
}

}  // namespace

const Primitive prim::kGather{
    .name = "gather",
    .infer = infer_gather,
    .simplify = simplify_gather,
    .bind = bind_gather,
    .batch = batch_gather,
    .gradient = gradients::gather,
};

Expr ops::gather(Expr x, Expr indices, int64_t axis, int batch_dims, OutOfRange out_of_range) {
  check(is_integer(indices.dtype()), "indices must be integers, but are {}", indices.type());
  if (indices.dtype() != DType::Int32) indices = cast(indices, DType::Int64);
  return x.builder().apply(prim::kGather, {x, indices},
                           {{"axis", x.axis(axis)},
                            {"batch_dims", batch_dims},
                            {"out_of_range", Attribute::object(out_of_range)}});
}

Expr ops::take(Expr x, int64_t axis, int64_t index) { return gather(x, x.builder().index(index), axis); }

}  // namespace weir
