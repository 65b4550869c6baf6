// Ops that parse serialised `Example` messages.

#include <algorithm>
#include <array>
#include <unordered_map>

#include "formats/tensorflow/ops/families.h"
#include "formats/tensorflow/ops/operands.h"
#include "formats/tensorflow/ops/sparse_tensor.h"
#include "formats/tensorflow/values.h"
#include "formats/wire.h"
#include "ops/evaluated.h"
#include "ops/sparse.h"

namespace weir::tensorflow {
namespace {

using namespace ops;

/// The length of a feature that an example lacks.
constexpr int64_t kMissing = -1;

/// The values of one feature in all the examples.
class Column {
 public:
  Column(std::string_view key, DType dtype) : key_(key), dtype_(dtype) {}

  std::string_view key() const { return key_; }

  /// Adds a `Feature` message, which is empty if the example has none.
  void add(std::string_view feature) {
    wire::Reader kind(feature);
    if (!kind.next()) return lengths_.push_back(kMissing);
    constexpr std::array kKinds{DType::String, DType::Float32, DType::Int64};
    check(kind.field() >= 1 && kind.field() <= kKinds.size() && kKinds[kind.field() - 1] == dtype_,
          "feature '{}' of example {} does not hold values of type {}", key_, lengths_.size(), dtype_);
    const int64_t before = count();
    for (wire::Reader list(kind.bytes()); list.next();) {
      if (list.field() != 1) continue;
      if (dtype_ == DType::String) strings_.push_back(list.bytes());
      if (dtype_ == DType::Float32) list.append_to(floats_);
      if (dtype_ == DType::Int64) list.append_to(integers_);
    }
    lengths_.push_back(count() - before);
  }

  Tensor values() const {
    if (dtype_ == DType::String) return Tensor::vector<std::string_view>(strings_);
    return dtype_ == DType::Float32 ? Tensor::vector<float>(floats_) : Tensor::vector<int64_t>(integers_);
  }
  Tensor lengths() const { return Tensor::vector<int64_t>(lengths_); }

 private:
  int64_t count() const { return std::ssize(strings_) + std::ssize(floats_) + std::ssize(integers_); }

  std::string_view key_;
  DType dtype_;
  std::vector<std::string_view> strings_;
  std::vector<float> floats_;
  std::vector<int64_t> integers_;
  std::vector<int64_t> lengths_;
};

/// Gives the values and the lengths of each feature that the attributes "keys" and "types" list.
Tensors read_features(std::span<Tensor> inputs, const Attributes& attributes) {
  const auto keys = attributes.get<std::vector<std::string>>("keys");
  const auto types = attributes.get<std::vector<DType>>("types");
  std::vector<Column> columns;
  for (size_t index = 0; index < keys.size(); ++index) columns.emplace_back(keys[index], types[index]);
  std::unordered_map<std::string_view, std::string_view> features;
  for (const std::string_view example : strings_of(inputs[0])) {
    features.clear();
    for (const std::string_view map : wire::find_all(example, 1)) {
      for (const std::string_view entry : wire::find_all(map, 1)) {
        const auto [key, feature] = read_map_entry(entry);
        features[key] = feature;
      }
    }
    for (Column& column : columns) column.add(features[column.key()]);
  }
  Tensors results;
  for (const Column& column : columns) results.insert(results.end(), {column.values(), column.lengths()});
  return results;
}

constexpr Primitive kReadFeatures = evaluated("read_features", read_features);

/// Inputs: the lengths of a feature, and how many default values there are. Gives for each example a row of
/// places among the feature's values followed by its defaults. The attribute "unit" is the size of one item.
Tensors place_values(std::span<Tensor> inputs, const Attributes& attributes) {
  const auto lengths = inputs[0].values<const int64_t>();
  const auto defaults = only_element<int64_t>(inputs[1], "the number of defaults");
  const auto key = attributes.get<std::string>("key");
  const auto unit = attributes.get<int64_t>("unit");
  const bool is_padded = attributes.get<bool>("is_padded");
  check(is_padded ? defaults == 1 && unit > 0 : defaults == 0 || defaults == unit,
        "feature '{}' has {} default values, which do not fit its shape", key, defaults);
  int64_t total = 0;
  int64_t width = is_padded ? 0 : unit;
  for (const int64_t length : lengths) {
    if (length == kMissing) {
      check(defaults > 0, "feature '{}' is required, but an example lacks it", key);
      continue;
    }
    check(is_padded ? length % unit == 0 : length == unit,
          "feature '{}' has {} values where its shape takes {}", key, length, unit);
    total += length;
    width = std::max(width, length);
  }
  const Tensor places = Tensor::empty(DType::Int64, {std::ssize(lengths), width});
  auto* place = places.data<int64_t>();
  int64_t next = 0;
  for (const int64_t length : lengths) {
    for (int64_t index = 0; index < width; ++index)
      *place++ = index < length ? next++ : total + index % defaults;
  }
  return {places};
}

constexpr Primitive kPlaceValues = evaluated("place_feature_values", place_values);

struct Request {
  std::vector<std::string> sparse_keys;
  std::vector<std::string> dense_keys;
  std::vector<std::string> ragged_keys;
};

/// Parses a batch of examples, or a single one, and hands out the features in the order of the request.
class Parser {
 public:
  Parser(const OpContext& op, const Request& request) : op_(op), is_batch_(op[0].rank() > 0) {
    check(op[0].rank() <= 1, "the examples must be a scalar or a vector, but have shape {}", op[0].shape());
    add(request.sparse_keys, "sparse_types");
    add(request.dense_keys, "Tdense");
    if (op.has("ragged_value_types")) add(request.ragged_keys, "ragged_value_types");
    std::vector<Declared> results;
    for (const DType dtype : types_) {
      results.insert(results.end(), {Declared::vector(dtype), {DType::Int64, Dims{batch_size()}}});
    }
    columns_ = apply_declared(kReadFeatures, {op[0]}, results, {{"keys", keys_}, {"types", types_}});
  }

