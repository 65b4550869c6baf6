// The ops that give a graph its structure: inputs, constants, variables and control flow.

#include "api/graphs/vocabulary.h"

#include <array>

#include "ops/gradients/backward.h"
#include "ops/loops.h"
#include "ops/rearrangement.h"
#include "ops/vocabulary.h"
#include "transform/gradient.h"
#include "transform/lowering.h"
#include "weir/value.h"

namespace weir {
namespace {

Exprs constant(OpContext& op) { return op.builder().constant(op.attr<Tensor>("value")); }

Exprs constant_handle(OpContext& op) {
  const Expr handle = op.builder().new_cell(format("frozen variable '{}'", op.node().name), constant(op)[0]);
  return op.attr<bool>("is_reference") ? op.builder().retype_handle(handle, DType::Reference) : handle;
}

Exprs write_variable(OpContext& op, Expr value) {
  if (const Variable* variable = op.variable_of(op[0])) {
    const ValueType& type = value.type();
    const bool has_type =
        type.dtype == variable->dtype || type.dtype == DType::Unknown || variable->dtype == DType::Unknown;
    check(has_type && type.shape.is_compatible_with(variable->shape),
          "variable '{}' is {}{}, so it cannot take {}", variable->id, variable->dtype, variable->shape,
          type);
    if (type.dtype != DType::List) value = ops::ensure_shape(value, variable->shape);
  }
  op.builder().write(op[0], value);
  return value;
}

template <Expr (*kCombine)(Expr, Expr)>
Exprs update_variable(OpContext& op) {
  return write_variable(op, kCombine(op.builder().read(op[0]), op[1]));
}

/// Calls a body on `arguments` and then on the node's inputs from `first_captured` on.
Exprs call_body(const OpContext& op, std::string_view name, Exprs arguments, size_t first_captured) {
  arguments.append(op.inputs().sub(first_captured));
  return op.call(op.attr<Subgraph>(name), arguments);
}

Exprs cond(OpContext& op) {
  return ops::cond(
      op[0], [&] { return call_body(op, "then", {}, 1); }, [&] { return call_body(op, "else", {}, 1); });
}

Exprs while_loop(OpContext& op) {
  const size_t carried = op.output_count();
  return ops::while_loop(
      op.inputs().sub(0, carried),
      [&](const Exprs& values) { return call_body(op, "condition", values, carried).sub(0, 1)[0]; },
      [&](const Exprs& values) { return call_body(op, "body", values, carried); });
}

Exprs scan(OpContext& op) {
  const int carried = op.attr<int>("carried");
  const size_t first_captured = static_cast<size_t>(carried) + op.attr<int>("sequences");
  return ops::scan(op.inputs().sub(0, carried), op.inputs().sub(carried, first_captured),
                   op.output_count() - carried, [&](Exprs values, const Exprs& rows) {
                     values.append(rows);
                     return call_body(op, "body", values, first_captured);
                   });
}

Exprs value_and_grad(OpContext& op) {
  const size_t count = op.attr<int>("arguments");
  const Exprs xs = op.inputs().sub(0, count);
  for (const Expr& x : xs)
    check(is_differentiable({x.dtype()}), "an argument is {}, which has no gradient", x.type());
  const auto seed = [](const Exprs& results) {
    check(results.size() == 1 && is_float(results[0].dtype()) && results[0].rank() == 0,
          "only a function that gives one real scalar has a gradient");
    return Exprs{like(results[0], 1)};
  };
  auto [results, gradients] = differentiate(
      op.builder(), xs, [&](const Exprs& in) { return call_body(op, "body", in, count); }, seed);
  results.append(gradients);
  return results;
}

/// The body takes the gradient of input 0, then all the inputs.
Exprs with_gradient(OpContext& op) {
  const size_t count = op.attr<int>("arguments");
  Builder::Scope scope(op.builder());
  const Builder::Checkpoint start = op.builder().checkpoint();
  const Exprs own = op.inputs().sub(0, count);
  Exprs parameters{op.builder().parameter(op[0].type().without_value())};
  for (const Expr& value : own) parameters.push_back(op.builder().parameter(value.type().without_value()));
  Exprs gradients = call_body(op, "body", parameters, count);
  check(gradients.size() + 1 == count, "expected a gradient for each argument");
  check(op.builder().cells_written_since(start).empty(), "a custom gradient cannot write variables");
  for (size_t i = 0; i < gradients.size(); ++i) {
    const Expr x = parameters[i + 2];
    gradients[i] = ops::broadcast_to(ops::cast(gradients[i], x.dtype()), ops::shape_of(x));
  }
  const Builder::Scope::Body body = scope.finish(gradients);
  Exprs xs = own.sub(1);
  xs.append(body.captures);
  return ops::with_gradient(op[0], xs, [graph = body.graph](Builder& builder, const Exprs& given) {
    Exprs results = builder.replay(*graph, given);
    results.resize(given.size() - 2);
    return results;
  });
}

/// The pattern has a letter for each entry of the index: 'i' for an integer, '.' for an ellipsis, '+' for a
/// new axis, and for a slice ':', '>', '<' or '-' as it has no bound, a begin, an end or both.
Exprs subscript(OpContext& op) {
  const auto pattern = op.attr<std::string>("pattern");
  const auto steps = op.attr<std::vector<int64_t>>("steps");
  check(pattern.size() == steps.size() && pattern.size() < ops::Subscript::kMaxEntries,
        "the index has too many entries");
  if (pattern.empty()) return op[0];
  ops::Subscript index{.strides = op.builder().ints(steps)};
  Exprs begin;
  Exprs end;
  int next = 1;
  const auto bound = [&](bool is_given) {
    return is_given ? ops::reshape(ops::as_indices(op[next++]), Dims{}) : op.builder().index(0);
  };
  for (size_t entry = 0; entry < pattern.size(); ++entry) {
    const char letter = pattern[entry];
    index.shrink[entry] = letter == 'i';
    index.ellipsis[entry] = letter == '.';
    index.new_axis[entry] = letter == '+';
    index.open_begin[entry] = letter == ':' || letter == '<';
    index.open_end[entry] = letter == ':' || letter == '>';
    begin.push_back(bound(letter == 'i' || letter == '>' || letter == '-'));
    end.push_back(bound(letter == '<' || letter == '-'));
  }
  index.begin = ops::join_ints(begin);
  index.end = ops::join_ints(end);
  return ops::subscript(op[0], index);
}

constexpr auto kOps = std::to_array<OpDef>({
    {"input() -> (value: dtype) {dtype: type, shape: shape = unknown}",
     [](OpContext&) -> Exprs { fail("this input is needed, but is not fed"); }},
    {"constant() -> (value) {value: tensor}", constant},
    {"constant_handle() -> (handle) {value: tensor, is_reference: bool = false}", constant_handle},
    {"variable() -> (handle: handle) {shared_name: string, dtype: type, shape: shape, trainable: bool, "
     "aggregation: int, "
     "caching_device: string}",
     [](OpContext& op) -> Exprs { return op.variable(); }},
    {"read_variable(variable: &handle) -> (value)",
     [](OpContext& op) -> Exprs { return op.builder().read(op[0]); }},
    {"is_initialized(variable: &handle) -> (answer: bool)",
     [](OpContext& op) -> Exprs {
       return op.builder().scalar(op.builder().peek(op[0]) ? 1 : 0, DType::Bool);
     }},
    {"assign(variable: &handle, value: T) -> (new_value: T)",
     [](OpContext& op) { return write_variable(op, op[1]); }, OpRole::Writes},
    {"assign_add(variable: &handle, value: T) -> (new_value: T)", update_variable<ops::add>, OpRole::Writes},
    {"assign_sub(variable: &handle, value: T) -> (new_value: T)", update_variable<ops::subtract>,
     OpRole::Writes},
    {"cond(predicate: bool, captured...: &T) -> (results...) {then: graph, else: graph}", cond,
     OpRole::Calls},
    {"while_loop(values...: &T) -> (results...) {condition: graph, body: graph}", while_loop, OpRole::Calls},
    {"scan(values...: &T) -> (results...) {body: graph, carried: int, sequences: int}", scan, OpRole::Calls},
    {"value_and_grad(values...: &T) -> (results...) {body: graph, arguments: int}", value_and_grad,
     OpRole::Calls},
    {"with_gradient(values...: &T) -> (results...) {body: graph, arguments: int}", with_gradient,
     OpRole::Calls},
    {"stop_gradient(x: T) -> (y: T)", unary<ops::stop_gradient>},
    {"subscript(x: T, bounds...) -> (y: T) {pattern: string, steps: list(int)}", subscript},
});

}  // namespace

const OpTable& vocabulary() {
  static const OpTable kTable{kOps, array_vocabulary(), layer_vocabulary()};
  return kTable;
}

std::vector<std::string> graphs::op_signatures() {
  std::vector<std::string> signatures;
  for (const std::span<const OpDef> family : {array_vocabulary(), layer_vocabulary()}) {
    for (const OpDef& op : family) signatures.emplace_back(op.signature);
  }
  return signatures;
}

}  // namespace weir
