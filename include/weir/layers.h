#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "weir/value.h"

/// The ops of networks, and control flow. Like those of `weir/ops.h`, they work eagerly and in graphs.
namespace weir::graphs {

// Activations.
inline Value relu(const Value& x) { return apply("relu", {x}); }
inline Value sigmoid(const Value& x) { return apply("sigmoid", {x}); }
inline Value softplus(const Value& x) { return apply("softplus", {x}); }
inline Value softsign(const Value& x) { return apply("softsign", {x}); }
inline Value hard_swish(const Value& x) { return apply("hard_swish", {x}); }
inline Value mish(const Value& x) { return apply("mish", {x}); }
inline Value silu(const Value& x) { return apply("silu", {x}); }
inline Value leaky_relu(const Value& x, double slope = 0.01) {
  return apply("leaky_relu", {x}, {{"slope", slope}});
}
inline Value elu(const Value& x, double alpha = 1) { return apply("elu", {x}, {{"alpha", alpha}}); }
inline Value gelu(const Value& x, bool approximate = false) {
  return apply("gelu", {x}, {{"approximate", approximate}});
}
inline Value softmax(const Value& x, int64_t axis = -1) { return apply("softmax", {x}, {{"axis", axis}}); }
inline Value log_softmax(const Value& x, int64_t axis = -1) {
  return apply("log_softmax", {x}, {{"axis", axis}});
}

// Layers. Images have their channels last, and sequences their time first.
inline Value dense(const Value& x, const Value& weights, const Value& bias = {}) {
  return apply("dense", {x, weights, bias});
}
inline Value conv(const Value& x, const Value& weights, const Value& bias = {},
                  const std::optional<Dims>& strides = {}, const std::string& padding = "valid",
                  const std::optional<Dims>& dilations = {}, int64_t groups = 1) {
  return apply("conv", {x, weights, bias},
               {{"strides", strides}, {"padding", padding}, {"dilations", dilations}, {"groups", groups}});
}
inline Value conv_transpose(const Value& x, const Value& weights, const Value& bias = {},
                            const std::optional<Dims>& strides = {},
                            const std::optional<Dims>& dilations = {}, int64_t groups = 1) {
  return apply("conv_transpose", {x, weights, bias},
               {{"strides", strides}, {"dilations", dilations}, {"groups", groups}});
}
inline Value max_pool(const Value& x, const Dims& kernel, const std::optional<Dims>& strides = {},
                      const std::string& padding = "valid") {
  return apply("max_pool", {x}, {{"kernel", kernel}, {"strides", strides}, {"padding", padding}});
}
inline Value average_pool(const Value& x, const Dims& kernel, const std::optional<Dims>& strides = {},
                          const std::string& padding = "valid") {
  return apply("average_pool", {x}, {{"kernel", kernel}, {"strides", strides}, {"padding", padding}});
}
inline Value batch_norm(const Value& x, const Value& scale, const Value& offset, const Value& mean,
                        const Value& variance, double epsilon = 1e-5) {
  return apply("batch_norm", {x, scale, offset, mean, variance}, {{"epsilon", epsilon}});
}
inline Value layer_norm(const Value& x, const Value& scale = {}, const Value& offset = {},
                        double epsilon = 1e-5) {
  return apply("layer_norm", {x, scale, offset}, {{"epsilon", epsilon}});
}
inline Value attention(const Value& queries, const Value& keys, const Value& values, const Value& mask = {}) {
  return apply("attention", {queries, keys, values, mask});
}
inline Values lstm(const Value& x, const Value& weights, const Value& recurrent_weights,
                   const Value& bias = {}, const Value& h = {}, const Value& c = {}) {
  return apply_all("lstm", {x, weights, recurrent_weights, bias, h, c});
}
inline Values gru(const Value& x, const Value& weights, const Value& recurrent_weights,
                  const Value& bias = {}, const Value& h = {}, const Value& candidate_bias = {}) {
  return apply_all("gru", {x, weights, recurrent_weights, bias, h, candidate_bias});
}
inline Values rnn(const Value& x, const Value& weights, const Value& recurrent_weights,
                  const Value& bias = {}, const Value& h = {}) {
  return apply_all("rnn", {x, weights, recurrent_weights, bias, h});
}

// Random numbers. Each node has a generator of its own, which is state.
inline Value random_uniform(const Value& shape, DType dtype = DType::Float32,
                            std::optional<int64_t> seed = {}) {
  return apply("random_uniform", {shape}, {{"dtype", dtype}, {"seed", seed}});
}
inline Value random_normal(const Value& shape, DType dtype = DType::Float32,
                           std::optional<int64_t> seed = {}) {
  return apply("random_normal", {shape}, {{"dtype", dtype}, {"seed", seed}});
}
inline Value random_integers(const Value& shape, const Value& low, const Value& high,
                             std::optional<int64_t> seed = {}) {
  return apply("random_integers", {shape, low, high}, {{"seed", seed}});
}
inline Value dropout(const Value& x, double rate, std::optional<int64_t> seed = {}) {
  return apply("dropout", {x}, {{"rate", rate}, {"seed", seed}});
}

// Lists of tensors.
inline Value list_empty(DType dtype, const Shape& element_shape = {}) {
  return apply("list_empty", {}, {{"dtype", dtype}, {"element_shape", element_shape}});
}
inline Value list_unstack(const Value& x) { return apply("list_unstack", {x}); }
inline Value list_append(const Value& list, const Value& item) { return apply("list_append", {list, item}); }
inline Value list_length(const Value& list) { return apply("list_length", {list}); }
inline Value list_get(const Value& list, const Value& position) {
  return apply("list_get", {list, position});
}
inline Value list_set(const Value& list, const Value& position, const Value& item) {
  return apply("list_set", {list, position, item});
}
inline Value list_stack(const Value& list) { return apply("list_stack", {list}); }

// Effects.
inline void assert_that(const Value& condition, const std::string& message = "assertion failed") {
  apply("assert_that", {condition}, {{"message", message}});
}

// Control flow. In a graph the callbacks are recorded, perhaps more than once, and may use outer values.

WEIR_API Values cond(const Value& predicate, const std::function<Values()>& then_branch,
                     const std::function<Values()>& else_branch);
/// `while (condition(values)) values = body(values)`. Shapes may change from trip to trip.
WEIR_API Values while_loop(const std::function<Value(const Values&)>& condition,
                           const std::function<Values(const Values&)>& body, const Values& initial);
/// Goes through the rows of `sequences`. `body(carried, rows)` gives the next carried values and then any
/// items. The result is the last carried values, then each item stacked along a new first axis.
WEIR_API Values scan(const std::function<Values(const Values&, const Values&)>& body, const Values& initial,
                     const Values& sequences);

}  // namespace weir::graphs
