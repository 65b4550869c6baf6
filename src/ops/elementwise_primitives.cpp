#include "ops/elementwise_primitives.h"

#include <array>
#include <functional>
#include <utility>

#include "base/check.h"
#include "kernels/elementwise/kernel.h"
#include "ops/builder.h"
#include "ops/gradients/rules.h"

namespace weir {
namespace {

using Op = ElementOp;

/// In the order of `ElementOp`.
constexpr auto kNames = std::to_array<std::string_view>(
    {"cast",       "activate",     "negate",     "abs",        "sign",         "square",   "reciprocal",
     "sqrt",       "rsqrt",        "exp",        "expm1",      "log",          "log1p",    "sin",
     "cos",        "tan",          "asin",       "acos",       "atan",         "sinh",     "cosh",
     "tanh",       "asinh",        "acosh",      "atanh",      "sigmoid",      "softplus", "erf",
     "erfc",       "lgamma",       "digamma",    "ndtri",      "floor",        "ceil",     "round",
     "not",        "real",         "imag",       "conjugate",  "add",          "subtract", "multiply",
     "divide",     "floor_divide", "remainder",  "floor_mod",  "power",        "maximum",  "minimum",
     "atan2",      "hypot",        "leaky_relu", "igamma",     "igammac",      "zeta",     "polygamma",
     "equal",      "not_equal",    "less",       "less_equal", "and",          "or",       "xor",
     "shift_left", "shift_right",  "complex",    "select",     "multiply_add", "betainc"});
static_assert(kNames.size() == static_cast<size_t>(Op::Betainc) + 1);

Shape broadcast_inputs(const Inference& inference) {
  Shape shape = inference.input(0).shape;
  for (int i = 1; i < inference.input_count(); ++i) shape = broadcast_shapes(shape, inference.input(i).shape);
  return shape;
}

DType result_type(Op op, DType operands, const Attributes& attributes) {
  if (op == Op::Cast) return attributes.get<DType>("dtype");
  if (op >= Op::Equal && op <= Op::LessEqual) return DType::Bool;
  if (op == Op::Real || op == Op::Imag) return operands == DType::Complex64 ? DType::Float32 : DType::Float64;
  if (op == Op::Complex) return operands == DType::Float32 ? DType::Complex64 : DType::Complex128;
  return operands;
}

Activation activation_in(Op op, const Attributes& attributes) {
  return op == Op::Activate ? attributes.object<Activation>("activation") : Activation{};
}

void infer(Op op, Inference& inference) {
  const std::string_view name = kNames[static_cast<size_t>(op)];
  check(inference.input_count() == operand_count(op), "{} takes {} inputs, not {}", name, operand_count(op),
        inference.input_count());
  if (op == Op::Select) {
    check(inference.dtype(0) == DType::Bool, "the condition is {}, expected bool", inference.dtype(0));
  }
  const DType operands = inference.common_dtype(op == Op::Select ? 1 : 0);
  const DType result = result_type(op, operands, inference.attributes());
  if (find_row(op, operands, result, Activation::Kind::None) == nullptr) {
    if (op == Op::Cast) unsupported("a cast from {} to {}", operands, result);
    unsupported("{} of {}", name, operands);
  }
  inference.result(result, broadcast_inputs(inference));
}

Kernel bind_program(const ElementwiseProgram& program, Binding& binding) {
  const Dims& shape = binding.output().shape();
  std::vector<Dims> strides;
  strides.reserve(binding.input_count() + 1);
  for (int i = 0; i < binding.input_count(); ++i)
    strides.push_back(binding.layout(i).broadcast_to(shape).strides);
  strides.push_back(binding.output().strides());
  binding.flops =
      static_cast<double>(binding.output().size()) * static_cast<double>(program.instructions.size());
  return [kernel = ElementwiseKernel(program, shape, std::move(strides))](const Buffers& buffers) {
    kernel(buffers.operands, buffers.workers);
  };
}

Kernel bind(Op op, Binding& binding) {
  ElementwiseProgram program{
      .instructions = {{op, binding.output().dtype(), {0, 1, 2}, activation_in(op, binding.attributes())}}};
  for (int i = 0; i < binding.input_count(); ++i) program.inputs.push_back(binding.input(i).dtype());
  return bind_program(program, binding);
}

/// The operand of a binary op whose other operand, on the right or if it `commutes` on either side, is
/// `number`.
Exprs without_neutral(const Exprs& inputs, double number, bool commutes) {
  if (inputs[1].is_all(number) && keeps_shape(inputs[0], inputs[1])) return inputs[0];
  if (commutes && inputs[0].is_all(number) && keeps_shape(inputs[1], inputs[0])) return inputs[1];
  return {};
}

Exprs simplify_select(const Exprs& inputs) {
  for (const int chosen : {1, 2}) {
    const bool is_chosen = inputs[1] == inputs[2] || inputs[0].is_all(chosen == 1 ? 1 : 0);
    if (is_chosen && keeps_shape(inputs[chosen], inputs[0]) &&
        keeps_shape(inputs[chosen], inputs[3 - chosen])) {
      return inputs[chosen];
    }
  }
  return {};
}

/// Whether every value of type `from` comes back unchanged from `through`.
bool survives(DType from, DType through) {
  if (from == DType::Bool) return true;
  if (is_integer(from) && is_integer(through)) return element_size(through) >= element_size(from);
  return is_float(from) && is_float(through) && element_size(through) > element_size(from);
}

Exprs simplify(Op op, const Application& application) {
  const Exprs& inputs = application.inputs;
  const Expr x = inputs[0];
  const DType dtype = application.results[0].dtype;
  switch (op) {
    case Op::Cast:
      if (x.dtype() == dtype) return x;
      if (is(x, Op::Cast) && x.input(0).dtype() == dtype && survives(dtype, x.dtype())) return x.input(0);
      return {};
    case Op::Negate:
    case Op::Not:
    case Op::Conjugate:
      return is(x, op) ? Exprs(x.input(0)) : Exprs();
    case Op::Real:
    case Op::Imag: {
      if (!is(x, Op::Complex)) return {};
      const int part = op == Op::Real ? 0 : 1;
      return keeps_shape(x.input(part), x.input(1 - part)) ? Exprs(x.input(part)) : Exprs();
    }
    case Op::Add:
    case Op::Subtract:
      // For floats it would change the sign of a zero.
      return is_integer(dtype) ? without_neutral(inputs, 0, op == Op::Add) : Exprs();
    case Op::Multiply:
    case Op::Divide:
    case Op::Power:
      return without_neutral(inputs, 1, op == Op::Multiply);
    case Op::And:
    case Op::Or:
      return dtype == DType::Bool ? without_neutral(inputs, op == Op::And ? 1 : 0, true) : Exprs();
    case Op::Select:
      return simplify_select(inputs);
    default:
      return {};
  }
}

template <Op kOp>
constexpr Primitive make_primitive() {
  return {.name = kNames[static_cast<size_t>(kOp)],
          .infer = [](Inference& inference) { infer(kOp, inference); },
          .simplify = [](const Application& application) { return simplify(kOp, application); },
          .bind = [](Binding& binding) { return bind(kOp, binding); },
          .reads = any_layout,
          .writes = any_layout,
          .is_elementwise = true,
          .computes_in_f32 = kOp != Op::Cast && kOp != Op::Select,
          .gradient = gradients::elementwise};
}

constexpr auto kPrimitives = []<size_t... kOps>(std::index_sequence<kOps...>) {
  return std::array{make_primitive<static_cast<Op>(kOps)>()...};
}(std::make_index_sequence<kNames.size()>());

const ElementwiseProgram& program_in(const Attributes& attributes) {
  return attributes.object<ElementwiseProgram>("program");
}

void infer_fused(Inference& inference) {
  inference.result(program_in(inference.attributes()).result(), broadcast_inputs(inference));
}

}  // namespace

const Primitive& prim::of(ElementOp op) { return kPrimitives[static_cast<size_t>(op)]; }

const Primitive prim::kFusedElementwise = {
    .name = "fused_elementwise",
    .infer = infer_fused,
    .bind = [](Binding& binding) { return bind_program(program_in(binding.attributes()), binding); },
    .reads = any_layout,
    .writes = any_layout,
    .is_elementwise = true};

std::optional<ElementOp> element_op(const Node& node) {
  const std::less<> precedes;
  if (precedes(node.primitive, &kPrimitives.front()) || precedes(&kPrimitives.back(), node.primitive))
    return {};
  return static_cast<Op>(node.primitive - kPrimitives.data());
}

ElementwiseProgram::Instruction instruction_of(const Node& node) {
  const Op op = static_cast<Op>(node.primitive - kPrimitives.data());
  return {op, node.type().dtype, {}, activation_in(op, node.attributes)};
}

std::optional<Activation> activation_of(Expr x) {
  if (x.type().dtype != DType::Float32) return {};
  if (is(x, Op::Activate)) return activation_in(Op::Activate, x.attributes());
  if (is(x, Op::Sigmoid)) return Activation{Activation::Kind::Sigmoid};
  if (is(x, Op::Tanh)) return Activation{Activation::Kind::Tanh};
  if (is(x, Op::Softplus)) return Activation{Activation::Kind::Softplus};
  return {};
}

Expr activate(Expr x, const Activation& activation) {
  switch (activation.kind) {
    case Activation::Kind::None:
      return x;
    case Activation::Kind::Sigmoid:
      return x.builder().apply(prim::of(Op::Sigmoid), x);
    case Activation::Kind::Tanh:
      return x.builder().apply(prim::of(Op::Tanh), x);
    case Activation::Kind::Softplus:
      return x.builder().apply(prim::of(Op::Softplus), x);
    default:
      return x.builder().apply(prim::of(Op::Activate), x, {{"activation", Attribute::object(activation)}});
  }
}

bool keeps_shape(Expr x, Expr other) {
  if (x == other) return true;
  const Shape& mine = x.shape();
  const Shape& theirs = other.shape();
  if (!theirs.is_static() || theirs.rank() > mine.rank()) return false;
  for (int back = 1; back <= theirs.rank(); ++back) {
    const int64_t size = theirs[theirs.rank() - back];
    if (size != 1 && size != mine[mine.rank() - back]) return false;
  }
  return true;
}

}  // namespace weir
