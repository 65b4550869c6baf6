// The updates that training graphs apply, to reference and resource variables alike.

#include <array>

#include "formats/tensorflow/ops/families.h"
#include "formats/tensorflow/ops/operands.h"

namespace weir::tensorflow {
namespace {

using namespace ops;

/// Reads the inputs of an update by their names in its signature. With `rows`, it sees only those rows of
/// each variable, and `gradient` has one for each.
class Update {
 public:
  explicit Update(OpContext& op, Expr rows = {}, Expr gradient = {})
      : op_(op), rows_(rows), gradient_(gradient) {}

  /// A variable gives its value.
  Expr operator[](std::string_view name) const {
    if (rows_ && name == "grad") return gradient_;
    const Expr input = op_.argument(name)[0];
    if (is_numeric(input.dtype())) return input;
    const Expr whole = op_.builder().read(input);
    return rows_ ? gather(whole, rows_, 0, 0, OutOfRange::Error) : whole;
  }
  bool flag(std::string_view name) const { return op_.attr<bool>(name); }

  Expr assign(std::string_view slot, Expr value) const {
    Builder& builder = op_.builder();
    const Expr handle = op_.argument(slot)[0];
    builder.write(handle, rows_ ? scatter_nd(builder.read(handle), row_addresses(rows_), value) : value);
    return value;
  }

  /// Moves a running average towards `value`, keeping the share `decay` of it.
  Expr average(std::string_view slot, std::string_view decay, Expr value) const {
    const Expr old = (*this)[slot];
    return assign(slot, old + (value - old) * (1 - (*this)[decay]));
  }

  void descend(Expr step) const { assign("var", (*this)["var"] - step); }

