#include <algorithm>
#include <array>

#include "formats/openvino/ops/families.h"
#include "formats/openvino/variables.h"
#include "ops/vocabulary.h"
#include "transform/lowering.h"

namespace weir::openvino {
namespace {

/// `value` as one of the variable's. `role` names it in an error.
Expr fit_variable(Expr value, const Variable& variable, std::string_view role) {
  // Nothing here may ask what is not known: a read that is deferred would see this step's assignment.
  if (value.type().dtype == DType::Unknown) return value;
  const bool fits_type = variable.dtype == DType::Unknown || value.dtype() == variable.dtype;
  if (!fits_type || !variable.shape.is_compatible_with(value.shape())) {
    fail(kVariableMismatch, "the {} {} is incompatible with variable '{}', which is {}{}", role, value.type(),
         variable.id, variable.dtype, variable.shape);
  }
  return ops::ensure_shape(value, variable.shape);
}

/// Every read sees the value from before the step, whatever the order of layers.
Exprs read_value(OpContext& op) {
  check(op.node().variable != nullptr, "the node is bound to no variable");
  const Variable& variable = *op.node().variable;
  const Expr initial = op[0] ? fit_variable(op[0], variable, "initial value") : Expr{};
  if (const Expr value = op.variable_before_step()) return value;
  if (initial) return initial;
  Dims dims = variable.shape.dims();
  std::ranges::replace(dims, kUnknownDim, 0);
  return op.builder().constant(Tensor::zeros(variable.dtype, dims));
}

Exprs assign(OpContext& op) {
  const Expr handle = op.variable();
  op.builder().write(handle, fit_variable(op[0], *op.node().variable, "value"));
  return op[0];
}

constexpr auto kOps = std::to_array<OpDef>({
    {"Parameter() -> (output) {element_type: type, shape: string, cacheable: bool}",
     [](OpContext&) -> Exprs { fail("it is needed, but is not among the inputs"); }},
    {"Const() -> (output) {element_type: string, shape: string, offset: int, size: int, value: tensor}",
     [](OpContext& op) -> Exprs { return op.builder().constant(op.attr<Tensor>("value")); }},
    {"Result(value) -> (output) {}", [](OpContext& op) -> Exprs { return op[0]; }},
    {"ReadValue(initial?) -> (value) {variable_id: string, variable_type: type, variable_shape: string}",
     read_value},
    {"Assign(value) -> (output) {variable_id: string}", assign, OpRole::Writes},
});

}  // namespace

std::span<const OpDef> state_ops() { return kOps; }

}  // namespace weir::openvino
