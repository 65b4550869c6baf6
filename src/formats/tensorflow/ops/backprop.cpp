#include "formats/tensorflow/ops/backprop.h"

#include <algorithm>

#include "formats/tensorflow/object_graph.h"
#include "formats/tensorflow/ops/operands.h"
#include "ops/gradients/backward.h"
#include "transform/driver.h"

namespace weir::tensorflow {

Expr backprop(Expr x, FunctionRef<Expr(Expr)> function, Expr gradient) {
  const DType dtype = gradient.dtype();
  const Expr seed = is_integer(dtype) ? ops::cast(gradient, DType::Float64) : widened(gradient);
  const auto forward = [&](const Exprs& in) { return Exprs{ops::cast(function(in[0]), seed.dtype())}; };
  return ops::cast(pull_back(ops::cast(x, seed.dtype()), forward, seed)[0], dtype);
}

Expr backprop_linear(Expr shape, FunctionRef<Expr(Expr)> function, Expr gradient) {
  // Any argument will do, but the function of a constant would be computed right now.
  const Expr any = ops::sum(ops::slice(flattened(gradient), 0, 0, 1), {0});
  return backprop(ops::broadcast_to(any, shape), function, gradient);
}

Expr as_saved(Expr computed, Expr saved) {
  return ops::with_gradient(ops::ensure_shape(saved, computed.shape()), computed,
                            [](Builder& /*builder*/, const Exprs& given) { return given.sub(0, 1); });
}

Exprs with_saved_gradient(const OpContext& op) {
  const auto type = op.node().attributes.get_or<std::string>("_gradient_op_type", "");
  Exprs results = op.inputs();
  if (type.empty() || std::ranges::count(results, Expr()) > 0) return results;
  for (size_t index = 0; index < results.size(); ++index) {
    if (!is_float(results[index].type().dtype) && !is_complex(results[index].type().dtype)) continue;
    const Tracer backward = [type, index, dialect = &op.dialect()](Builder& builder, const Exprs& given) {
      const Exprs inputs = given.sub(2);
      const SavedGradient saved = saved_gradient(*dialect, type);
      check(saved.gives.size() == inputs.size(), "the gradient '{}' is for {} values, not {}", type,
            saved.gives.size(), inputs.size());
      Exprs arguments;
      for (const Expr& input : inputs) arguments.push_back(zero_gradient(input));
      arguments[index] = given[0];
      for (const size_t position : saved.captures) arguments.append(inputs.sub(position, position + 1));
      const auto source = std::make_shared<Source>(std::shared_ptr<const Dialect>(Subgraph(), dialect));
      const Exprs computed =
          Lowering(source, builder).lower(source->schedule(dialect->function({saved.function})), arguments);
      Exprs gradients(inputs.size());
      for (size_t input = 0, next = 0; input < inputs.size(); ++input) {
        if (!saved.gives[input]) continue;
        gradients[input] = ops::ensure_shape(computed.sub(next++).sub(0, 1)[0], inputs[input].shape());
      }
      return gradients;
    };
    results[index] = ops::with_gradient(results[index], op.inputs(), backward);
  }
  return results;
}

}  // namespace weir::tensorflow
