#include <array>
#include <cmath>
#include <limits>

#include "formats/onnx/ops/arguments.h"
#include "ops/linalg.h"
#include "ops/loops.h"

namespace weir::onnx {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// `[batch, time, heads * size]` as `[batch, heads, time, size]`.
Expr split_heads(Expr x, int64_t heads) {
  expect_rank(x, 3, "an input with packed heads");
  return transpose(split_axis(x, 2, heads, -1), {0, 2, 1, 3});
}

Expr merge_heads(Expr x) { return merge_axes(transpose(x, {0, 2, 1, 3}), 2, 4); }

/// `matmul` where runs of the heads of `a` share a head of `b`. They become rows, so `b` is never repeated.
Expr grouped_matmul(Expr a, Expr b) {
  const int64_t heads = a.dim(1);
  const int64_t shared = b.dim(1);
  if (heads == shared) return matmul(a, b);
  check(shared > 0 && heads % shared == 0, "{} query heads cannot share {} key heads", heads, shared);
  const Expr product = matmul(merge_axes(split_axis(a, 1, shared, -1), 2, 4), b);
  return merge_axes(split_axis(product, 2, heads / shared, -1), 1, 3);
}

double inverse_root(int64_t size) { return 1 / std::sqrt(static_cast<double>(size)); }

/// Applies the mask, causality and the count of keys that are not padding.
Expr masked(const OpContext& op, Expr scores) {
  const Expr never = like(scores, -kInfinity);
  const Expr keys = dim_of(scores, 3);
  if (Expr mask = op[3]) {
    mask = mask.dtype() == DType::Bool ? where(mask, like(scores, 0), never) : cast(mask, scores.dtype());
    const Expr none = op.builder().ints(Dims::filled(mask.rank(), 0));
    scores = scores + pad(mask, none, join_ints({slice(none, 0, 0, -1), keys - dim_of(mask, -1)}),
                          PadMode::Constant, never);
  }
  if (op.attr<bool>("is_causal")) {
    const Expr past = op[4] ? dim_of(op[4], 2) : like(keys, 0);
    scores = where(less_equal(diagonal_numbers(dim_of(scores, 2), keys), past), scores, never);
  }
  if (op[6])
    scores = where(less(arange(keys), along_axis(cast(op[6], DType::Int64), scores, 0)), scores, never);
  return scores;
}

Exprs lower_attention(OpContext& op) {
  const bool is_packed = op[0].rank() == 3;
  const auto with_heads = [&](int index, std::string_view heads) {
    if (!is_packed) expect_rank(op[index], 4, "each of Q, K and V");
    return is_packed ? split_heads(op[index], op.attr<int64_t>(heads)) : op[index];
  };
  const Expr queries = with_heads(0, "q_num_heads");
  Expr keys = with_heads(1, "kv_num_heads");
  Expr values = with_heads(2, "kv_num_heads");
  if (op[4]) keys = concat({op[4], keys}, 2);
  if (op[5]) values = concat({op[5], values}, 2);

  const double scale = op.has("scale") ? op.attr<double>("scale") : inverse_root(queries.dim(3));
  const Expr products = grouped_matmul(widened(queries) * scale, matrix_transpose(widened(keys)));
  const auto cap = op.attr<double>("softcap");
  const Expr capped = cap > 0 ? ops::tanh(products / cap) * cap : products;
  const Expr scores = masked(op, capped);
  const Expr weights = softmax(cast(scores, type_attribute_or(op, "softmax_precision", scores.dtype())), 3);
  const Expr y = grouped_matmul(cast(weights, widened(values).dtype()), widened(values));

  const Exprs stages{products, capped, scores, weights};
  const auto stage = op.attr<int64_t>("qk_matmul_output_mode");
  if (stage < 0 || stage >= std::ssize(stages)) unsupported("qk_matmul_output_mode {}", stage);
  const DType dtype = queries.dtype();
  return {cast(is_packed ? merge_heads(y) : y, dtype), keys, values, cast(stages[stage], dtype)};
}

Exprs lower_linear_attention(OpContext& op) {
  struct Rule {
    bool decays;
    bool corrects;
  };
  const auto rule = choice<Rule>(op, "update_rule",
                                 {{"linear", {false, false}},
                                  {"gated", {true, false}},
                                  {"delta", {false, true}},
                                  {"gated_delta", {true, true}}});
  check(rule.decays == static_cast<bool>(op[4]) && rule.corrects == static_cast<bool>(op[5]),
        "the inputs decay and beta do not fit update_rule '{}'", op.attr<std::string>("update_rule"));
  const auto heads = op.attr<int64_t>("kv_num_heads");
  // `[time, batch, heads, 1, size]`: each trip sees a row for each head.
  const auto by_time = [](Expr x, int64_t count) {
    return expand_dims(move_axis(split_heads(widened(x), count), 2, 0), {3});
  };
  Exprs sequences{by_time(op[0], op.attr<int64_t>("q_num_heads")), by_time(op[1], heads),
                  by_time(op[2], heads)};
  if (rule.decays) sequences.push_back(ops::exp(by_time(op[4], heads)));
  if (rule.corrects) sequences.push_back(by_time(op[5], op[5].dim(-1)));

  const Expr state_shape = join_ints(
      {dim_of(op[0], 0), op.builder().index(heads), dim_of(sequences[1], 4), dim_of(sequences[2], 4)});
  const Expr initial =
      op[3] ? cast(op[3], sequences[0].dtype()) : broadcast_to(like(sequences[0], 0), state_shape);
  const Exprs results = scan(initial, sequences, 1, [&](const Exprs& carried, const Exprs& rows) -> Exprs {
    const Expr kept = rule.decays ? carried[0] * matrix_transpose(rows[3]) : carried[0];
    const Expr value = rule.corrects ? rows.back() * (rows[2] - matmul(rows[1], kept)) : rows[2];
    const Expr state = kept + matrix_transpose(rows[1]) * value;
    return {state, grouped_matmul(rows[0], state)};
  });
  const auto scale = op.attr<double>("scale");
  const Expr y = results[1] * (scale != 0 ? scale : inverse_root(sequences[0].dim(4)));
  return {cast(move_axis(merge_axes(y, 2, 5), 0, 1), op[0].dtype()),
          cast(results[0], op[op[3] ? 3 : 0].dtype())};
}

Exprs lower_rotary_embedding(OpContext& op) {
  const bool is_packed = op[0].rank() == 3;
  const Expr x = is_packed ? split_heads(op[0], op.attr<int64_t>("num_heads")) : op[0];
  expect_rank(x, 4, "X");
  const auto given_width = op.attr<int64_t>("rotary_embedding_dim");
  const int64_t width = given_width != 0 ? given_width : x.dim(3);
  const auto for_heads = [&](Expr cache) {
    return expand_dims(op[3] ? gather(cache, op[3], 0) : cache, {1});
  };
  const Expr cosines = for_heads(op[1]);
  const Expr sines = for_heads(op[2]);

  const int pair_axis = op.attr<bool>("interleaved") ? 4 : 3;
  const Expr turning = slice(x, 3, 0, width);
  const Exprs pair =
      unstack(pair_axis == 4 ? split_axis(turning, 3, -1, 2) : split_axis(turning, 3, 2, -1), pair_axis, 2);
  const Expr turned =
      stack({cosines * pair[0] - sines * pair[1], sines * pair[0] + cosines * pair[1]}, pair_axis);
  const Expr y = concat({merge_axes(turned, 3, 5), slice(x, 3, width, kPastEnd)}, 3);
  return is_packed ? merge_heads(y) : y;
}

constexpr auto kOps = std::to_array<OpDef>({
    {"Attention(Q: T, K, V: U, attn_mask?, past_key?, past_value?, nonpad_kv_seqlen?) "
     "-> (Y: T, present_key?: T, present_value?: U, qk_matmul_output?: T) "
     "{is_causal: int = 0, q_num_heads: int, kv_num_heads: int, scale: float, softcap: float = 0, "
     "softmax_precision: int, qk_matmul_output_mode: int = 0}",
     lower_attention},
    {"LinearAttention(query: T, key, value, past_state?, decay?, beta?) -> (output: T, present_state) "
     "{q_num_heads: int, kv_num_heads: int, scale: float = 0, update_rule: string = 'gated_delta', "
     "chunk_size: int = 64}",
     lower_linear_attention},
    {"RotaryEmbedding(X: T, cos_cache, sin_cache, position_ids?) -> (Y: T) "
     "{num_heads: int, rotary_embedding_dim: int = 0, interleaved: int = 0}",
     lower_rotary_embedding},
});

}  // namespace

std::span<const OpDef> attention_ops() { return kOps; }

}  // namespace weir::onnx
