// Constants, placeholders, ops that pass a value on, and checks.

#include <algorithm>
#include <array>

#include "formats/tensorflow/ops/backprop.h"
#include "formats/tensorflow/ops/families.h"
#include "formats/tensorflow/ops/operands.h"
#include "formats/tensorflow/values.h"
#include "ops/gradients/backward.h"
#include "ops/vocabulary.h"
#include "transform/lowering.h"

namespace weir::tensorflow {

namespace {

Exprs constant(OpContext& op) {
  const auto* encoded = op.node().attributes.at("value").object_if<EncodedTensor>();
  const Tensor value = encoded != nullptr ? read_tensor(encoded->message) : op.attr<Tensor>("value");
  if (value.is_dense()) return op.builder().constant(value);
  // It is one value repeated.
  return ops::broadcast_to(op.builder().constant(value.view({}, {})), value.shape());
}

Exprs unfed_placeholder(OpContext& op) { fail("this {} input is needed, but is not fed", op.node().type()); }

Exprs first_input(OpContext& op) { return op.inputs().sub(0, 1); }

Exprs stop_gradient(OpContext& op) {
  if (!op[0]) return op[0];
  return ops::stop_gradient(op[0].type().dtype == DType::Reference ? op.builder().read(op[0]) : op[0]);
}

Exprs prevent_gradient(OpContext& op) {
  if (!op[0] || !is_float(op[0].type().dtype)) return op[0];
  return ops::with_gradient(op[0], op[0],
                            [message = op.attr<std::string>("message")](Builder&, const Exprs&) -> Exprs {
                              fail("the model forbids this gradient: {}", message);
                            });
}

Exprs assertion(OpContext& op) {
  ops::assert_that(op[0], ErrorCode::InvalidArgument, "assertion failed:", op.argument("data"));
  return {};
}

Exprs check_numerics(OpContext& op) {
  ops::assert_that(ops::isfinite(op[0]), ErrorCode::InvalidArgument,
                   format("{}: the tensor has NaN or infinite values", op.attr<std::string>("message")));
  return op[0];
}

Exprs print(OpContext& op) {
  if (op.attr<int64_t>("first_n") != 0)
    ops::print(op.builder(), op.attr<std::string>("message"), op.argument("data"));
  return op[0];
}

Exprs print_string(OpContext& op) {
  ops::print(op.builder(), "", op[0]);
  return {};
}

/// Stands in a branch for a value that only the other branch has.
Exprs fake_parameter(OpContext& op) {
  const auto dtype = op.attr<DType>("dtype");
  if (!is_numeric(dtype)) return Expr();
  Dims dims = op.attr<Shape>("shape").dims();
  std::ranges::replace(dims, kUnknownDim, 0);
  return ops::broadcast_to(op.builder().scalar(0, dtype), dims);
}

Exprs device_index(OpContext& op) {
  const auto names = op.attr<std::vector<std::string>>("device_names");
  return op.builder().scalar(static_cast<double>(std::ranges::find(names, "CPU") - names.begin()),
                             DType::Int32);
}

constexpr auto kOps = std::to_array<OpDef>({
    {"Const() -> (output: dtype) {value: tensor, dtype: type}", constant},
    {"HostConst() -> (output: dtype) {value: tensor, dtype: type}", constant},
    {"Placeholder() -> (output: dtype) {dtype: type, shape: shape = unknown}", unfed_placeholder},
    {"PlaceholderV2() -> (output: dtype) {dtype: type, shape: shape}", unfed_placeholder},
    {"PlaceholderWithDefault(input: dtype) -> (output: dtype) {dtype: type, shape: shape}", first_input},
    {"NoOp() -> ()", nothing},
    {"Identity(input: T) -> (output: T) {T: type}", first_input, OpRole::Forwards},
    {"RefIdentity(input: &T) -> (output: &T) {T: type}", first_input, OpRole::Forwards},
    {"IdentityN(input: T) -> (output: T) {T: list(type)}",
     [](OpContext& op) { return with_saved_gradient(op); }, OpRole::Forwards},
    {"Snapshot(input: T) -> (output: T) {T: type}", first_input},
    {"StopGradient(input: T) -> (output: T) {T: type}", stop_gradient, OpRole::Forwards},
    {"PreventGradient(input: T) -> (output: T) {T: type, message: string = ''}", prevent_gradient,
     OpRole::Forwards},
    {"GuaranteeConst(input: T) -> (output: T) {T: type}", first_input},
    {"DebugGradientIdentity(input: T) -> (output: T) {T: type}", first_input},
    {"Assert(condition: bool, data: T) -> () {T: list(type), summarize: int = 3}", assertion},
    {"CheckNumerics(tensor: T) -> (output: T) {T: type, message: string}", check_numerics},
    {"CheckNumericsV2(tensor: T) -> (output: T) {T: type, message: string}", check_numerics},
    {"Print(input: T, data: U) -> (output: T) {T: type, U: list(type), message: string = '', first_n: int = "
     "-1, summarize: int = 3}",
     print},
    {"PrintV2(input: string) -> () {output_stream: string = 'stderr', end: string = '\n'}", print_string},
    {"FakeParam() -> (output: dtype) {dtype: type, shape: shape}", fake_parameter},
    {"DeviceIndex() -> (index: int32) {device_names: list(string)}", device_index},
});

}  // namespace

std::span<const OpDef> basic_ops() { return kOps; }

}  // namespace weir::tensorflow
