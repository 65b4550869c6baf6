#include <algorithm>

#include "ops/elementwise.h"
#include "ops/movement.h"
#include "ops/reduction.h"
#include "transform/rewrites/arithmetic_patterns.h"
#include "transform/rewrites/elementwise.h"

namespace weir::rewrites {
namespace {

using Op = ElementOp;

/// Files reshape statistics at will. That keeps their order, so only the shape that meets the data matters.
Expr unreshaped(Expr x) {
  while (x.is(prim::kReshape) || x.is(prim::kExpandDims) || x.is(prim::kSqueeze)) x = x.input(0);
  return x;
}

/// Files clip a variance at zero, where only rounding could have taken it below.
Expr unguarded(Expr x) {
  x = unreshaped(x);
  return activation_of(x) == Activation::relu() ? unreshaped(x.input(0)) : x;
}

/// A reduction of `source` over `axes`.
struct Statistic {
  Expr source;
  Dims axes;

  friend bool operator==(const Statistic&, const Statistic&) = default;
};

std::optional<Statistic> reduction_of(Expr x, Reduction reduction) {
  x = unreshaped(x);
  if (!x.is(prim::kReduce) || x.attributes().object<Reduction>("reduction") != reduction) return {};
  return Statistic{x.input(0), x.attributes().get<Dims>("axes")};
}

std::optional<Statistic> mean_of(Expr x) {
  if (auto mean = reduction_of(x, Reduction::Mean)) return mean;
  const Affine scaled = affine_of(unreshaped(x));
  const auto sum = reduction_of(scaled.x, Reduction::Sum);
  if (!sum || scaled.offset != 0) return {};
  const int64_t count = sum->source.dims().pick(sum->axes).product();
  return count > 0 && is_close(scaled.scale * static_cast<double>(count), 1) ? sum : std::nullopt;
}

/// Whether broadcasting pairs each element of the source with its own group's entry of `value`.
bool lines_up(Expr value, const Statistic& statistic) {
  Dims expected = statistic.source.dims();
  for (const int64_t axis : statistic.axes) expected[axis] = 1;
  while (expected.size() > value.rank() && expected[0] == 1) expected.erase(0);
  // A reshape could trade two unknown dimensions.
  const bool is_certain = value == unreshaped(value) || std::ranges::count(expected, kUnknownDim) <= 1;
  return is_certain && value.dims() == expected;
}

/// The mean that `x` subtracts from that mean's own source.
std::optional<Statistic> centered_on(Expr x) {
  if (!is(x, Op::Subtract)) return {};
  const auto mean = mean_of(x.input(1));
  return mean && mean->source == x.input(0) && lines_up(x.input(1), *mean) ? mean : std::nullopt;
}

std::optional<Statistic> mean_square_of(Expr x) {
  const auto mean = mean_of(x);
  if (!mean || !is(mean->source, Op::Square)) return {};
  return Statistic{mean->source.input(0), mean->axes};
}

/// The mean square deviation, or the mean square less the squared mean.
std::optional<Statistic> variance_of(Expr x) {
  x = unguarded(x);
  if (const auto squares = mean_square_of(x)) {
    const auto mean = centered_on(squares->source);
    return mean && mean->axes == squares->axes ? mean : std::nullopt;
  }
  if (!is(x, Op::Subtract) || x.input(0).shape() != x.input(1).shape()) return {};
  const Expr square = unreshaped(x.input(1));
  const auto squares = mean_square_of(x.input(0));
  return is(square, Op::Square) && squares == mean_of(square.input(0)) ? squares : std::nullopt;
}

bool is_run(const Dims& axes) { return axes.back() - axes[0] == axes.size() - 1; }

/// `data` times `spread`, which is the `root_op` of a variance, as one primitive. Null if it is something
/// else.
Expr normalized(Expr data, Expr spread, Op root_op) {
  if (!is(unreshaped(spread), root_op)) return {};
  const Expr radicand = unguarded(unreshaped(spread).input(0));
  Expr variance = radicand;
  double epsilon = 0;
  for (const int side : {0, 1}) {
    const auto number = is(radicand, Op::Add) ? single_number(radicand.input(side)) : std::nullopt;
    if (!number) continue;
    variance = radicand.input(1 - side);
    epsilon = *number;
  }
  auto statistic = centered_on(data);
  const bool centers = statistic && variance_of(variance) == statistic;
  if (!centers) statistic = mean_square_of(variance);
  if (!statistic || (!centers && statistic->source != data)) return {};
  if (epsilon < 0 || !is_run(statistic->axes) || !lines_up(spread, *statistic)) return {};
  return data.builder().apply(prim::kNormalize, statistic->source,
                              {{"axes", statistic->axes}, {"epsilon", epsilon}, {"centers", centers}});
}

/// `x` times all of `product` but the two operands that it stands for.
Expr times_rest(Expr x, const Product& product, const Expr& data, const Expr& spread) {
  for (const Expr& factor : product.factors) {
    if (&factor != &data && &factor != &spread) x = x * factor;
  }
  for (const Expr& divisor : product.divisors) {
    if (&divisor != &spread) x = x / divisor;
  }
  return x * product.coefficient;
}

/// Whether `term` is `sign` times `scale` times a mean of `x`. If so, gives that mean.
Expr scaled_mean(Expr term, double sign, Expr x, Expr scale) {
  if (!is(term, Op::Multiply)) return {};
  for (const int side : {0, 1}) {
    Expr mean = term.input(side);
    if (term.input(1 - side) != scale || (sign < 0 && !is(mean, Op::Negate))) continue;
    if (sign < 0) mean = mean.input(0);
    if (const auto statistic = mean_of(mean); statistic && statistic->source == x) return mean;
  }
  return {};
}

Exprs centered_form(Expr x, Expr scale, Expr shift) {
  if (is(shift, Op::Subtract)) {
    if (const Expr mean = scaled_mean(shift.input(1), 1, x, scale))
      return (x - mean) * scale + shift.input(0);
  }
  if (is(shift, Op::Add)) {
    for (const int side : {0, 1}) {
      const Expr mean = scaled_mean(shift.input(side), -1, x, scale);
      if (mean) return (x - mean) * scale + shift.input(1 - side);
    }
  }
  if (const Expr mean = scaled_mean(shift, -1, x, scale)) return (x - mean) * scale;
  return {};
}

bool is_f32_quotient_or_product(Expr root) {
  return (is(root, Op::Multiply) || is(root, Op::Divide)) && root.dtype() == DType::Float32;
}

}  // namespace

Exprs center_before_scaling(Expr root) {
  if (!is(root, Op::Add) || root.dtype() != DType::Float32) return {};
  for (const int side : {0, 1}) {
    const Expr scaled = root.input(side);
    if (!is(scaled, Op::Multiply)) continue;
    for (const int data : {0, 1}) {
      Exprs centered = centered_form(scaled.input(data), scaled.input(1 - data), root.input(1 - side));
      if (!centered.empty()) return centered;
    }
  }
  return {};
}

Exprs recognize_normalization(Expr root) {
  if (!is_f32_quotient_or_product(root)) return {};
  const Product product = product_of(root);
  for (const Expr& data : product.factors) {
    for (const Op root_op : {Op::Rsqrt, Op::Sqrt}) {
      for (const Expr& spread : root_op == Op::Rsqrt ? product.factors : product.divisors) {
        const Expr result = normalized(data, spread, root_op);
        if (result) return if_same_shape(root, times_rest(result, product, data, spread));
      }
    }
  }
  return {};
}

Exprs recognize_softmax(Expr root) {
  if (!is_f32_quotient_or_product(root) || !is(root, Op::Divide)) return {};
  const Expr powers = root.input(0);
  const auto total = reduction_of(root.input(1), Reduction::Sum);
  if (!is(powers, Op::Exp) || !total || total->source != powers || total->axes.size() != 1) return {};
  const Expr shifted = powers.input(0);
  if (!is(shifted, Op::Subtract) || !lines_up(root.input(1), *total)) return {};
  const Statistic peak = {shifted.input(0), total->axes};
  if (reduction_of(shifted.input(1), Reduction::Max) != peak || !lines_up(shifted.input(1), peak)) return {};
  return ops::softmax(peak.source, peak.axes[0]);
}

Exprs fuse_normalization_affine(Expr root) {
  const bool scales = is(root, Op::Multiply);
  if (!scales && !is(root, Op::Add)) return {};
  for (const int side : {0, 1}) {
    const Expr x = root.input(side);
    const Expr parameter = root.input(1 - side);
    if (!x.is(prim::kNormalize) || !x.has_one_use() || !parameter.is_constant()) continue;
    Exprs inputs = x.inputs();
    Dims group = Dims::filled(x.rank(), 1);
    for (const int64_t axis : x.attributes().get<Dims>("axes")) group[axis] = x.dim(axis);
    if (broadcast_shapes(group, parameter.shape()) != Shape(group)) continue;
    if (inputs.size() == 1)
      inputs.append({ops::broadcast_to(like(x, 1), group), ops::broadcast_to(like(x, 0), group)});
    if (scales) inputs[1] = inputs[1] * parameter;
    inputs[2] = scales ? inputs[2] * parameter : inputs[2] + parameter;
    return root.builder().apply(prim::kNormalize, inputs, x.attributes());
  }
  return {};
}

}  // namespace weir::rewrites