 private:
  OpContext& op_;
  Expr rows_;
  Expr gradient_;
};

using Rule = void (*)(const Update&);

template <Rule kRule>
Exprs dense(OpContext& op) {
  kRule(Update(op));
  return op.inputs().sub(0, op.output_count());
}

/// A row that is named twice is updated twice, in order.
Exprs update_rows(OpContext& op, Rule rule) {
  const Expr rows = as_indices(op.argument("indices")[0]);
  const Expr gradient = op.argument("grad")[0];
  const Expr count = dim_of(rows, 0);
  const auto all_at_once = [&] {
    rule(Update(op, rows, gradient));
    return Exprs{};
  };
  const auto one_row = [&](const Exprs& place) {
    const Expr chosen = expand_dims(place[0], {0});
    rule(Update(op, gather(rows, chosen, 0), gather(gradient, chosen, 0)));
    return Exprs{place[0] + 1};
  };
  const auto one_by_one = [&] {
    while_loop(op.builder().index(0), [&](const Exprs& place) { return less(place[0], count); }, one_row);
    return Exprs{};
  };
  cond(equal(dim_of(unique(rows, 0, false)[0], 0), count), all_at_once, one_by_one);
  return op.inputs().sub(0, op.output_count());
}

template <Rule kRule>
Exprs sparse(OpContext& op) {
  return update_rows(op, kRule);
}

void gradient_descent(const Update& in) { in.descend(in["delta"] * in["alpha"]); }

void momentum(const Update& in) {
  const Expr velocity = in.assign("accum", in["accum"] * in["momentum"] + in["grad"]);
  in.descend(in["lr"] * (in.flag("use_nesterov") ? in["grad"] + velocity * in["momentum"] : velocity));
}

void keras_momentum(const Update& in) {
  const Expr step = in["grad"] * in["lr"];
  const Expr velocity = in.assign("accum", in["accum"] * in["momentum"] - step);
  in.descend(in.flag("use_nesterov") ? step - velocity * in["momentum"] : -velocity);
}

template <bool kHasEpsilon>
void adagrad(const Update& in) {
  if (in.flag("update_slots")) in.assign("accum", in["accum"] + square(in["grad"]));
  const Expr root = sqrt(in["accum"]);
  in.descend(in["grad"] * in["lr"] / (kHasEpsilon ? root + in["epsilon"] : root));
}

void adadelta(const Update& in) {
  const Expr squares = in.average("accum", "rho", square(in["grad"]));
  const Expr step = sqrt(in["accum_update"] + in["epsilon"]) * rsqrt(squares + in["epsilon"]) * in["grad"];
  in.average("accum_update", "rho", square(step));
  in.descend(step * in["lr"]);
}

template <bool kCentered>
void rms_prop(const Update& in) {
  Expr spread = in.average("ms", "rho", square(in["grad"]));
  if (kCentered) spread = spread - square(in.average("mg", "rho", in["grad"]));
  in.descend(
      in.assign("mom", in["mom"] * in["momentum"] + in["grad"] * in["lr"] / sqrt(spread + in["epsilon"])));
}

template <bool kKeepsLargest>
void adam(const Update& in) {
  Expr direction = in.average("m", "beta1", in["grad"]);
  Expr squares = in.average("v", "beta2", square(in["grad"]));
  if (kKeepsLargest) {
    squares = in.assign("vhat", maximum(in["vhat"], squares));
  } else if (in.flag("use_nesterov")) {
    direction = direction * in["beta1"] + in["grad"] * (1 - in["beta1"]);
  }
  const Expr rate = in["lr"] * sqrt(1 - in["beta2_power"]) / (1 - in["beta1_power"]);
  in.descend(direction * rate / (sqrt(squares) + in["epsilon"]));
}

void ada_max(const Update& in) {
  const Expr direction = in.average("m", "beta1", in["grad"]);
  const Expr largest = in.assign("v", maximum(in["v"] * in["beta2"], abs(in["grad"])));
  in.descend(in["lr"] / (1 - in["beta1_power"]) * (direction / (largest + in["epsilon"])));
}

template <bool kShrinks>
void ftrl(const Update& in) {
  const bool is_scaled = in.flag("multiply_linear_by_lr");
  const Expr before = power(in["accum"], -in["lr_power"]);
  const Expr after = power(in.assign("accum", in["accum"] + square(in["grad"])), -in["lr_power"]);
  const Expr gradient = kShrinks ? in["grad"] + in["var"] * in["l2_shrinkage"] * 2 : in["grad"];
  const auto times_rate = [&](Expr x) { return is_scaled ? x * in["lr"] : x; };
  const auto over_rate = [&](Expr x) { return is_scaled ? x : x / in["lr"]; };
  const Expr linear =
      in.assign("linear", in["linear"] + times_rate(gradient) - over_rate(after - before) * in["var"]);
  const Expr bound = times_rate(in["l1"]);
  const Expr shrunk = (sign(linear) * bound - linear) / (over_rate(after) + times_rate(in["l2"]) * 2);
  in.assign("var", where(greater(abs(linear), bound), shrunk, like(linear, 0)));
}

void descend_proximally(const Update& in, Expr rate, Expr gradient) {
  const Expr moved = in["var"] - gradient * rate;
  in.assign("var", sign(moved) * relu(abs(moved) - rate * in["l1"]) / (rate * in["l2"] + 1));
}

template <bool kIsSparse>
void proximal_descent(const Update& in) {
  descend_proximally(in, in["alpha"], in[kIsSparse ? "grad" : "delta"]);
}

void proximal_adagrad(const Update& in) {
  descend_proximally(in, in["lr"] * rsqrt(in.assign("accum", in["accum"] + square(in["grad"]))), in["grad"]);
}

constexpr auto kOps = std::to_array<OpDef>({
    {"ApplyGradientDescent(var: &T, alpha: T, delta: T) -> (out: &T) {T: type, use_locking: bool = false}",
     dense<gradient_descent>, OpRole::Writes},
    {"ResourceApplyGradientDescent(var: handle, alpha: T, delta: T) -> () {T: type, "
     "use_locking: bool = false}",
     dense<gradient_descent>, OpRole::Writes},
    {"ApplyMomentum(var: &T, accum: &T, lr: T, grad: T, momentum: T) -> (out: &T) {T: type, "
     "use_locking: bool = false, use_nesterov: bool = false}",
     dense<momentum>, OpRole::Writes},
    {"ResourceApplyMomentum(var: handle, accum: handle, lr: T, grad: T, momentum: T) -> () {T: type, "
     "use_locking: bool = false, use_nesterov: bool = false}",
     dense<momentum>, OpRole::Writes},
    {"ResourceApplyKerasMomentum(var: handle, accum: handle, lr: T, grad: T, momentum: T) -> () {T: type, "
     "use_locking: bool = false, use_nesterov: bool = false}",
     dense<keras_momentum>, OpRole::Writes},
    {"ApplyAdagrad(var: &T, accum: &T, lr: T, grad: T) -> (out: &T) {T: type, use_locking: bool = false, "
     "update_slots: bool = true}",
     dense<adagrad<false>>, OpRole::Writes},
    {"ResourceApplyAdagrad(var: handle, accum: handle, lr: T, grad: T) -> () {T: type, "
     "use_locking: bool = false, update_slots: bool = true}",
     dense<adagrad<false>>, OpRole::Writes},
    {"ResourceApplyAdagradV2(var: handle, accum: handle, lr: T, epsilon: T, grad: T) -> () {T: type, "
     "use_locking: bool = false, update_slots: bool = true}",
     dense<adagrad<true>>, OpRole::Writes},
    {"ApplyAdadelta(var: &T, accum: &T, accum_update: &T, lr: T, rho: T, epsilon: T, grad: T) "
     "-> (out: &T) {T: type, use_locking: bool = false}",
     dense<adadelta>, OpRole::Writes},
    {"ResourceApplyAdadelta(var: handle, accum: handle, accum_update: handle, lr: T, rho: T, epsilon: T, "
     "grad: T) -> () {T: type, use_locking: bool = false}",
     dense<adadelta>, OpRole::Writes},
    {"ApplyRMSProp(var: &T, ms: &T, mom: &T, lr: T, rho: T, momentum: T, epsilon: T, grad: T) "
     "-> (out: &T) {T: type, use_locking: bool = false}",
     dense<rms_prop<false>>, OpRole::Writes},
    {"ResourceApplyRMSProp(var: handle, ms: handle, mom: handle, lr: T, rho: T, momentum: T, epsilon: T, "
     "grad: T) -> () {T: type, use_locking: bool = false}",
     dense<rms_prop<false>>, OpRole::Writes},
    {"ApplyCenteredRMSProp(var: &T, mg: &T, ms: &T, mom: &T, lr: T, rho: T, momentum: T, epsilon: T, "
     "grad: T) -> (out: &T) {T: type, use_locking: bool = false}",
     dense<rms_prop<true>>, OpRole::Writes},
    {"ResourceApplyCenteredRMSProp(var: handle, mg: handle, ms: handle, mom: handle, lr: T, rho: T, "
     "momentum: T, epsilon: T, grad: T) -> () {T: type, use_locking: bool = false}",
     dense<rms_prop<true>>, OpRole::Writes},
    {"ApplyAdam(var: &T, m: &T, v: &T, beta1_power: T, beta2_power: T, lr: T, beta1: T, beta2: T, "
     "epsilon: T, grad: T) -> (out: &T) {T: type, use_locking: bool = false, use_nesterov: bool = false}",
     dense<adam<false>>, OpRole::Writes},
    {"ResourceApplyAdam(var: handle, m: handle, v: handle, beta1_power: T, beta2_power: T, lr: T, "
     "beta1: T, beta2: T, epsilon: T, grad: T) -> () {T: type, use_locking: bool = false, "
     "use_nesterov: bool = false}",
     dense<adam<false>>, OpRole::Writes},
    {"ResourceApplyAdamWithAmsgrad(var: handle, m: handle, v: handle, vhat: handle, beta1_power: T, "
     "beta2_power: T, lr: T, beta1: T, beta2: T, epsilon: T, grad: T) -> () {T: type, "
     "use_locking: bool = false}",
     dense<adam<true>>, OpRole::Writes},
    {"ApplyAdaMax(var: &T, m: &T, v: &T, beta1_power: T, lr: T, beta1: T, beta2: T, epsilon: T, grad: T) "
     "-> (out: &T) {T: type, use_locking: bool = false}",
     dense<ada_max>, OpRole::Writes},
    {"ResourceApplyAdaMax(var: handle, m: handle, v: handle, beta1_power: T, lr: T, beta1: T, beta2: T, "
     "epsilon: T, grad: T) -> () {T: type, use_locking: bool = false}",
     dense<ada_max>, OpRole::Writes},
    {"ApplyFtrl(var: &T, accum: &T, linear: &T, grad: T, lr: T, l1: T, l2: T, lr_power: T) -> (out: &T) {T: "
     "type, use_locking: bool = false, multiply_linear_by_lr: bool = false}",
     dense<ftrl<false>>, OpRole::Writes},
    {"ResourceApplyFtrl(var: handle, accum: handle, linear: handle, grad: T, lr: T, l1: T, l2: T, lr_power: "
     "T) -> () {T: type, use_locking: bool = false, multiply_linear_by_lr: bool = false}",
     dense<ftrl<false>>, OpRole::Writes},
    {"ApplyFtrlV2(var: &T, accum: &T, linear: &T, grad: T, lr: T, l1: T, l2: T, l2_shrinkage: T, lr_power: "
     "T) -> (out: &T) {T: type, use_locking: bool = false, multiply_linear_by_lr: bool = false}",
     dense<ftrl<true>>, OpRole::Writes},
    {"ResourceApplyFtrlV2(var: handle, accum: handle, linear: handle, grad: T, lr: T, l1: T, l2: T, "
     "l2_shrinkage: T, lr_power: T) -> () {T: type, use_locking: bool = false, multiply_linear_by_lr: bool = "
     "false}",
     dense<ftrl<true>>, OpRole::Writes},
    {"ApplyProximalAdagrad(var: &T, accum: &T, lr: T, l1: T, l2: T, grad: T) -> (out: &T) {T: type, "
     "use_locking: bool = false}",
     dense<proximal_adagrad>, OpRole::Writes},
    {"ResourceApplyProximalAdagrad(var: handle, accum: handle, lr: T, l1: T, l2: T, grad: T) -> () {T: type, "
     "use_locking: bool = false}",
     dense<proximal_adagrad>, OpRole::Writes},
    {"ApplyProximalGradientDescent(var: &T, alpha: T, l1: T, l2: T, delta: T) -> (out: &T) {T: type, "
     "use_locking: bool = false}",
     dense<proximal_descent<false>>, OpRole::Writes},
    {"ResourceApplyProximalGradientDescent(var: handle, alpha: T, l1: T, l2: T, delta: T) -> () {T: type, "
     "use_locking: bool = false}",
     dense<proximal_descent<false>>, OpRole::Writes},
    {"SparseApplyMomentum(var: &T, accum: &T, lr: T, grad: T, indices: Tindices, momentum: T) -> (out: &T) "
     "{T: type, Tindices: type, use_locking: bool = false, use_nesterov: bool = false}",
     sparse<momentum>, OpRole::Writes},
    {"ResourceSparseApplyMomentum(var: handle, accum: handle, lr: T, grad: T, indices: Tindices, momentum: "
     "T) -> () {T: type, Tindices: type, use_locking: bool = false, use_nesterov: bool = false}",
     sparse<momentum>, OpRole::Writes},
    {"SparseApplyAdagrad(var: &T, accum: &T, lr: T, grad: T, indices: Tindices) -> (out: &T) {T: type, "
     "Tindices: type, use_locking: bool = false, update_slots: bool = true}",
     sparse<adagrad<false>>, OpRole::Writes},
    {"ResourceSparseApplyAdagrad(var: handle, accum: handle, lr: T, grad: T, indices: Tindices) -> () {T: "
     "type, Tindices: type, use_locking: bool = false, update_slots: bool = true}",
     sparse<adagrad<false>>, OpRole::Writes},
    {"SparseApplyAdadelta(var: &T, accum: &T, accum_update: &T, lr: T, rho: T, epsilon: T, grad: T, indices: "
     "Tindices) -> (out: &T) {T: type, Tindices: type, use_locking: bool = false}",
     sparse<adadelta>, OpRole::Writes},
    {"ResourceSparseApplyAdadelta(var: handle, accum: handle, accum_update: handle, lr: T, rho: T, epsilon: "
     "T, grad: T, indices: Tindices) -> () {T: type, Tindices: type, use_locking: bool = false}",
     sparse<adadelta>, OpRole::Writes},
    {"SparseApplyRMSProp(var: &T, ms: &T, mom: &T, lr: T, rho: T, momentum: T, epsilon: T, grad: T, indices: "
     "Tindices) -> (out: &T) {T: type, Tindices: type, use_locking: bool = false}",
     sparse<rms_prop<false>>, OpRole::Writes},
    {"ResourceSparseApplyRMSProp(var: handle, ms: handle, mom: handle, lr: T, rho: T, momentum: T, epsilon: "
     "T, grad: T, indices: Tindices) -> () {T: type, Tindices: type, use_locking: bool = false}",
     sparse<rms_prop<false>>, OpRole::Writes},
    {"SparseApplyCenteredRMSProp(var: &T, mg: &T, ms: &T, mom: &T, lr: T, rho: T, momentum: T, epsilon: T, "
     "grad: T, indices: Tindices) -> (out: &T) {T: type, Tindices: type, use_locking: bool = false}",
     sparse<rms_prop<true>>, OpRole::Writes},
    {"ResourceSparseApplyCenteredRMSProp(var: handle, mg: handle, ms: handle, mom: handle, lr: T, rho: T, "
     "momentum: T, epsilon: T, grad: T, indices: Tindices) -> () {T: type, Tindices: type, use_locking: bool "
     "= false}",
     sparse<rms_prop<true>>, OpRole::Writes},
    {"SparseApplyFtrl(var: &T, accum: &T, linear: &T, grad: T, indices: Tindices, lr: T, l1: T, l2: T, "
     "lr_power: T) -> (out: &T) {T: type, Tindices: type, use_locking: bool = false, multiply_linear_by_lr: "
     "bool = false}",
     sparse<ftrl<false>>, OpRole::Writes},
    {"ResourceSparseApplyFtrl(var: handle, accum: handle, linear: handle, grad: T, indices: Tindices, lr: T, "
     "l1: T, l2: T, lr_power: T) -> () {T: type, Tindices: type, use_locking: bool = false, "
     "multiply_linear_by_lr: bool = false}",
     sparse<ftrl<false>>, OpRole::Writes},
    {"SparseApplyFtrlV2(var: &T, accum: &T, linear: &T, grad: T, indices: Tindices, lr: T, l1: T, l2: T, "
     "l2_shrinkage: T, lr_power: T) -> (out: &T) {T: type, Tindices: type, use_locking: bool = false, "
     "multiply_linear_by_lr: bool = false}",
     sparse<ftrl<true>>, OpRole::Writes},
    {"ResourceSparseApplyFtrlV2(var: handle, accum: handle, linear: handle, grad: T, indices: Tindices, lr: "
     "T, l1: T, l2: T, l2_shrinkage: T, lr_power: T) -> () {T: type, Tindices: type, use_locking: bool = "
     "false, multiply_linear_by_lr: bool = false}",
     sparse<ftrl<true>>, OpRole::Writes},
    {"SparseApplyProximalAdagrad(var: &T, accum: &T, lr: T, l1: T, l2: T, grad: T, indices: Tindices) -> "
     "(out: &T) {T: type, Tindices: type, use_locking: bool = false}",
     sparse<proximal_adagrad>, OpRole::Writes},
    {"ResourceSparseApplyProximalAdagrad(var: handle, accum: handle, lr: T, l1: T, l2: T, grad: T, indices: "
     "Tindices) -> () {T: type, Tindices: type, use_locking: bool = false}",
     sparse<proximal_adagrad>, OpRole::Writes},
    {"SparseApplyProximalGradientDescent(var: &T, alpha: T, l1: T, l2: T, grad: T, indices: Tindices) -> "
     "(out: &T) {T: type, Tindices: type, use_locking: bool = false}",
     sparse<proximal_descent<true>>, OpRole::Writes},
    {"ResourceSparseApplyProximalGradientDescent(var: handle, alpha: T, l1: T, l2: T, grad: T, indices: "
     "Tindices) -> () {T: type, Tindices: type, use_locking: bool = false}",
     sparse<proximal_descent<true>>, OpRole::Writes},
    {"ResourceSparseApplyKerasMomentum(var: handle, accum: handle, lr: T, grad: T, indices: Tindices, "
     "momentum: T) -> () {T: type, Tindices: type, use_locking: bool = false, use_nesterov: bool = false}",
     sparse<keras_momentum>, OpRole::Writes},
    {"ResourceSparseApplyAdagradV2(var: handle, accum: handle, lr: T, epsilon: T, grad: T, indices: "
     "Tindices) -> () {T: type, Tindices: type, use_locking: bool = false, update_slots: bool = true}",
     sparse<adagrad<true>>, OpRole::Writes},
});

}  // namespace

std::span<const OpDef> optimizer_ops() { return kOps; }

}  // namespace weir::tensorflow
