#include "runtime/random_program.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "ops/vocabulary.h"

namespace weir {
namespace {

class Generator {
 public:
  explicit Generator(int seed) : random_(seed) {}

  int64_t below(int64_t limit) { return static_cast<int64_t>(random_() % limit); }

  Dims shape() {
    Dims dims;
    for (int64_t rank = 1 + below(4); rank > 0; --rank) dims.push_back(1 + below(6));
    return dims;
  }

  /// `x` cut, repeated and reshaped to `shape`.
  Expr fitted(Expr x, const Dims& shape) {
    const int64_t repeats = shape.product() / x.dims().product() + 1;
    const Expr flat = ops::reshape(x, Dims{-1});
    return ops::reshape(ops::slice(ops::concat(Exprs(repeats, flat), 0), 0, 0, shape.product()), shape);
  }

  /// Of the shape of `x`, and often with a layout of its own.
  Expr partner(Expr x, Expr other) {
    if (below(3) == 0) return ops::tanh(x);
    const Dims order = permutation(x.rank());
    return ops::transpose(fitted(other, x.dims().pick(inverse_permutation(order))), order);
  }

  Expr next(Expr x, Expr other) {
    Builder& builder = x.builder();
    const auto axis = static_cast<int>(below(x.rank()));
    const int64_t size = x.dim(axis);
    const int64_t first = below(size);
    const int64_t last = first + 1 + below(size - first);
    switch (x.dims().product() > 600 ? 1 : below(14)) {
      case 0:
        return ops::transpose(x, permutation(x.rank()));
      case 1:
        return ops::slice(x, axis, first, last, 1 + below(2));
      case 2:
        return ops::reverse(x, {axis});
      case 3:
        return x.rank() < 5 ? ops::expand_dims(x, {axis}) : ops::merge_axes(x, 0, 2);
      case 4:
        return ops::merge_axes(x, axis, std::min(axis + 2, x.rank()));
      case 5:
        return ops::concat({ops::slice(partner(x, other), axis, first, last), x}, axis);
      case 6:
        return ops::concat(
            {ops::slice(x, axis, 0, first), ops::slice(x, axis, first, last), partner(x, other)}, axis);
      case 7: {
        const Dims before = amounts(x.rank());
        const Dims after = amounts(x.rank());
        return ops::pad(x, before, after, static_cast<ops::PadMode>(below(5)));
      }
      case 8:
        return x * partner(x, other);
      case 9:
        return ops::tanh(x + builder.constant(noise(x.dims().sub(axis, x.rank()), seed())));
      case 10:
        return ops::mean(x, {axis}, x.rank() == 1 || below(2) == 0);
      case 11:
        return ops::matmul(x, builder.constant(noise({x.dim(-1), size}, seed()))) * 0.25;
      case 12:
        return x.rank() < 5 ? windows(x, axis) : x;
      default: {
        const Expr rows = ops::slice(partner(x, other), 0, below(x.dim(0)), ops::kPastEnd);
        const Expr places =
            ops::arange(builder.index(rows.dim(0))) + static_cast<double>(below(x.dim(0) - rows.dim(0) + 1));
        return ops::scatter_nd(x, ops::expand_dims(places, {1}), rows);
      }
    }
  }

 private:
  int seed() { return static_cast<int>(below(1000)); }

  Dims permutation(int rank) {
    Dims order = Dims::iota(rank);
    for (int i = 1; i < rank; ++i) std::swap(order[i], order[below(i + 1)]);
    return order;
  }

  Dims amounts(int rank) {
    Dims dims = Dims::filled(rank, 0);
    const int64_t amount = below(4);
    dims[below(rank)] = amount;
    return dims;
  }

  Expr windows(Expr x, int axis) {
    const Expr all = ops::arange(x.builder().index(x.dim(axis)));
    return ops::gather(x, ops::sliding_windows(all, 0, std::min<int64_t>(x.dim(axis), 2), 1 + below(2)),
                       axis);
  }

  std::mt19937 random_;
};

}  // namespace

Tensor noise(const Dims& shape, int seed) {
  std::mt19937 random(seed);
  Tensor tensor = Tensor::empty(DType::Float32, shape);
  for (float& element : tensor.values<float>())
    element = std::uniform_real_distribution<float>(-1, 1)(random);
  return tensor;
}

RandomProgram::RandomProgram(int seed) : seed(seed) {
  Generator generator(-seed);
  input_shape = generator.shape();
  state_shape = generator.shape();
}

Exprs RandomProgram::operator()(Builder& /*builder*/, const Exprs& inputs) const {
  Generator generator(seed);
  Exprs values = inputs;
  for (int count = 0; count < 8; ++count) {
    const Expr x = generator.below(3) == 0 ? values[generator.below(std::ssize(values))] : values.back();
    values.push_back(generator.next(x, values[generator.below(std::ssize(values))]));
  }
  // Part of the state stays where it is, part moves along, and the rest is new.
  const Expr state = inputs.back();
  const int64_t axis = generator.below(state.rank());
  const int64_t kept = generator.below(state.dim(axis));
  const int64_t moved = generator.below(state.dim(axis) - kept);
  Dims fresh = state.dims();
  fresh[axis] -= kept + moved;
  const Expr next =
      ops::concat({ops::slice(state, axis, 0, kept), ops::slice(state, axis, kept + 1, kept + 1 + moved),
                   generator.fitted(values[values.size() - 2], fresh)},
                  axis);
  return {values.back(), values[generator.below(std::ssize(values))], next};
}

Tensors fold(const Tracer& tracer, const Tensors& inputs) {
  Graph graph;
  Builder builder(graph);
  Exprs constants;
  for (const Tensor& input : inputs) constants.push_back(builder.constant(input));
  Tensors results;
  for (const Expr& result : tracer(builder, constants)) results.push_back(result.constant());
  return results;
}

testing::AssertionResult all_close(std::span<const Tensor> actual, std::span<const Tensor> expected) {
  if (actual.size() != expected.size()) return testing::AssertionFailure() << "the counts differ";
  for (size_t index = 0; index < actual.size(); ++index) {
    if (actual[index].shape() != expected[index].shape()) {
      return testing::AssertionFailure()
             << to_string(actual[index]) << " is not " << to_string(expected[index]);
    }
    const std::vector<double> got = actual[index].to_doubles();
    const std::vector<double> wanted = expected[index].to_doubles();
    for (size_t i = 0; i < got.size(); ++i) {
      if (std::abs(got[i] - wanted[i]) <= 1e-5 * (1 + std::abs(wanted[i]))) continue;
      return testing::AssertionFailure()
             << "element " << i << " of result " << index << " is " << got[i] << ", not " << wanted[i];
    }
  }
  return testing::AssertionSuccess();
}

}  // namespace weir
