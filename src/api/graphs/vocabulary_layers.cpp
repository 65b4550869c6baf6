// The ops of `weir/layers.h`.

#include <array>
#include <cmath>
#include <limits>

#include "api/graphs/vocabulary.h"
#include "ops/layers.h"
#include "ops/list.h"
#include "ops/random.h"
#include "ops/recurrent.h"
#include "ops/vocabulary.h"
#include "transform/lowering.h"

namespace weir {
namespace {

using namespace ops;

Expr with_bias(Expr x, Expr bias) { return bias ? x + bias : x; }

/// One entry serves all spatial axes.
Dims per_axis(const OpContext& op, std::string_view attribute) {
  const Dims given = op.node().attributes.get_or(attribute, Dims());
  return given.size() == 1 ? Dims::filled(std::max(op[0].rank() - 2, 0), given[0]) : given;
}

/// A pool's strides default to its kernel.
Window window(const OpContext& op) {
  Window window{per_axis(op, op.has("strides") ? "strides" : "kernel"), per_axis(op, "dilations")};
  if (op.has("padding") && choice(op, "padding", {"valid", "same"}) == 1) window.padding = Padding::SameUpper;
  return window;
}

Exprs layer_norm(OpContext& op) {
  const Expr normal = normalize(op[0], {-1}, op.attr<double>("epsilon"));
  return with_bias(op[1] ? normal * op[1] : normal, op[2]);
}

/// A query attends to the keys where the mask is true.
Exprs attention(OpContext& op) {
  Expr scores = matmul(op[0], matrix_transpose(op[1])) / std::sqrt(static_cast<double>(op[0].dim(-1)));
  if (op[3]) scores = where(op[3], scores, like(scores, -std::numeric_limits<double>::infinity()));
  return matmul(softmax(scores, -1), op[2]);
}

Recurrent recurrent(const OpContext& op) { return {op[0], op[1], op[2], op[3], op[4]}; }

Exprs lstm_layer(OpContext& op) {
  Recurrent layer = recurrent(op);
  layer.c = op[5];
  const auto [y, h, c] = lstm(layer);
  return {y, h, c};
}

/// With a bias for the candidate, the reset gate applies after the recurrent product.
Exprs gru_layer(OpContext& op) {
  Recurrent layer = recurrent(op);
  layer.candidate_bias = op[5];
  layer.linear_before_reset = static_cast<bool>(op[5]);
  const RecurrentResult result = gru(layer);
  return {result.y, result.h};
}

Exprs rnn_layer(OpContext& op) {
  const RecurrentResult result = rnn(recurrent(op));
  return {result.y, result.h};
}

template <Expr (*kDistribution)(Expr, Expr, DType)>
Exprs draw(OpContext& op) {
  const Expr shape = join_ints(as_indices(op[0]));
  return kDistribution(next_generator_for(op.variable(), shape), shape, op.attr<DType>("dtype"));
}

Exprs dropout(OpContext& op) {
  const auto rate = op.attr<double>("rate");
  check(rate >= 0 && rate < 1, "the rate must be at least 0 and less than 1, but is {}", rate);
  const Expr shape = shape_of(op[0]);
  const Expr lots = random_uniform(next_generator_for(op.variable(), shape), shape, DType::Float32);
  return where(less(lots, like(lots, rate)), like(op[0], 0), op[0] / (1 - rate));
}

Exprs assertion(OpContext& op) {
  assert_that(op[0], ErrorCode::InvalidArgument, op.attr<std::string>("message"));
  return {};
}

constexpr auto kOps = std::to_array<OpDef>({
    // Activations.
    {"relu(x: T) -> (y: T)", unary<relu>},
    {"sigmoid(x: T) -> (y: T)", unary<sigmoid>},
    {"softplus(x: T) -> (y: T)", unary<softplus>},
    {"softsign(x: T) -> (y: T)", unary<softsign>},
    {"hard_swish(x: T) -> (y: T)", unary<hard_swish>},
    {"mish(x: T) -> (y: T)", unary<mish>},
    {"silu(x: T) -> (y: T)", [](OpContext& op) -> Exprs { return op[0] * sigmoid(op[0]); }},
    {"leaky_relu(x: T) -> (y: T) {slope: float = 0.01}",
     [](OpContext& op) -> Exprs { return leaky_relu(op[0], like(op[0], op.attr<double>("slope"))); }},
    {"elu(x: T) -> (y: T) {alpha: float = 1}",
     [](OpContext& op) -> Exprs { return elu(op[0], op.attr<double>("alpha")); }},
    {"gelu(x: T) -> (y: T) {approximate: bool = false}",
     [](OpContext& op) -> Exprs { return gelu(op[0], op.attr<bool>("approximate")); }},
    {"softmax(x: T) -> (y: T) {axis: int = -1}",
     [](OpContext& op) -> Exprs { return softmax(op[0], op.attr<int64_t>("axis")); }},
    {"log_softmax(x: T) -> (y: T) {axis: int = -1}",
     [](OpContext& op) -> Exprs { return log_softmax(op[0], op.attr<int64_t>("axis")); }},

    // Layers. Images have their channels last, and sequences their time first.
    {"dense(x: T, weights: T, bias?: T) -> (y: T)",
     [](OpContext& op) -> Exprs { return with_bias(matmul(op[0], op[1]), op[2]); }},
    {"conv(x: T, weights: T, bias?: T) -> (y: T) {strides: list(int), padding: string = 'valid', dilations: "
     "list(int), groups: int = 1}",
     [](OpContext& op) -> Exprs {
       return with_bias(conv(op[0], op[1], window(op), op.attr<int64_t>("groups")), op[2]);
     }},
    {"conv_transpose(x: T, weights: T, bias?: T) -> (y: T) {strides: list(int), dilations: list(int), "
     "groups: int = 1}",
     [](OpContext& op) -> Exprs {
       return with_bias(conv_transpose(op[0], op[1], window(op), op.attr<int64_t>("groups")), op[2]);
     }},
    {"max_pool(x: T) -> (y: T) {kernel: list(int), strides: list(int), padding: string = 'valid'}",
     [](OpContext& op) -> Exprs { return max_pool(op[0], per_axis(op, "kernel"), window(op)); }},
    {"average_pool(x: T) -> (y: T) {kernel: list(int), strides: list(int), padding: string = 'valid'}",
     [](OpContext& op) -> Exprs { return average_pool(op[0], per_axis(op, "kernel"), window(op), false); }},
    {"batch_norm(x: T, scale: T, offset: T, mean: T, variance: T) -> (y: T) {epsilon: float = 1e-5}",
     [](OpContext& op) -> Exprs {
       return batch_norm(op[0], op[1], op[2], op[3], op[4], op.attr<double>("epsilon"), -1);
     }},
    {"layer_norm(x: T, scale?: T, offset?: T) -> (y: T) {epsilon: float = 1e-5}", layer_norm},
    {"attention(queries: T, keys: T, values: T, mask?: bool) -> (y: T)", attention},
    {"lstm(x: T, weights: T, recurrent_weights: T, bias?: T, h?: T, c?: T) -> (y: T, h: T, c: T)",
     lstm_layer},
    {"gru(x: T, weights: T, recurrent_weights: T, bias?: T, h?: T, candidate_bias?: T) -> (y: T, h: T)",
     gru_layer},
    {"rnn(x: T, weights: T, recurrent_weights: T, bias?: T, h?: T) -> (y: T, h: T)", rnn_layer},

    // Random numbers. Each node has a generator of its own, which is state.
    {"random_uniform(shape) -> (y: dtype) {dtype: type = float32, seed: int}", draw<random_uniform>,
     OpRole::Writes},
    {"random_normal(shape) -> (y: dtype) {dtype: type = float32, seed: int}", draw<random_normal>,
     OpRole::Writes},
    {"random_integers(shape, low: T, high: T) -> (y: T) {seed: int}",
     [](OpContext& op) -> Exprs {
       return random_integers(next_generator_for(op.variable(), op[0]), op[0], op[1], op[2]);
     },
     OpRole::Writes},
    {"dropout(x: T) -> (y: T) {rate: float, seed: int}", dropout, OpRole::Writes},

    // Lists of tensors.
    {"list_empty() -> (list: list) {dtype: type, element_shape: shape = unknown}",
     [](OpContext& op) -> Exprs {
       return list_reserve(op.builder().index(0), op.attr<DType>("dtype"), op.attr<Shape>("element_shape"));
     }},
    {"list_unstack(x) -> (list: list)", unary<list_unstack>},
    {"list_append(list: list, item) -> (longer: list)", binary<list_append>},
    {"list_length(list: list) -> (length: int64)", unary<list_length>},
    {"list_get(list: list, position) -> (item)",
     [](OpContext& op) -> Exprs { return list_get(op[0], op[1]); }},
    {"list_set(list: list, position, item) -> (changed: list)",
     [](OpContext& op) -> Exprs { return list_set(op[0], op[1], op[2]); }},
    {"list_stack(list: list) -> (y)", [](OpContext& op) -> Exprs { return list_stack(op[0]); }},

    // Effects.
    {"assert_that(condition: bool) -> () {message: string = 'assertion failed'}", assertion},
});

}  // namespace

std::span<const OpDef> layer_vocabulary() { return kOps; }

}  // namespace weir