  SparseTensor next_sparse() {
    const Exprs column = next_ragged();
    const SparseTensor rows = SparseTensor::from_rows(column[0], column[1]);
    if (is_batch_) return rows;
    return {slice(rows.coordinates, 1, 1, 2), rows.values, slice(rows.shape, 0, 1, 2)};
  }

  /// Where the first size of `shape` is unknown, the examples are padded to the longest.
  Expr next_dense(const Shape& shape, Expr defaults) {
    const bool is_padded = shape.rank() > 0 && shape[0] == kUnknownDim;
    const Dims item = shape.dims().sub(is_padded ? 1 : 0, shape.rank());
    check(shape.has_rank() && Shape(item).is_static(), "a dense feature cannot have shape {}", shape);
    const Expr places =
        apply_declared(kPlaceValues, {columns_[2 * next_ + 1], size_of(defaults)},
                       {{DType::Int64, Dims{batch_size(), is_padded ? kUnknownDim : item.product()}}},
                       {{"key", keys_[next_]}, {"unit", item.product()}, {"is_padded", is_padded}})[0];
    const Expr rows = gather(concat({columns_[2 * next_++], flattened(defaults)}, 0), places, 0);
    Exprs sizes{shape_of(op_[0]), op_.builder().ints({item.begin(), item.end()})};
    if (is_padded) sizes.insert(sizes.begin() + 1, dim_of(places, 1) / std::max<int64_t>(item.product(), 1));
    return reshape(rows, join_ints(sizes));
  }

  /// The values, then the length of each row.
  Exprs next_ragged() {
    const Exprs column = columns_.sub(2 * next_, 2 * next_ + 2);
    ++next_;
    return {column[0], maximum(column[1], like(column[1], 0))};
  }

 private:
  int64_t batch_size() const { return is_batch_ ? op_[0].dims()[0] : 1; }

  void add(const std::vector<std::string>& keys, std::string_view type_attribute) {
    const auto types = op_.attr<std::vector<DType>>(type_attribute);
    check(types.size() == keys.size(), "attribute '{}' lists {} types for {} keys", type_attribute,
          types.size(), keys.size());
    for (const DType dtype : types) {
      check(dtype == DType::String || dtype == DType::Float32 || dtype == DType::Int64,
            "a feature cannot be of type {}", dtype);
    }
    keys_.insert(keys_.end(), keys.begin(), keys.end());
    types_.insert(types_.end(), types.begin(), types.end());
  }

