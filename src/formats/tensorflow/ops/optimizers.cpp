// The updates that training graphs apply, to reference and resource variables alike.

#include <array>

#include "formats/tensorflow/ops/families.h"
#include "formats/tensorflow/ops/operands.h"

namespace weir::tensorflow {
namespace {

using namespace ops;

/// Reads the inputs of an update by their names in its signature.
class Update {
 public:
  explicit Update(OpContext& op) : op_(op) {}

  /// A variable gives its value.
  Expr operator[](std::string_view name) const {
    const Expr input = op_.argument(name)[0];
    return is_numeric(input.dtype()) ? input : op_.builder().read(input);
  }

  Expr assign(std::string_view slot, Expr value) const {
    op_.builder().write(op_.argument(slot)[0], value);
    return value;
  }

  /// Moves a running average towards `value`, keeping the share `decay` of it.
  Expr average(std::string_view slot, std::string_view decay, Expr value) const {
    const Expr old = (*this)[slot];
    return assign(slot, old + (value - old) * (1 - (*this)[decay]));
  }

  Exprs descend(Expr step) const { return assign_first_input(op_, (*this)["var"] - step); }

 private:
  OpContext& op_;
};

Exprs gradient_descent(OpContext& op) { return Update(op).descend(op[2] * op[1]); }

Exprs momentum(OpContext& op) {
  const Update in(op);
  const Expr velocity = in.assign("accum", in["accum"] * in["momentum"] + in["grad"]);
  return in.descend(in["lr"] *
                    (op.attr<bool>("use_nesterov") ? in["grad"] + velocity * in["momentum"] : velocity));
}

Exprs keras_momentum(OpContext& op) {
  const Update in(op);
  const Expr step = in["grad"] * in["lr"];
  const Expr velocity = in.assign("accum", in["accum"] * in["momentum"] - step);
  return in.descend(op.attr<bool>("use_nesterov") ? step - velocity * in["momentum"] : -velocity);
}

template <bool kHasEpsilon>
Exprs adagrad(OpContext& op) {
  const Update in(op);
  if (op.attr<bool>("update_slots")) in.assign("accum", in["accum"] + square(in["grad"]));
  const Expr root = sqrt(in["accum"]);
  return in.descend(in["grad"] * in["lr"] / (kHasEpsilon ? root + in["epsilon"] : root));
}

Exprs adadelta(OpContext& op) {
  const Update in(op);
  const Expr squares = in.average("accum", "rho", square(in["grad"]));
  const Expr step = sqrt(in["accum_update"] + in["epsilon"]) * rsqrt(squares + in["epsilon"]) * in["grad"];
  in.average("accum_update", "rho", square(step));
  return in.descend(step * in["lr"]);
}

template <bool kCentered>
Exprs rms_prop(OpContext& op) {
  const Update in(op);
  Expr spread = in.average("ms", "rho", square(in["grad"]));
  if (kCentered) spread = spread - square(in.average("mg", "rho", in["grad"]));
  return in.descend(
      in.assign("mom", in["mom"] * in["momentum"] + in["grad"] * in["lr"] / sqrt(spread + in["epsilon"])));
}

template <bool kKeepsLargest>
Exprs adam(OpContext& op) {
  const Update in(op);
  Expr direction = in.average("m", "beta1", in["grad"]);
  Expr squares = in.average("v", "beta2", square(in["grad"]));
  if (kKeepsLargest) {
    squares = in.assign("vhat", maximum(in["vhat"], squares));
  } else if (op.attr<bool>("use_nesterov")) {
    direction = direction * in["beta1"] + in["grad"] * (1 - in["beta1"]);
  }
  const Expr rate = in["lr"] * sqrt(1 - in["beta2_power"]) / (1 - in["beta1_power"]);
  return in.descend(direction * rate / (sqrt(squares) + in["epsilon"]));
}

Exprs ada_max(OpContext& op) {
  const Update in(op);
  const Expr direction = in.average("m", "beta1", in["grad"]);
  const Expr largest = in.assign("v", maximum(in["v"] * in["beta2"], abs(in["grad"])));
  return in.descend(in["lr"] / (1 - in["beta1_power"]) * (direction / (largest + in["epsilon"])));
}

constexpr auto kOps = std::to_array<OpDef>({
    {"ApplyGradientDescent(var: &T, alpha: T, delta: T) -> (out: &T) {T: type, use_locking: bool = false}",
     gradient_descent, OpRole::Writes},
    {"ResourceApplyGradientDescent(var: handle, alpha: T, delta: T) -> () {T: type, "
     "use_locking: bool = false}",
     gradient_descent, OpRole::Writes},
    {"ApplyMomentum(var: &T, accum: &T, lr: T, grad: T, momentum: T) -> (out: &T) {T: type, "
     "use_locking: bool = false, use_nesterov: bool = false}",
     momentum, OpRole::Writes},
    {"ResourceApplyMomentum(var: handle, accum: handle, lr: T, grad: T, momentum: T) -> () {T: type, "
     "use_locking: bool = false, use_nesterov: bool = false}",
     momentum, OpRole::Writes},
    {"ResourceApplyKerasMomentum(var: handle, accum: handle, lr: T, grad: T, momentum: T) -> () {T: type, "
     "use_locking: bool = false, use_nesterov: bool = false}",
     keras_momentum, OpRole::Writes},
    {"ApplyAdagrad(var: &T, accum: &T, lr: T, grad: T) -> (out: &T) {T: type, use_locking: bool = false, "
     "update_slots: bool = true}",
     adagrad<false>, OpRole::Writes},
    {"ResourceApplyAdagrad(var: handle, accum: handle, lr: T, grad: T) -> () {T: type, "
     "use_locking: bool = false, update_slots: bool = true}",
     adagrad<false>, OpRole::Writes},
    {"ResourceApplyAdagradV2(var: handle, accum: handle, lr: T, epsilon: T, grad: T) -> () {T: type, "
     "use_locking: bool = false, update_slots: bool = true}",
     adagrad<true>, OpRole::Writes},
    {"ApplyAdadelta(var: &T, accum: &T, accum_update: &T, lr: T, rho: T, epsilon: T, grad: T) "
     "-> (out: &T) {T: type, use_locking: bool = false}",
     adadelta, OpRole::Writes},
    {"ResourceApplyAdadelta(var: handle, accum: handle, accum_update: handle, lr: T, rho: T, epsilon: T, "
     "grad: T) -> () {T: type, use_locking: bool = false}",
     adadelta, OpRole::Writes},
    {"ApplyRMSProp(var: &T, ms: &T, mom: &T, lr: T, rho: T, momentum: T, epsilon: T, grad: T) "
     "-> (out: &T) {T: type, use_locking: bool = false}",
     rms_prop<false>, OpRole::Writes},
    {"ResourceApplyRMSProp(var: handle, ms: handle, mom: handle, lr: T, rho: T, momentum: T, epsilon: T, "
     "grad: T) -> () {T: type, use_locking: bool = false}",
     rms_prop<false>, OpRole::Writes},
    {"ApplyCenteredRMSProp(var: &T, mg: &T, ms: &T, mom: &T, lr: T, rho: T, momentum: T, epsilon: T, "
     "grad: T) -> (out: &T) {T: type, use_locking: bool = false}",
     rms_prop<true>, OpRole::Writes},
    {"ResourceApplyCenteredRMSProp(var: handle, mg: handle, ms: handle, mom: handle, lr: T, rho: T, "
     "momentum: T, epsilon: T, grad: T) -> () {T: type, use_locking: bool = false}",
     rms_prop<true>, OpRole::Writes},
    {"ApplyAdam(var: &T, m: &T, v: &T, beta1_power: T, beta2_power: T, lr: T, beta1: T, beta2: T, "
     "epsilon: T, grad: T) -> (out: &T) {T: type, use_locking: bool = false, use_nesterov: bool = false}",
     adam<false>, OpRole::Writes},
    {"ResourceApplyAdam(var: handle, m: handle, v: handle, beta1_power: T, beta2_power: T, lr: T, "
     "beta1: T, beta2: T, epsilon: T, grad: T) -> () {T: type, use_locking: bool = false, "
     "use_nesterov: bool = false}",
     adam<false>, OpRole::Writes},
    {"ResourceApplyAdamWithAmsgrad(var: handle, m: handle, v: handle, vhat: handle, beta1_power: T, "
     "beta2_power: T, lr: T, beta1: T, beta2: T, epsilon: T, grad: T) -> () {T: type, "
     "use_locking: bool = false}",
     adam<true>, OpRole::Writes},
    {"ApplyAdaMax(var: &T, m: &T, v: &T, beta1_power: T, lr: T, beta1: T, beta2: T, epsilon: T, grad: T) "
     "-> (out: &T) {T: type, use_locking: bool = false}",
     ada_max, OpRole::Writes},
    {"ResourceApplyAdaMax(var: handle, m: handle, v: handle, beta1_power: T, lr: T, beta1: T, beta2: T, "
     "epsilon: T, grad: T) -> () {T: type, use_locking: bool = false}",
     ada_max, OpRole::Writes},
});

}  // namespace

std::span<const OpDef> optimizer_ops() { return kOps; }

}  // namespace weir::tensorflow
