// Ops that hash strings, and that cross features.

#include <algorithm>
#include <array>
#include <cstring>

#include <highwayhash/sip_hash.h>

#include "formats/tensorflow/ops/families.h"
#include "formats/tensorflow/ops/operands.h"
#include "formats/tensorflow/ops/sparse_tensor.h"
#include "ops/evaluated.h"
#include "ops/sparse.h"
#include "ops/strings.h"

namespace weir::tensorflow {
namespace {

using namespace ops;

constexpr uint64_t kMurmurFactor = 0xc6a4a7935bd1e995;
constexpr int kMurmurShift = 47;

/// MurmurHash64A with TensorFlow's seed.
uint64_t murmur_hash(std::string_view text) {
  const auto mixed = [](uint64_t bits) { return bits ^ bits >> kMurmurShift; };
  uint64_t hash = uint64_t{0xdecafcaffe} ^ text.size() * kMurmurFactor;
  while (!text.empty()) {
    uint64_t word = 0;
    const size_t taken = std::min(text.size(), sizeof(word));
    std::memcpy(&word, text.data(), taken);
    text.remove_prefix(taken);
    hash ^= taken == sizeof(word) ? mixed(word * kMurmurFactor) * kMurmurFactor : word;
    hash *= kMurmurFactor;
  }
  return mixed(mixed(hash) * kMurmurFactor);
}

/// SipHash with the attribute "key", or if there is none, `murmur_hash`.
Tensors hash_each(std::span<Tensor> inputs, const Attributes& attributes) {
  const Tensor hashes = Tensor::empty(DType::UInt64, inputs[0].shape());
  if (!attributes.has("key")) {
    std::ranges::transform(strings_of(inputs[0]), hashes.data<uint64_t>(), murmur_hash);
    return {hashes};
  }
  const auto words = attributes.get<std::vector<int64_t>>("key");
  check(words.size() == 2, "the key must have two entries, but has {}", words.size());
  const highwayhash::SipHashState::Key key{static_cast<uint64_t>(words[0]), static_cast<uint64_t>(words[1])};
  std::ranges::transform(strings_of(inputs[0]), hashes.data<uint64_t>(), [&](std::string_view text) {
    return highwayhash::SipHash(key, text.data(), text.size());
  });
  return {hashes};
}

constexpr Primitive kSeededHash = evaluated("seeded_hash", hash_each);

Expr seeded_hash(Expr x, const Attributes& attributes = {}) {
  return apply_declared(kSeededHash, {x}, {{DType::UInt64, x.shape()}}, attributes)[0];
}

Expr word(Builder& builder, uint64_t bits) { return builder.constant(Tensor::scalar(bits)); }

Expr into_buckets(Expr hashes, int64_t count) {
  check(count > 0, "the number of buckets must be positive, but is {}", count);
  return cast(remainder(hashes, word(hashes.builder(), count)), DType::Int64);
}

Exprs into_buckets(const OpContext& op, Expr hashes) {
  return into_buckets(hashes, op.attr<int64_t>("num_buckets"));
}

Expr combined_hash(Expr first, Expr second) {
  const Expr factor = word(first.builder(), kMurmurFactor);
  const auto mixed = [](Expr bits) { return bitwise_xor(bits, right_shift(bits, like(bits, kMurmurShift))); };
  return mixed(mixed(bitwise_xor(bitwise_xor(first, factor), mixed(second * factor) * factor) * factor) *
               factor);
}

/// A list of strings or int64 numbers for each example of a batch.
struct Feature {
  Expr values;
  Expr lengths;

  static Feature sparse(Expr coordinates, Expr values, Expr shape) {
    return {values, row_lengths_of(take(coordinates, 1, 0), take(shape, 0, 0))};
  }
  static Feature dense(Expr matrix) {
    check(matrix.rank() == 2, "a dense feature must be a matrix, but has shape {}", matrix.shape());
    return {flattened(matrix), broadcast_to(dim_of(matrix, 1), join_ints({dim_of(matrix, 0)}))};
  }
};

/// Every way of taking one value from each feature, for each example. The last feature varies fastest.
class Cross {
 public:
  explicit Cross(const std::vector<Feature>& features) : chosen_(features.size()) {
    check(!features.empty(), "there are no features to cross");
    lengths_ = full_like(features[0].lengths, 1);
    for (const Feature& feature : features) lengths_ = lengths_ * feature.lengths;
    const Exprs coordinates = unstack(ragged_coordinates(lengths_), 1, 2);
    Expr rest = coordinates[1];
    for (size_t index = features.size(); index-- > 0;) {
      const Feature& feature = features[index];
      const Expr length = gather(feature.lengths, coordinates[0], 0);
      const Expr start = gather(row_splits(feature.lengths), coordinates[0], 0);
      chosen_[index] = gather(feature.values, start + remainder(rest, length), 0);
      rest = rest / length;
    }
  }

  Expr lengths() const { return lengths_; }

  Expr joined(Expr separator) const {
    Exprs parts;
    for (const Expr values : chosen_) {
      if (!parts.empty()) parts.push_back(separator);
      parts.push_back(values.dtype() == DType::String ? values : format_numbers(values, {}));
    }
    return string_join(parts, "");
  }

