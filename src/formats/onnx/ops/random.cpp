#include <algorithm>
#include <array>

#include "formats/onnx/ops/arguments.h"
#include "ops/random.h"

namespace weir::onnx {
namespace {

Expr uniform(const OpContext& op, Expr shape, DType dtype) {
  return random_uniform(next_generator_for(op.variable(), shape), shape, dtype);
}

Expr shape_to_draw(const OpContext& op) {
  return op[0] ? shape_of(op[0]) : op.builder().ints(op.attr<Dims>("shape"));
}

DType type_to_draw(const OpContext& op) {
  const DType dtype = type_attribute_or(op, "dtype", op[0] ? op[0].dtype() : DType::Float32);
  check(is_float(dtype), "expected a float type, but got {}", dtype);
  return dtype;
}

Exprs lower_uniform(OpContext& op) {
  const auto low = op.attr<double>("low");
  return uniform(op, shape_to_draw(op), type_to_draw(op)) * (op.attr<double>("high") - low) + low;
}

Exprs lower_normal(OpContext& op) {
  const Expr shape = shape_to_draw(op);
  const Expr standard = random_normal(next_generator_for(op.variable(), shape), shape, type_to_draw(op));
  return standard * op.attr<double>("scale") + op.attr<double>("mean");
}

Exprs lower_bernoulli(OpContext& op) {
  const Expr chance = widened(op[0]);
  return cast(less(uniform(op, shape_of(chance), chance.dtype()), chance),
              type_attribute_or(op, "dtype", op[0].dtype()));
}

Exprs lower_multinomial(OpContext& op) {
  const Expr count = op.builder().index(op.attr<int64_t>("sample_size"));
  const Expr generator = next_generator(op.variable(), size_of(op[0]) * count);
  return cast(random_categorical(generator, op[0], count), type_attribute(op, "dtype"));
}

Exprs lower_dropout(OpContext& op) {
  const Expr x = op[0];
  const auto keep_all = [&]() -> Exprs {
    const DType mask_type = op.version() < 10 ? x.dtype() : DType::Bool;
    return {x, broadcast_to(op.builder().scalar(1, mask_type), shape_of(x))};
  };
  const auto drop_some = [&]() -> Exprs {
    const Expr ratio =
        op[1] ? cast(as_scalar(op[1]), DType::Float32) : op.builder().scalar(0.5, DType::Float32);
    const Expr is_kept = greater_equal(uniform(op, shape_of(x), DType::Float32), ratio);
    return {where(is_kept, x / cast(1 - ratio, x.dtype()), like(x, 0)), is_kept};
  };
  return op[2] ? cond(op[2], drop_some, keep_all) : keep_all();
}

constexpr auto kOps = std::to_array<OpDef>({
    {"RandomUniform() -> (output) {shape: list(int), dtype: int = 1, low: float = 0, high: float = 1, seed: "
     "float}",
     lower_uniform, OpRole::Writes},
    {"RandomUniformLike(input) -> (output) {dtype: int, low: float = 0, high: float = 1, seed: float}",
     lower_uniform, OpRole::Writes},
    {"RandomNormal() -> (output) {shape: list(int), dtype: int = 1, mean: float = 0, scale: float = 1, seed: "
     "float}",
     lower_normal, OpRole::Writes},
    {"RandomNormalLike(input) -> (output) {dtype: int, mean: float = 0, scale: float = 1, seed: float}",
     lower_normal, OpRole::Writes},
    {"Bernoulli(input) -> (output) {dtype: int, seed: float}", lower_bernoulli, OpRole::Writes},
    {"Multinomial(input) -> (output) {dtype: int = 6, sample_size: int = 1, seed: float}", lower_multinomial,
     OpRole::Writes},
    {"Dropout(data: T, ratio?, training_mode?) -> (output: T, mask?) {ratio: float = 0.5, seed: int}",
     lower_dropout, OpRole::Writes},
});

}  // namespace

bool draws_random_numbers(const Node& node) {
  if (node.op == "Dropout") return static_cast<bool>(node.input(2));
  return std::ranges::any_of(kOps, [&](const OpDef& def) { return def.name() == node.op; });
}

std::span<const OpDef> random_ops() { return kOps; }

}  // namespace weir::onnx