  const OpContext& op_;
  bool is_batch_;
  std::vector<std::string> keys_;
  std::vector<DType> types_;
  Exprs columns_;
  size_t next_ = 0;
};

Exprs parse(const OpContext& op, const Request& request) {
  Parser parser(op, request);
  const size_t sparse_count = request.sparse_keys.size();
  Exprs results(3 * sparse_count);
  for (size_t index = 0; index < sparse_count; ++index) {
    const Exprs parts = parser.next_sparse().parts();
    for (size_t part = 0; part < parts.size(); ++part) results[part * sparse_count + index] = parts[part];
  }
  const auto shapes = op.attr<std::vector<Shape>>("dense_shapes");
  const Exprs defaults = op.argument("dense_defaults");
  check(shapes.size() == defaults.size(), "there are {} dense shapes for {} features", shapes.size(),
        defaults.size());
  for (size_t index = 0; index < shapes.size(); ++index) {
    results.push_back(parser.next_dense(shapes[index], defaults[index]));
  }
  if (request.ragged_keys.empty()) return results;
  Exprs splits;
  for (const DType dtype : op.attr<std::vector<DType>>("ragged_split_types")) {
    const Exprs column = parser.next_ragged();
    results.push_back(column[0]);
    // A single example has no rows to split.
    splits.push_back(cast(op[0].rank() == 0 ? op.builder().ints({}) : row_splits(column[1]), dtype));
  }
  results.append(splits);
  return results;
}

std::vector<std::string> keys_in(const OpContext& op, std::string_view argument) {
  std::vector<std::string> keys;
  for (const Expr input : op.argument(argument)) {
    for (const std::string_view key : strings_of(input.constant())) keys.emplace_back(key);
  }
  return keys;
}

constexpr auto kOps = std::to_array<OpDef>({
    {"ParseExample(serialized: string, names: string, sparse_keys: Nsparse*string, dense_keys: "
     "Ndense*string, dense_defaults: Tdense) -> (sparse_indices: Nsparse*int64, sparse_values: sparse_types, "
     "sparse_shapes: Nsparse*int64, dense_values: Tdense) {Nsparse: int, Ndense: int, sparse_types: "
     "list(type), Tdense: list(type), dense_shapes: list(shape)}",
     [](OpContext& op) { return parse(op, {keys_in(op, "sparse_keys"), keys_in(op, "dense_keys")}); }},
    {"ParseExampleV2(serialized: string, names: string, sparse_keys: string, dense_keys: string, "
     "ragged_keys: string, dense_defaults: Tdense) -> (sparse_indices: num_sparse*int64, sparse_values: "
     "sparse_types, sparse_shapes: num_sparse*int64, dense_values: Tdense, ragged_values: "
     "ragged_value_types, ragged_row_splits: ragged_split_types) {Tdense: list(type), num_sparse: int, "
     "sparse_types: list(type), ragged_value_types: list(type), ragged_split_types: list(type), "
     "dense_shapes: list(shape)}",
     [](OpContext& op) {
       return parse(op, {keys_in(op, "sparse_keys"), keys_in(op, "dense_keys"), keys_in(op, "ragged_keys")});
     }},
    {"ParseSingleExample(serialized: string, dense_defaults: Tdense) -> (sparse_indices: num_sparse*int64, "
     "sparse_values: sparse_types, sparse_shapes: num_sparse*int64, dense_values: Tdense) {num_sparse: int, "
     "sparse_keys: list(string), dense_keys: list(string), sparse_types: list(type), Tdense: list(type), "
     "dense_shapes: list(shape)}",
     [](OpContext& op) {
       return parse(op, {op.attr<std::vector<std::string>>("sparse_keys"),
                         op.attr<std::vector<std::string>>("dense_keys")});
     }},
});

}  // namespace

std::span<const OpDef> example_ops() { return kOps; }

}  // namespace weir::tensorflow
