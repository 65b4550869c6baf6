#include "ops/reduction.h"

#include "base/check.h"
#include "kernels/reduction/normalize.h"
#include "kernels/reduction/reduce.h"
#include "kernels/reduction/scan.h"
#include "ops/batching.h"
#include "ops/elementwise.h"
#include "ops/gradients/rules.h"
#include "ops/movement.h"
#include "ops/primitive.h"

namespace weir {
namespace {

/// Ascending, without repeats.
Dims distinct_axes(Expr x, const Dims& axes) {
  Dims wanted;
  for (const int64_t axis : axes) wanted.push_back(x.axis(axis));
  Dims distinct;
  for (const int64_t axis : Dims::iota(x.rank())) {
    if (wanted.contains(axis)) distinct.push_back(axis);
  }
  return distinct;
}

/// Along the axes from `first` to `last` together.
Lines lines_of(const Dims& shape, int64_t first, int64_t last) {
  const auto product = [&](int64_t from, int64_t to) {
    return shape.sub(static_cast<int>(from), static_cast<int>(to)).product();
  };
  return {product(0, first), product(first, last + 1), product(last + 1, shape.size())};
}

Lines lines_along_axis(const Binding& binding) {
  const int axis = binding.attributes().get<int>("axis");
  return lines_of(binding.input(0).shape(), axis, axis);
}

Reduction reduction_in(const Attributes& attributes) { return attributes.object<Reduction>("reduction"); }

DType foldable_type(const Inference& inference) {
  const Reduction reduction = reduction_in(inference.attributes());
  const DType dtype = inference.dtype(0);
  const bool orders = reduction == Reduction::Max || reduction == Reduction::Min;
  if (!is_numeric(dtype) || (orders ? is_complex(dtype) : dtype == DType::Bool)) {
    unsupported("{} of {}", orders ? "an extreme" : "a sum or product", dtype);
  }
  return dtype;
}

void infer_reduce(Inference& inference) {
  const auto axes = inference.attributes().get<Dims>("axes");
  const bool keeps_dims = inference.attributes().get<bool>("keep_dims");
  const Dims& shape = inference.dims(0);
  Dims result;
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (!axes.contains(axis)) {
      result.push_back(shape[axis]);
    } else if (keeps_dims) {
      result.push_back(1);
    }
  }
  inference.result(foldable_type(inference), result);
}

Exprs simplify_reduce(const Application& application) {
  const Expr x = application.inputs[0];
  const auto axes = application.attributes.get<Dims>("axes");
  if (x.dims().pick(axes) != Dims::filled(axes.size(), 1)) return {};
  return application.attributes.get<bool>("keep_dims") ? x : ops::squeeze(x, axes);
}

Kernel bind_reduce(Binding& binding) {
  const Tensor& x = binding.input(0);
  binding.flops = static_cast<double>(x.size());
  return [kernel = ReduceKernel(reduction_in(binding.attributes()), x.dtype(), x.shape(), x.strides(),
                                binding.attributes().get<Dims>("axes"))](const Buffers& buffers) {
    kernel(buffers.in(0), buffers.out(), buffers.workers);
  };
}

void infer_find_extreme(Inference& inference) {
  foldable_type(inference);
  const int axis = inference.attributes().get<int>("axis");
  Dims shape = inference.dims(0);
  check(shape[axis] != 0, "axis {} of shape {} is empty, so it has no extreme", axis,
        inference.input(0).shape);
  shape.erase(axis);
  inference.result(DType::Int64, shape);
}

Kernel scan_kernel(ScanFunction function, const Scan& scan) {
  return [=](const Buffers& buffers) { function(scan, buffers.in(0), buffers.out()); };
}

Kernel bind_find_extreme(Binding& binding) {
  const Attributes& attributes = binding.attributes();
  const Scan scan = {lines_along_axis(binding), attributes.get<bool>("last")};
  return scan_kernel(find_extreme_function(reduction_in(attributes), binding.input(0).dtype(), scan), scan);
}

Kernel bind_accumulate(Binding& binding) {
  const Attributes& attributes = binding.attributes();
  return scan_kernel(
      accumulate_function(reduction_in(attributes), binding.input(0).dtype()),
      {lines_along_axis(binding), attributes.get<bool>("reverse"), attributes.get<bool>("exclusive")});
}

void infer_normalization(Inference& inference) {
  if (inference.common_dtype() != DType::Float32) unsupported("normalising {}", inference.dtype(0));
  inference.result(DType::Float32, inference.input(0).shape);
}

Kernel bind_softmax(Binding& binding) {
  const auto kind =
      binding.attributes().get<bool>("log") ? Normalization::LogSoftmax : Normalization::Softmax;
  return [kernel = NormalizeKernel(kind, lines_along_axis(binding))](const Buffers& buffers) {
    kernel({buffers.in<float>(0), buffers.out<float>()}, buffers.workers);
  };
}

Kernel bind_normalize(Binding& binding) {
  const Attributes& attributes = binding.attributes();
  const auto axes = attributes.get<Dims>("axes");
  const NormalizeKernel kernel(
      attributes.get<bool>("centers") ? Normalization::MeanVariance : Normalization::RootMeanSquare,
      lines_of(binding.input(0).shape(), axes[0], axes.back()), attributes.get<float>("epsilon"));
  return [kernel](const Buffers& buffers) {
    const auto parameter = [&](int index) {
      return index < buffers.input_count ? buffers.in<float>(index) : nullptr;
    };
    kernel({buffers.in<float>(0), buffers.out<float>(), parameter(1), parameter(2)}, buffers.workers);
  };
}

/// Sums in 64 bits and cuts toward zero. Over no elements it is zero.
Expr integer_mean(Expr x, const Dims& axes, bool keep_dims) {
  const DType wide = is_signed_integer(x.dtype()) ? DType::Int64 : DType::UInt64;
  Expr count = x.builder().index(1);
  for (const int64_t axis : axes) count = count * ops::dim_of(x, axis);
  count = ops::cast(ops::maximum(count, like(count, 1)), wide);
  return ops::cast(ops::sum(ops::cast(x, wide), axes, keep_dims) / count, x.dtype());
}

Expr find_extreme(Reduction reduction, Expr x, int64_t axis, bool last) {
  return x.builder().apply(
      prim::kFindExtreme, x,
      {{"reduction", Attribute::object(reduction)}, {"axis", x.axis(axis)}, {"last", last}});
}

Expr softmax_of(Expr x, int64_t axis, bool log) {
  if (x.dtype() != DType::Float64) {
    return x.builder().apply(prim::kSoftmax, x, {{"axis", x.axis(axis)}, {"log", log}});
  }
  const Expr shifted = x - ops::reduce(Reduction::Max, x, {axis}, true);
  const Expr total = ops::sum(ops::exp(shifted), {axis}, true);
  return log ? shifted - ops::log(total) : ops::exp(shifted) / total;
}

}  // namespace

