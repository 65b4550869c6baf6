// Random ops. They differ in where their generator comes from: the node's own counter, a seed, a key and a
// counter, or a variable.

#include "ops/random.h"

#include <array>

#include "formats/tensorflow/ops/families.h"
#include "formats/tensorflow/ops/operands.h"

namespace weir::tensorflow {
namespace {

using namespace ops;

using Sampler = Expr (*)(Expr generator, Expr shape, DType dtype);

Expr words(Expr x) { return cast(x, DType::UInt64); }

/// TensorFlow numbers Philox 1, and with 3 leaves the choice open.
void require_philox(Expr algorithm) {
  const Expr is_philox =
      bitwise_or(equal(algorithm, like(algorithm, 1)), equal(algorithm, like(algorithm, 3)));
  assert_that(is_philox, ErrorCode::Unimplemented, "a random algorithm other than Philox is not supported",
              {algorithm});
}

Expr own_generator(const OpContext& op, Expr shape) { return next_generator_for(op.variable(), shape); }

/// Scrambles a seed of two integers, by drawing from a generator that counts from it.
Expr seeded_generator(Expr seed) {
  constexpr uint64_t kScramblingKey = 0x02461e293ec8f720;
  Builder& builder = seed.builder();
  const Expr key = builder.constant(Tensor::from<uint64_t>({1}, {kScramblingKey}));
  const Expr drawn =
      random_uniform(concat({words(ensure_shape(seed, Dims{2})), key}, 0), builder.ints({2}), DType::UInt64);
  return concat({full_like(key, 0), reverse(drawn, {0})}, 0);
}

/// From inputs 1 to 3: a key, a counter and an algorithm.
Expr keyed_generator(const OpContext& op) {
  require_philox(op[3]);
  return concat({slice(op[2], 0, 0, 2), op[1]}, 0);
}

/// From the variable of input 0, which moves on by `samples`, and the algorithm of input 1.
Expr stored_generator(const OpContext& op, Expr samples) {
  require_philox(op[1]);
  const Expr state = op.builder().read(op[0]);
  const Expr generator = words(slice(state, 0, 0, 3));
  const Expr next = cast(skip_blocks(generator, samples * kBlocksPerSample), state.dtype());
  op.builder().write(op[0], concat({next, slice(state, 0, 3, kPastEnd)}, 0));
  return generator;
}

Expr stored_generator_for(const OpContext& op, Expr shape) {
  return stored_generator(op, all_axes(Reduction::Product, as_indices(shape)));
}

Expr typed(const OpContext& op, Expr samples) { return cast(samples, op.attr<DType>("dtype")); }

template <Sampler kSampler>
Exprs sample_own(OpContext& op) {
  return kSampler(own_generator(op, op[0]), op[0], op.attr<DType>("dtype"));
}

template <Sampler kSampler>
Exprs sample_seeded(OpContext& op) {
  return kSampler(seeded_generator(op[1]), op[0], op.attr<DType>("dtype"));
}

template <Sampler kSampler>
Exprs sample_keyed(OpContext& op) {
  return kSampler(keyed_generator(op), op[0], op.attr<DType>("dtype"));
}

template <Sampler kSampler>
Exprs sample_stored(OpContext& op) {
  return kSampler(stored_generator_for(op, op[2]), op[2], op.attr<DType>("dtype"));
}

/// Samples of `shape`, whose last axes are those of `parameters`. All for one parameter are drawn in a row.
Expr sample_for_each(Expr (*sampler)(Expr, Expr), Expr generator, Expr shape, Expr parameters) {
  const Expr count = size_of(parameters);
  const Expr repeats = all_axes(Reduction::Product, as_indices(shape)) / maximum(count, like(count, 1));
  const Expr rows = broadcast_to(expand_dims(flattened(parameters), {1}), join_ints({count, repeats}));
  return reshape(matrix_transpose(sampler(generator, rows)), shape);
}

/// Input 0 is the shape of the samples for each of the parameters in input 1.
Expr sample_own_for_each(const OpContext& op, Expr (*sampler)(Expr, Expr)) {
  const Expr shape = join_ints({op[0], shape_of(op[1])});
  return sample_for_each(sampler, own_generator(op, shape), shape, op[1]);
}

Expr binomial(Expr generator, Expr shape, Expr trials, Expr probabilities) {
  return random_binomial(generator, broadcast_to(trials, shape), probabilities);
}

/// The parameters are the mean, the standard deviation and the two bounds.
Expr bounded_normal(Expr generator, Expr shape, const Exprs& parameters) {
  Exprs wide;
  for (const Expr parameter : parameters)
    wide.push_back(broadcast_to(cast(parameter, DType::Float64), shape));
  const Expr standard =
      random_normal_between(generator, (wide[2] - wide[0]) / wide[1], (wide[3] - wide[0]) / wide[1]);
  return cast(clip(standard * wide[1] + wide[0], wide[2], wide[3]), parameters[0].dtype());
}

/// The parameters lie along the first axis of the result.
Exprs bounded_normal_by_row(OpContext& op) {
  Dims column = Dims::filled(static_cast<int>(op[0].dim(0)), 1);
  check(!column.empty(), "the samples need at least one axis");
  column[0] = -1;
  Exprs parameters = op.inputs().sub(1);
  for (Expr& parameter : parameters) parameter = reshape(parameter, column);
  return bounded_normal(own_generator(op, op[0]), op[0], parameters);
}

Expr categories(const OpContext& op, Expr generator) {
  return cast(random_categorical(generator, op[0], op[1]), op.attr<DType>("output_dtype"));
}

/// The counter moves on for two words a sample, in whole groups of four samples.
Exprs sample_categories(OpContext& op) {
  const Expr padded_count = (as_indices(op[1]) + 3) / 4 * 8;
  return categories(op, own_generator(op, join_ints({dim_of(op[0], 0), padded_count})));
}

Expr shuffled(Expr x, Expr generator) { return gather(x, random_permutation(generator, dim_of(x, 0)), 0); }

/// Shuffling takes a word for each row but the last.
Exprs shuffle_own(OpContext& op) {
  if (op[0].rank() == 0) return op[0];
  return shuffled(op[0], next_generator(op.variable(), (dim_of(op[0], 0) + 2) / 4));
}

Exprs key_and_counter(OpContext& op) {
  const Expr generator = seeded_generator(op[0]);
  const Expr philox = op.builder().scalar(1, DType::Int32);
  return Exprs{slice(generator, 0, 2, 3), slice(generator, 0, 0, 2), philox}.sub(0, op.output_count());
}

constexpr auto kOps = std::to_array<OpDef>({
    {"RandomUniform(shape: T) -> (output: dtype) {seed: int = 0, seed2: int = 0, dtype: type, T: type}",
     sample_own<random_uniform>, OpRole::Writes},
    {"RandomStandardNormal(shape: T) -> (output: dtype) {seed: int = 0, seed2: int = 0, dtype: type, T: "
     "type}",
     sample_own<random_normal>, OpRole::Writes},
    {"TruncatedNormal(shape: T) -> (output: dtype) {seed: int = 0, seed2: int = 0, dtype: type, T: type}",
     sample_own<random_truncated_normal>, OpRole::Writes},
    {"RandomUniformInt(shape: T, minval: Tout, maxval: Tout) -> (output: Tout) {seed: int = 0, seed2: int = "
     "0, Tout: type, T: type}",
     [](OpContext& op) -> Exprs { return random_integers(own_generator(op, op[0]), op[0], op[1], op[2]); },
     OpRole::Writes},
    {"ParameterizedTruncatedNormal(shape: T, means: dtype, stdevs: dtype, minvals: dtype, maxvals: dtype) -> "
     "(output: dtype) {seed: int = 0, seed2: int = 0, dtype: type, T: type}",
     bounded_normal_by_row, OpRole::Writes},
    {"RandomGamma(shape: S, alpha: T) -> (output: T) {seed: int = 0, seed2: int = 0, S: type, T: type}",
     [](OpContext& op) -> Exprs { return cast(sample_own_for_each(op, random_gamma), op[1].dtype()); },
     OpRole::Writes},
    {"RandomPoissonV2(shape: S, rate: R) -> (output: dtype) {seed: int = 0, seed2: int = 0, S: type, R: type "
     "= float64, dtype: type = int64}",
     [](OpContext& op) -> Exprs { return typed(op, sample_own_for_each(op, random_poisson)); },
     OpRole::Writes},
    {"Multinomial(logits: T, num_samples: int32) -> (output: output_dtype) {seed: int = 0, seed2: int = 0, "
     "T: type, output_dtype: type = int64}",
     sample_categories, OpRole::Writes},
    {"RandomShuffle(value: T) -> (output: T) {seed: int = 0, seed2: int = 0, T: type}", shuffle_own,
     OpRole::Writes},

    {"StatelessRandomUniform(shape: T, seed: Tseed) -> (output: dtype) {dtype: type = float32, T: type = "
     "int32, Tseed: type = int64}",
     sample_seeded<random_uniform>},
    {"StatelessRandomUniformFullInt(shape: T, seed: Tseed) -> (output: dtype) {dtype: type = uint64, T: type "
     "= int32, Tseed: type = int64}",
     sample_seeded<random_uniform>},
    {"StatelessRandomNormal(shape: T, seed: Tseed) -> (output: dtype) {dtype: type = float32, T: type = "
     "int32, Tseed: type = int64}",
     sample_seeded<random_normal>},
    {"StatelessTruncatedNormal(shape: T, seed: Tseed) -> (output: dtype) {dtype: type = float32, T: type = "
     "int32, Tseed: type = int64}",
     sample_seeded<random_truncated_normal>},
    {"StatelessRandomUniformInt(shape: T, seed: Tseed, minval: dtype, maxval: dtype) -> (output: dtype) "
     "{dtype: type, T: type, Tseed: type = int64}",
     [](OpContext& op) -> Exprs { return random_integers(seeded_generator(op[1]), op[0], op[2], op[3]); }},
    {"StatelessRandomGammaV2(shape: T, seed: Tseed, alpha: dtype) -> (output: dtype) {dtype: type, T: type, "
     "Tseed: type = int64}",
     [](OpContext& op) -> Exprs {
       return typed(op, sample_for_each(random_gamma, seeded_generator(op[1]), op[0], op[2]));
     }},
    {"StatelessRandomPoisson(shape: T, seed: Tseed, lam: Rtype) -> (output: dtype) {Rtype: type, dtype: "
     "type, T: type, Tseed: type = int64}",
     [](OpContext& op) -> Exprs {
       return typed(op, sample_for_each(random_poisson, seeded_generator(op[1]), op[0], op[2]));
     }},
    {"StatelessRandomBinomial(shape: S, seed: Tseed, counts: T, probs: T) -> (output: dtype) {S: type, "
     "Tseed: type = int64, T: type = float64, dtype: type = int64}",
     [](OpContext& op) -> Exprs {
       return typed(op, binomial(seeded_generator(op[1]), op[0], op[2], op[3]));
     }},
    {"StatelessParameterizedTruncatedNormal(shape: S, seed: Tseed, means: dtype, stddevs: dtype, minvals: "
     "dtype, maxvals: dtype) -> (output: dtype) {S: type, Tseed: type = int64, dtype: type}",
     [](OpContext& op) -> Exprs {
       return bounded_normal(seeded_generator(op[1]), op[0], op.inputs().sub(2));
     }},
    {"StatelessMultinomial(logits: T, num_samples: int32, seed: Tseed) -> (output: output_dtype) {T: type, "
     "Tseed: type = int64, output_dtype: type = int64}",
     [](OpContext& op) -> Exprs { return categories(op, seeded_generator(op[2])); }},

    {"StatelessRandomGetKeyCounter(seed: Tseed) -> (key: uint64, counter: uint64) {Tseed: type = int64}",
     key_and_counter},
    {"StatelessRandomGetKeyCounterAlg(seed: Tseed) -> (key: uint64, counter: uint64, alg: int32) {Tseed: "
     "type = int64}",
     key_and_counter},
    {"StatelessRandomGetAlg() -> (alg: int32)",
     [](OpContext& op) -> Exprs { return op.builder().scalar(1, DType::Int32); }},
    {"StatelessRandomUniformV2(shape: Tshape, key: uint64, counter: uint64, alg: int32) -> (output: dtype) "
     "{dtype: type = float32, Tshape: type = int32}",
     sample_keyed<random_uniform>},
    {"StatelessRandomUniformFullIntV2(shape: Tshape, key: uint64, counter: uint64, alg: int32) -> (output: "
     "dtype) {dtype: type = uint64, Tshape: type = int32}",
     sample_keyed<random_uniform>},
    {"StatelessRandomNormalV2(shape: Tshape, key: uint64, counter: uint64, alg: int32) -> (output: dtype) "
     "{dtype: type = float32, Tshape: type = int32}",
     sample_keyed<random_normal>},
    {"StatelessTruncatedNormalV2(shape: Tshape, key: uint64, counter: uint64, alg: int32) -> (output: dtype) "
     "{dtype: type = float32, Tshape: type = int32}",
     sample_keyed<random_truncated_normal>},
    {"StatelessRandomUniformIntV2(shape: Tshape, key: uint64, counter: uint64, alg: int32, minval: dtype, "
     "maxval: dtype) -> (output: dtype) {dtype: type, Tshape: type = int32}",
     [](OpContext& op) -> Exprs { return random_integers(keyed_generator(op), op[0], op[4], op[5]); }},
    {"StatelessRandomGammaV3(shape: shape_dtype, key: uint64, counter: uint64, alg: int32, alpha: dtype) -> "
     "(output: dtype) {dtype: type, shape_dtype: type = int32}",
     [](OpContext& op) -> Exprs {
       return typed(op, sample_for_each(random_gamma, keyed_generator(op), op[0], op[4]));
     }},
    {"StatelessShuffle(value: T, key: uint64, counter: uint64, alg: int32) -> (output: T) {T: type}",
     [](OpContext& op) -> Exprs { return op[0].rank() == 0 ? op[0] : shuffled(op[0], keyed_generator(op)); }},

    {"RngReadAndSkip(resource: handle, alg: int32, delta: uint64) -> (value: int64)",
     [](OpContext& op) -> Exprs { return cast(stored_generator(op, op[2]), DType::Int64); }, OpRole::Writes},
    {"RngSkip(resource: handle, algorithm: int64, delta: int64) -> ()",
     [](OpContext& op) -> Exprs {
       stored_generator(op, op[2]);
       return {};
     },
     OpRole::Writes},
    {"StatefulUniform(resource: handle, algorithm: int64, shape: shape_dtype) -> (output: dtype) {dtype: "
     "type = float32, shape_dtype: type = int64}",
     sample_stored<random_uniform>, OpRole::Writes},
    {"StatefulUniformFullInt(resource: handle, algorithm: int64, shape: shape_dtype) -> (output: dtype) "
     "{dtype: type = uint64, shape_dtype: type = int64}",
     sample_stored<random_uniform>, OpRole::Writes},
    {"StatefulStandardNormalV2(resource: handle, algorithm: int64, shape: shape_dtype) -> (output: dtype) "
     "{dtype: type = float32, shape_dtype: type = int64}",
     sample_stored<random_normal>, OpRole::Writes},
    {"StatefulTruncatedNormal(resource: handle, algorithm: int64, shape: shape_dtype) -> (output: dtype) "
     "{dtype: type = float32, shape_dtype: type = int64}",
     sample_stored<random_truncated_normal>, OpRole::Writes},
    {"StatefulUniformInt(resource: handle, algorithm: int64, shape: shape_dtype, minval: dtype, maxval: "
     "dtype) -> (output: dtype) {dtype: type = int64, shape_dtype: type = int64}",
     [](OpContext& op) -> Exprs {
       return random_integers(stored_generator_for(op, op[2]), op[2], op[3], op[4]);
     },
     OpRole::Writes},
    {"StatefulRandomBinomial(resource: handle, algorithm: int64, shape: S, counts: T, probs: T) -> (output: "
     "dtype) {S: type, T: type = float64, dtype: type = int64}",
     [](OpContext& op) -> Exprs {
       return typed(op, binomial(stored_generator_for(op, op[2]), op[2], op[3], op[4]));
     },
     OpRole::Writes},
});

}  // namespace

std::span<const OpDef> random_ops() { return kOps; }

}  // namespace weir::tensorflow
