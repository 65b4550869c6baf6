#include "ops/random.h"

#include <algorithm>
#include <atomic>
#include <random>

#include "base/dispatch.h"
#include "ops/evaluated.h"
#include "ops/philox.h"
#include "ops/vocabulary.h"

namespace weir {
namespace {

constexpr int kGeneratorSize = 3;

void check_generator(const Inference& inference) {
  check(inference.dtype(0) == DType::UInt64 &&
            Shape(inference.dims(0)).is_compatible_with(Dims{kGeneratorSize}),
        "expected a generator of type uint64[3], but got {}", inference.input(0));
}

void infer_skip(Inference& inference) {
  check_generator(inference);
  check(inference.dims(1).empty(), "the number of blocks to skip must be a scalar");
  inference.result(DType::UInt64, Dims{kGeneratorSize});
}

Kernel bind_skip(Binding& /*binding*/) {
  return [](const Buffers& buffers) {
    const Philox skipped(buffers.in<uint64_t>(0), *buffers.in<uint64_t>(1));
    std::ranges::copy(skipped.generator(), buffers.out<uint64_t>());
  };
}

constexpr Primitive kSkipBlocks{.name = "skip_blocks", .infer = infer_skip, .bind = bind_skip};

void infer_seed(Inference& inference) {
  check_generator(inference);
  inference.result(DType::UInt64, Dims{kGeneratorSize});
}

/// Gives a generator that is all zeros a seed that no other has. The system is asked for entropy only once,
/// and not during a step.
Kernel bind_seed(Binding& /*binding*/) {
  static const uint64_t key = [] {
    std::random_device entropy;
    return uint64_t{entropy()} << 32 | entropy();
  }();
  static std::atomic<uint64_t> streams{0};
  return [](const Buffers& buffers) {
    const std::span generator(buffers.in<uint64_t>(0), kGeneratorSize);
    if (std::ranges::count(generator, 0) == kGeneratorSize) {
      std::ranges::copy(std::array<uint64_t, kGeneratorSize>{0, ++streams, key}, buffers.out<uint64_t>());
    } else {
      std::ranges::copy(generator, buffers.out<uint64_t>());
    }
  };
}

constexpr Primitive kSeedIfUnseeded{.name = "seed_if_unseeded", .infer = infer_seed, .bind = bind_seed};

enum class Distribution : uint8_t { Uniform, Normal, TruncatedNormal };

template <class T>
void fill_uniform(const uint64_t* generator, std::span<T> samples) {
  Philox philox(generator);
  for (T& sample : samples) {
    if constexpr (std::is_floating_point_v<T>) {
      sample = philox.uniform<T>();
    } else {
      sample = static_cast<T>(sizeof(T) == sizeof(uint64_t) ? philox.bits64() : philox());
    }
  }
}

/// Fills `samples` with the normal numbers of `philox` that lie less than `limit` from zero.
template <class T>
void fill_normal(Philox philox, std::span<T> samples, T limit) {
  for (size_t filled = 0; filled < samples.size();) {
    for (const T sample : philox.normal_pair<T>()) {
      if (std::abs(sample) < limit && filled < samples.size()) samples[filled++] = sample;
    }
  }
}

template <class T>
void fill_truncated_normal(const uint64_t* generator, std::span<T> samples) {
  // Each block's worth of samples has its own stretch of the stream, with `kBlocksPerSample` words for each.
  constexpr size_t kGroup = 4 * sizeof(uint32_t) / sizeof(T);
  for (size_t first = 0; first < samples.size(); first += kGroup) {
    fill_normal<T>(Philox(generator, first * ops::kBlocksPerSample / 4),
                   samples.subspan(first, std::min(kGroup, samples.size() - first)), 2);
  }
}

void infer_fill(Inference& inference) {
  check_generator(inference);
  Dims shape;
  for (const int64_t size : inference.ints(1)) {
    check(size >= 0 || size == kUnknownInt, "a size must not be negative, but is {}", size);
    shape.push_back(size == kUnknownInt ? kUnknownDim : size);
  }
  inference.result(inference.attributes().get<DType>("dtype"), shape);
}

Kernel bind_fill(Binding& binding) {
  const auto distribution = binding.attributes().object<Distribution>("distribution");
  const auto count = static_cast<size_t>(binding.output().size());
  return dispatch(kFloatTypes | Types<uint32_t, uint64_t>{}, binding.output().dtype(),
                  [&]<class T>() -> Kernel {
                    return [distribution, count](const Buffers& buffers) {
                      const auto* generator = buffers.in<uint64_t>(0);
                      const std::span samples(buffers.out<T>(), count);
                      if constexpr (std::is_floating_point_v<T>) {
                        if (distribution == Distribution::TruncatedNormal)
                          return fill_truncated_normal(generator, samples);
                        if (distribution == Distribution::Normal) {
                          return fill_normal(Philox(generator), samples, std::numeric_limits<T>::infinity());
                        }
                      }
                      fill_uniform(generator, samples);
                    };
                  });
}

constexpr Primitive kRandomFill{
    .name = "random_fill", .infer = infer_fill, .bind = bind_fill, .value_inputs = 1U << 1};

Expr fill(Distribution distribution, Expr generator, Expr shape, DType dtype) {
  return generator.builder().apply(kRandomFill, {generator, shape},
                                   {{"distribution", Attribute::object(distribution)}, {"dtype", dtype}});
}

Expr fill_floats(Distribution distribution, Expr generator, Expr shape, DType dtype) {
  check(is_float(dtype), "normal numbers must be floats, not {}", dtype);
  return ops::cast(fill(distribution, generator, shape, is_half(dtype) ? DType::Float32 : dtype), dtype);
}

/// The unsigned type whose random bits make an integer of `dtype`.
DType word_for(DType dtype) {
  return element_size(dtype) == sizeof(uint64_t) ? DType::UInt64 : DType::UInt32;
}

}  // namespace

namespace ops {

std::shared_ptr<Variable> generator_variable(std::string id, uint64_t key, uint64_t stream) {
  return std::make_shared<Variable>(
      Variable{.id = std::move(id),
               .dtype = DType::UInt64,
               .shape = Dims{kGeneratorSize},
               .initial = Tensor::from<uint64_t>({kGeneratorSize}, {0, stream, key}),
               .is_hidden = true});
}

Expr next_generator(Expr handle, Expr blocks) {
  Builder& builder = handle.builder();
  const Expr generator = builder.apply(kSeedIfUnseeded, {builder.read(handle)});
  builder.write(handle, skip_blocks(generator, blocks));
  return generator;
}

Expr next_generator_for(Expr handle, Expr shape) {
  return next_generator(handle, all_axes(Reduction::Product, cast(shape, DType::Int64)) * kBlocksPerSample);
}

Expr skip_blocks(Expr generator, Expr blocks) {
  return generator.builder().apply(kSkipBlocks, {generator, cast(blocks, DType::UInt64)});
}

Expr random_uniform(Expr generator, Expr shape, DType dtype) {
  if (is_integer(dtype)) return cast(fill(Distribution::Uniform, generator, shape, word_for(dtype)), dtype);
  check(is_float(dtype), "uniform numbers must be floats or integers, not {}", dtype);
  if (!is_half(dtype)) return fill(Distribution::Uniform, generator, shape, dtype);
  const double mantissas = dtype == DType::Float16 ? 1024 : 128;
  const Expr words = fill(Distribution::Uniform, generator, shape, DType::UInt32);
  return cast(cast(bitwise_and(words, like(words, mantissas - 1)), DType::Float32) / mantissas, dtype);
}

Expr random_integers(Expr generator, Expr shape, Expr low, Expr high) {
  check(is_integer(low.dtype()), "expected integer bounds, but got {}", low.dtype());
  const DType word = word_for(low.dtype());
  const Expr bits = fill(Distribution::Uniform, generator, shape, word);
  const Expr count = size_of(bits);
  assert_that(bitwise_or(less(low, high), equal(count, like(count, 0))), ErrorCode::InvalidArgument,
              "the lower bound must be less than the upper", {low, high});
  const Expr range = maximum(cast(high, word) - cast(low, word), like(bits, 1));
  return cast(cast(low, word) + remainder(bits, range), low.dtype());
}

Expr random_normal(Expr generator, Expr shape, DType dtype) {
  return fill_floats(Distribution::Normal, generator, shape, dtype);
}

Expr random_truncated_normal(Expr generator, Expr shape, DType dtype) {
  return fill_floats(Distribution::TruncatedNormal, generator, shape, dtype);
}

}  // namespace ops
}  // namespace weir
