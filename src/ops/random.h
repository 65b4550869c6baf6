#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "graph/variable.h"
#include "ops/builder.h"

/// Random numbers from Philox 4x32-10, as pure functions of a generator: a uint64 vector of the counter's low
/// half, its high half, and the key. Each count gives a block of four 32-bit words.
namespace weir::ops {

/// What a sampler that rejects some numbers may use for one sample.
inline constexpr int64_t kBlocksPerSample = 256;

/// The hidden variable that holds a random op's generator between steps, counting from `(0, stream)`.
/// If `key` and `stream` are both zero, `next_generator` seeds it anew in each stream.
std::shared_ptr<Variable> generator_variable(std::string id, uint64_t key, uint64_t stream = 0);
/// The generator in the cell `handle`, which moves on by `blocks`, an integer scalar.
Expr next_generator(Expr handle, Expr blocks);
/// The same, moving on by `kBlocksPerSample` for each element of a result of `shape`.
Expr next_generator_for(Expr handle, Expr shape);
/// `generator` moved on by `blocks`, an integer scalar.
Expr skip_blocks(Expr generator, Expr blocks);

// `shape` is an integer vector.

/// Floats in [0, 1), or integers over their type's whole range.
Expr random_uniform(Expr generator, Expr shape, DType dtype);
/// Integers from `low` up to, not including, `high`: scalars of the result's type.
Expr random_integers(Expr generator, Expr shape, Expr low, Expr high);
Expr random_normal(Expr generator, Expr shape, DType dtype);
/// Normal numbers that lie less than two from zero.
Expr random_truncated_normal(Expr generator, Expr shape, DType dtype);
/// int64 `[batch, count]` classes, drawn by `[batch, classes]` logits. `count` is an integer scalar.
Expr random_categorical(Expr generator, Expr logits, Expr count);
/// The int64 numbers below `count`, an integer scalar, in random order.
Expr random_permutation(Expr generator, Expr count);

// These give a float64 sample for each element of their broadcast parameters.

Expr random_gamma(Expr generator, Expr shape_parameter);
Expr random_poisson(Expr generator, Expr rate);
Expr random_binomial(Expr generator, Expr trials, Expr probability);
/// Standard normal numbers between the bounds.
Expr random_normal_between(Expr generator, Expr low, Expr high);

}  // namespace weir::ops
