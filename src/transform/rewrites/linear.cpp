#include "transform/rewrites/linear.h"

#include <algorithm>
#include <cmath>

#include "ops/convolution.h"
#include "ops/movement.h"
#include "ops/products.h"

namespace weir::rewrites {

std::optional<Linear> Linear::of(Expr y) {
  if ((!y.is(prim::kMatMul) && !y.is(prim::kConv)) || y.dtype() != DType::Float32) return std::nullopt;
  const Epilogue epilogue = Epilogue::of(y.attributes());
  Linear linear{y.node().primitive, y.attributes(), y.input(0), y.input(1)};
  linear.attributes.erase("epilogue");
  if (epilogue.has_bias) linear.bias = y.input(2);
  if (epilogue.has_addend) linear.addend = y.input(epilogue.addend_input());
  linear.activation = epilogue.activation;
  return linear;
}

bool Linear::is_convolution() const { return primitive == &prim::kConv; }

Expr Linear::build() const {
  Exprs inputs{x, weights};
  if (!has_epilogue()) return x.builder().apply(*primitive, inputs, attributes);
  if (bias) inputs.push_back(bias);
  if (addend) inputs.push_back(addend);
  const Epilogue epilogue{static_cast<bool>(bias), static_cast<bool>(addend), activation};
  return x.builder().apply(*primitive, inputs, attributes.with("epilogue", Attribute::object(epilogue)));
}

bool is_finite_constant(Expr x) {
  return x.is_constant() && x.dtype() == DType::Float32 &&
         std::ranges::all_of(x.constant().values<const float>(),
                             [](float value) { return std::isfinite(value); });
}

Expr column_constant(Expr x, int64_t columns) {
  if (!x.is_constant()) return {};
  const int64_t size = x.constant().size();
  if (size != 1 && (size != columns || x.dims().back() != columns)) return {};
  return ops::broadcast_to(ops::reshape(x, Dims{size}), Dims{columns});
}

}  // namespace weir::rewrites