  /// Joined or hashed, as the attributes say.
  Expr values_for(const OpContext& op) const {
    if (!op.attr<bool>("hashed_output")) return joined(string_scalar(op.builder(), "_X_"));
    Expr hash = word(op.builder(), op.attr<int64_t>("hash_key"));
    for (const Expr values : chosen_) {
      hash = combined_hash(
          hash, values.dtype() == DType::String ? fingerprint(values) : cast(values, DType::UInt64));
    }
    const auto buckets = op.attr<int64_t>("num_buckets");
    return into_buckets(hash, buckets > 0 ? buckets : std::numeric_limits<int64_t>::max());
  }

 private:
  Exprs chosen_;
  Expr lengths_;
};

std::vector<Feature> sparse_features(const Exprs& coordinates, const Exprs& values, const Exprs& shapes) {
  check(values.size() == coordinates.size(), "there are {} sparse features, but values for {}",
        coordinates.size(), values.size());
  std::vector<Feature> features;
  for (size_t index = 0; index < values.size(); ++index) {
    features.push_back(Feature::sparse(coordinates[index], values[index], shapes[index]));
  }
  return features;
}

Cross sparse_cross(const OpContext& op) {
  auto features = sparse_features(op.argument("indices"), op.argument("values"), op.argument("shapes"));
  for (const Expr matrix : op.argument("dense_inputs")) features.push_back(Feature::dense(matrix));
  return Cross(features);
}

Exprs cross_ragged(OpContext& op) {
  const Exprs values = op.argument("ragged_values");
  const Exprs splits = op.argument("ragged_row_splits");
  const Exprs dense = op.argument("dense_inputs");
  const auto sparse = sparse_features(op.argument("sparse_indices"), op.argument("sparse_values"),
                                      op.argument("sparse_shape"));
  const auto order = op.attr<std::string>("input_order");
  check(std::ranges::count(order, 'R') == std::ssize(values) && splits.size() == values.size() &&
            std::ranges::count(order, 'S') == std::ssize(sparse) &&
            std::ranges::count(order, 'D') == std::ssize(dense) &&
            order.size() == values.size() + sparse.size() + dense.size(),
        "the input order '{}' does not go with the inputs", order);
  std::vector<Feature> features;
  for (auto kind = order.begin(); kind != order.end(); ++kind) {
    const auto index = std::count(order.begin(), kind, *kind);
    if (*kind == 'R') features.push_back({values[index], row_lengths(splits[index])});
    if (*kind == 'S') features.push_back(sparse[index]);
    if (*kind == 'D') features.push_back(Feature::dense(dense[index]));
  }
  const Cross cross(features);
  return {cross.values_for(op), cast(row_splits(cross.lengths()), op.attr<DType>("out_row_splits_type"))};
}

constexpr auto kOps = std::to_array<OpDef>({
    {"StringToHashBucketFast(input: string) -> (output: int64) {num_buckets: int}",
     [](OpContext& op) { return into_buckets(op, fingerprint(op[0])); }},
    {"StringToHashBucket(string_tensor: string) -> (output: int64) {num_buckets: int}",
     [](OpContext& op) { return into_buckets(op, seeded_hash(op[0])); }},
    {"StringToHashBucketStrong(input: string) -> (output: int64) {num_buckets: int, key: list(int)}",
     [](OpContext& op) {
       return into_buckets(op, seeded_hash(op[0], {{"key", op.attr<std::vector<int64_t>>("key")}}));
     }},
    {"SparseCross(indices: N*int64, values: sparse_types, shapes: N*int64, dense_inputs: dense_types) -> "
     "(output_indices: int64, output_values: out_type, output_shape: int64) {N: int, hashed_output: bool, "
     "num_buckets: int, hash_key: int, sparse_types: list(type), dense_types: list(type), out_type: type, "
     "internal_type: type}",
     [](OpContext& op) {
       const Cross cross = sparse_cross(op);
       return SparseTensor::from_rows(cross.values_for(op), cross.lengths()).parts();
     }},
    {"SparseCrossV2(indices: N*int64, values: sparse_types, shapes: N*int64, dense_inputs: dense_types, sep: "
     "string) -> (output_indices: int64, output_values: string, output_shape: int64) {N: int, sparse_types: "
     "list(type), dense_types: list(type)}",
     [](OpContext& op) {
       const Cross cross = sparse_cross(op);
       return SparseTensor::from_rows(cross.joined(op.argument("sep")[0]), cross.lengths()).parts();
     }},
    {"RaggedCross(ragged_values: ragged_values_types, ragged_row_splits: ragged_splits_types, "
     "sparse_indices: Nsparse*int64, sparse_values: sparse_values_types, sparse_shape: Nsparse*int64, "
     "dense_inputs: dense_types) -> (output_values: out_values_type, output_row_splits: out_row_splits_type) "
     "{Nsparse: int, input_order: string, hashed_output: bool, num_buckets: int, hash_key: int, "
     "ragged_values_types: list(type), ragged_splits_types: list(type), sparse_values_types: list(type), "
     "dense_types: list(type), out_values_type: type, out_row_splits_type: type}",
     cross_ragged},
});

}  // namespace

std::span<const OpDef> hashing_ops() { return kOps; }

}  // namespace weir::tensorflow