const Primitive prim::kReduce = {.name = "reduce",
                                 .infer = infer_reduce,
                                 .simplify = simplify_reduce,
                                 .bind = bind_reduce,
                                 .reads = any_layout,
                                 .computes_in_f32 = true,
                                 .batch = batch_leading_axes,
                                 .gradient = gradients::reduce};

const Primitive prim::kFindExtreme = {.name = "find_extreme",
                                      .infer = infer_find_extreme,
                                      .bind = bind_find_extreme,
                                      .computes_in_f32 = true,
                                      .batch = batch_leading_axes};

const Primitive prim::kAccumulate = {
    .name = "accumulate",
    .infer =
        [](Inference& inference) { inference.result(foldable_type(inference), inference.input(0).shape); },
    .bind = bind_accumulate,
    .computes_in_f32 = true,
    .batch = batch_leading_axes,
    .gradient = gradients::accumulate};

const Primitive prim::kSoftmax = {.name = "softmax",
                                  .infer = infer_normalization,
                                  .bind = bind_softmax,
                                  .computes_in_f32 = true,
                                  .batch = batch_leading_axes,
                                  .gradient = gradients::softmax};

const Primitive prim::kNormalize = {.name = "normalize",
                                    .infer = infer_normalization,
                                    .bind = bind_normalize,
                                    .computes_in_f32 = true,
                                    .batch = batch_leading_axes,
                                    .gradient = gradients::normalize};

namespace ops {

Expr reduce(Reduction reduction, Expr x, const Dims& axes, bool keep_dims) {
  if (axes.empty()) return x;
  const Dims distinct = distinct_axes(x, axes);
  if (reduction == Reduction::Mean && is_integer(x.dtype())) return integer_mean(x, distinct, keep_dims);
  return x.builder().apply(
      prim::kReduce, x,
      {{"reduction", Attribute::object(reduction)}, {"axes", distinct}, {"keep_dims", keep_dims}});
}

Expr argmax(Expr x, int64_t axis, bool last) { return find_extreme(Reduction::Max, x, axis, last); }
Expr argmin(Expr x, int64_t axis, bool last) { return find_extreme(Reduction::Min, x, axis, last); }

Expr accumulate(Reduction reduction, Expr x, int64_t axis, bool exclusive, bool reverse) {
  if (reduction == Reduction::Mean) unsupported("a running mean");
  return x.builder().apply(prim::kAccumulate, x,
                           {{"reduction", Attribute::object(reduction)},
                            {"axis", x.axis(axis)},
                            {"exclusive", exclusive},
                            {"reverse", reverse}});
}

Expr softmax(Expr x, int64_t axis) { return softmax_of(x, axis, false); }
Expr log_softmax(Expr x, int64_t axis) { return softmax_of(x, axis, true); }

Expr normalize(Expr x, const Dims& axes, double epsilon) {
  const Dims distinct = distinct_axes(x, axes);
  return in_full_precision(x, [&](Expr wide) {
    const bool is_run = !distinct.empty() && distinct.back() - distinct[0] == distinct.size() - 1;
    if (is_run && wide.dtype() == DType::Float32) {
      return x.builder().apply(prim::kNormalize, wide,
                               {{"axes", distinct}, {"epsilon", epsilon}, {"centers", true}});
    }
    const Expr deviation = wide - mean(wide, distinct, true);
    return deviation * rsqrt(mean(square(deviation), distinct, true) + epsilon);
  });
}

}  // namespace ops
}  // namespace weir
