#include "ops/attention.h"

#include <cmath>

#include "kernels/attention.h"
#include "ops/movement.h"
#include "ops/products.h"
#include "ops/reduction.h"
#include "transform/rewrites/arithmetic_patterns.h"
#include "transform/rewrites/elementwise.h"

namespace weir::rewrites {
namespace {

using Op = ElementOp;
using Mask = Scoring::Mask;

/// `x` without any product with a number, which goes into `scale`.
Expr unscaled(Expr x, float& scale) {
  if (!x.has_one_use()) return x;
  if (x.is(prim::kTranspose)) {
    return ops::transpose(unscaled(x.input(0), scale), x.attributes().get<Dims>("permutation"));
  }
  const Product product = product_of(x);
  const auto combined = static_cast<float>(scale * product.coefficient);
  if (product.factors.size() != 1 || !product.divisors.empty() || product.factors[0].shape() != x.shape() ||
      !std::isnormal(combined)) {
    return x;
  }
  scale = combined;
  return product.factors[0];
}

Exprs attend(Expr scores, Expr values, Expr mask, Scoring scoring) {
  const Expr product = unscaled(scores, scoring.scale);
  if (!product.is(prim::kMatMul) || !product.has_one_use() || !scores.has_one_use()) return {};
  // A product packs constant weights ahead, which gains more.
  if (product.input(1).is_constant() || values.is_constant()) return {};
  Exprs inputs = {unscaled(product.input(0), scoring.scale), unscaled(product.input(1), scoring.scale),
                  values};
  if (mask) inputs.push_back(mask);
  return values.builder().apply(prim::kAttention, inputs, {{"scoring", Attribute::object(scoring)}});
}

}  // namespace

Exprs recognize_attention(Expr root) {
  if (!root.is(prim::kMatMul)) return {};
  const Expr weights = root.input(0);
  if (!weights.is(prim::kSoftmax) || !weights.has_one_use() || weights.attributes().get<bool>("log") ||
      weights.attributes().get<int>("axis") != weights.rank() - 1) {
    return {};
  }
  const Expr scores = weights.input(0);
  const Expr values = root.input(1);
  Exprs result = attend(scores, values, {}, {});
  for (int side = 0; side < 2 && result.empty() && scores.has_one_use(); ++side) {
    if (is(scores, Op::Add)) {
      result = attend(scores.input(side), values, scores.input(1 - side), {.mask = Mask::Adds});
    } else if (is(scores, Op::Select)) {
      const Expr fill = scores.input(2 - side);
      const auto number = single_number(fill);
      if (!number || !keeps_shape(scores.input(1 + side), fill)) continue;
      result =
          attend(scores.input(1 + side), values, scores.input(0),
                 {.mask = side == 0 ? Mask::Keeps : Mask::Replaces, .fill = static_cast<float>(*number)});
    }
  }
  return result;
}

}  // namespace weir::rewrites
