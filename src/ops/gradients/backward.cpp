#include "ops/gradients/backward.h"

#include "ops/batching.h"
#include "ops/elementwise_primitives.h"
#include "ops/execute.h"
#include "ops/list.h"
#include "ops/primitive.h"
#include "ops/vocabulary.h"

namespace weir {
namespace {

Tensors add_lists(std::span<Tensor> inputs, const Attributes& /*attributes*/) {
  TensorList sum = TensorList::in(inputs[0]);
  const Tensors& more = TensorList::in(inputs[1]).items;
  sum.items.resize(std::max(sum.items.size(), more.size()));
  for (size_t i = 0; i < more.size(); ++i) {
    if (!more[i]) continue;
    if (!sum.items[i]) {
      sum.items[i] = more[i];
      continue;
    }
    Tensors terms{sum.items[i], more[i]};
    sum.items[i] = execute(prim::of(ElementOp::Add), terms, {})[0];
  }
  return {std::move(sum).into_tensor()};
}

const Primitive kListAdd{
    .name = "list_add",
    .infer = [](Inference& in) { in.results.push_back(widen(in.input(0), in.input(1))); },
    .evaluate = add_lists,
    .gradient = [](const Backward& op) { return Exprs{op.gradient(), op.gradient()}; },
};

struct AssumedType {
  ValueType type;
};

const Primitive kAssumeType{
    .name = "assume_type",
    .infer = [](Inference& in) { in.results.push_back(in.attributes().object<AssumedType>("type").type); },
    .evaluate = [](std::span<Tensor> in,
                   const Attributes& /*attributes*/) { return Tensors{std::move(in[0])}; },
    .takes_unknown_types = true,
    .gradient = [](const Backward& op) { return Exprs{op.gradient()}; },
};

Exprs custom_gradient(const Backward& op) {
  Exprs gradients(1);
  if (op.inputs().size() == 1) return gradients;
  Exprs arguments{op.gradient()};
  arguments.append(op.inputs());
  gradients.append(op.attributes().object<Tracer>("backward")(op.builder(), arguments));
  check(gradients.size() == op.inputs().size(), "a custom gradient of {} inputs gives {} gradients",
        op.inputs().size() - 1, gradients.size() - 1);
  return gradients;
}

}  // namespace

const Primitive prim::kCustomGradient{
    .name = "custom_gradient",
    .infer = [](Inference& in) { in.result(in.dtype(0), in.input(0).shape); },
    .view = [](const Binding& binding) { return std::optional(binding.layout(0)); },
    .takes_unknown_types = true,
    // A user's rule is for one example.
    .batch =
        [](const Batching& op) {
          return op.input_count() == 1 ? op.apply(op.inputs(), op.attributes()) : Exprs{};
        },
    .gradient = custom_gradient,
};

bool is_differentiable(const ValueType& type) {
  const DType dtype = type.dtype != DType::List ? type.dtype : type.list ? type.list->dtype : DType::Unknown;
  return is_float(dtype) || is_complex(dtype) || dtype == DType::Unknown;
}

Expr zero_gradient(Expr x) {
  if (x.dtype() != DType::List) return ops::full_like(x, 0);
  const ListType list = x.type().list ? *x.type().list : ListType{};
  return ops::list_reserve(ops::list_length(x), list.dtype, list.element_shape);
}

Expr add_gradients(Expr a, Expr b) {
  if (!a || !b) return a ? a : b;
  return a.dtype() == DType::List ? a.builder().apply(kListAdd, {a, b}) : a + b;
}

Expr sum_to_shape_of(Expr gradient, Expr x) {
  const int added = gradient.rank() - x.rank();
  Dims axes = Dims::iota(added);
  Dims undecided;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const int64_t size = gradient.dims()[added + axis];
    if (x.dims()[axis] == 1 && size != 1) axes.push_back(added + axis);
    if (x.dims()[axis] == kUnknownDim && size != 1) undecided.push_back(axis);
  }
  gradient = ops::squeeze(ops::sum(gradient, axes, true), Dims::iota(added));
  // Only the step will tell whether these axes were broadcast.
  for (const int64_t axis : undecided) {
    const Expr whole = gradient;
    gradient = ops::cond(
        ops::equal(ops::dim_of(x, axis), ops::dim_of(whole, axis)), [&] { return whole; },
        [&] { return ops::sum(whole, {axis}, true); })[0];
  }
  return gradient;
}

Expr ops::with_gradient(Expr y, const Exprs& xs, Tracer backward) {
  Exprs inputs{y};
  inputs.append(xs);
  return y.builder().apply(prim::kCustomGradient, inputs,
                           {{"backward", Attribute::object(std::move(backward))}});
}

Expr ops::assume_type(Expr x, const ValueType& type) {
  if (same_type(x.type(), type)) return x;
  return x.builder().apply(kAssumeType, {x},
                           {{"type", Attribute::object(AssumedType{type.without_value()})}});
}

Expr ops::stop_gradient(Expr x) {
  const DType dtype = x.type().dtype;
  return is_float(dtype) || is_complex(dtype) ? x.builder().apply(prim::kCustomGradient, {x}) : x;
}

}  // namespace weir
