#include "formats/openvino/ops/arguments.h"

#include <absl/strings/ascii.h>

#include "ops/movement.h"

namespace weir::openvino {

std::string word(const OpContext& op, std::string_view name) {
  return absl::AsciiStrToLower(op.attr<std::string>(name));
}

Dims constant_dims(Expr x) { return Dims(x.ints()); }

Dims constant_axes(Expr axes, Expr x) {
  Dims result = constant_dims(axes);
  for (int64_t& axis : result) axis = x.axis(axis);
  return result;
}

Expr as_scalar(Expr x) { return ops::reshape(x, Dims{}); }

Expr as_ints(Expr x) { return ops::join_ints(x); }

void expect_numpy_broadcast(const OpContext& op) {
  const std::string rule = word(op, "auto_broadcast");
  if (rule != "numpy" && rule != "none" && rule != "explicit") unsupported("auto_broadcast '{}'", rule);
}

}  // namespace weir::openvino
