#include "ops/lookup.h"

#include <algorithm>
#include <cstring>
#include <unordered_map>

#include "ops/evaluated.h"
#include "ops/vocabulary.h"

namespace weir {
namespace {

struct BytesHash {
  using is_transparent = void;  // NOLINT(readability-identifier-naming)
  size_t operator()(std::string_view bytes) const { return std::hash<std::string_view>()(bytes); }
};

/// Element `index` of a dense tensor, as bytes.
std::string_view bytes_at(const Tensor& x, int64_t index) {
  if (x.dtype() == DType::String) return x.data<std::string_view>()[index];
  const size_t size = element_size(x.dtype());
  return {x.data<char>() + index * size, size};
}

/// The tensor whose elements have the given bytes.
Tensor tensor_of(DType dtype, const Dims& shape, const std::vector<std::string_view>& elements) {
  if (dtype == DType::String) return Tensor::from<std::string_view>(shape, elements);
  const Tensor result = Tensor::empty(dtype, shape);
  char* next = result.data<char>();
  for (const std::string_view element : elements) next = std::ranges::copy(element, next).out;
  return result;
}

/// Keys and values are kept as bytes, so that one table serves all types.
struct Table : ops::TableType {
  bool awaits_contents = false;
  std::unordered_map<std::string, std::vector<std::string>, BytesHash, std::equal_to<>> entries;

  static const Table& in(const Tensor& tensor) {
    check(tensor.dtype() == DType::Object, "expected a table, but got {}", tensor);
    return *tensor.data<const Table>();
  }

  /// Makes `tensor` the only holder of its table.
  static Table& changeable_in(Tensor& tensor) {
    const Table& table = in(tensor);
    if (!tensor.is_unique()) tensor = Tensor::holding(DType::Object, std::make_shared<Table>(table));
    return *tensor.data<Table>();
  }

  /// The shape of the values of `keys`.
  Dims shape_for(const Tensor& keys) const {
    check(keys.dtype() == key_dtype, "the table has keys of type {}, not {}", key_dtype, keys.dtype());
    Dims shape = keys.shape();
    shape.append(value_shape);
    return shape;
  }

  void check_values(DType dtype, const Dims& shape) const {
    check(dtype == value_dtype && shape == value_shape, "the table has values of type {}{}, not {}{}",
          value_dtype, value_shape, dtype, shape);
  }

  void insert(const Tensor& keys, const Tensor& values, bool overwrites) {
    check(values.dtype() == value_dtype && values.shape() == shape_for(keys),
          "expected values of type {}{}, but got {}", value_dtype, shape_for(keys), values);
    awaits_contents = false;
    const int64_t width = value_shape.product();
    for (int64_t index = 0; index < keys.size(); ++index) {
      std::vector<std::string> value;
      for (int64_t part = 0; part < width; ++part) value.emplace_back(bytes_at(values, index * width + part));
      const auto [entry, is_new] = entries.try_emplace(std::string(bytes_at(keys, index)));
      check(is_new || overwrites || entry->second == value, "key number {} already has another value", index);
      entry->second = std::move(value);
    }
  }
};

Tensors build(std::span<Tensor> inputs, const Attributes& /*attributes*/) {
  const Tensor& keys = inputs[0];
  const Tensor& values = inputs[1];
  check(values.rank() >= keys.rank(), "keys {} do not go with values {}", keys, values);
  const Tensor table =
      ops::empty_table({keys.dtype(), values.dtype(), values.shape().sub(keys.rank(), values.rank())});
  table.data<Table>()->insert(keys, values, true);
  return {table};
}

Tensors find(std::span<Tensor> inputs, const Attributes& attributes) {
  const Table& table = Table::in(inputs[0]);
  const Tensor& keys = inputs[1];
  if (table.awaits_contents) {
    fail(ErrorCode::FailedPrecondition, "the table is not initialised: its initializer must run first");
  }
  table.check_values(inputs[2].dtype(), attributes.get<Dims>("value_shape"));
  const Dims shape = table.shape_for(keys);
  const Tensor fallback = broadcast_tensor(inputs[2], shape);
  const int64_t width = table.value_shape.product();
  std::vector<std::string_view> found;
  found.reserve(fallback.size());
  for (int64_t index = 0; index < keys.size(); ++index) {
    const auto entry = table.entries.find(bytes_at(keys, index));
    for (int64_t part = 0; part < width; ++part) {
      found.push_back(entry == table.entries.end() ? bytes_at(fallback, index * width + part)
                                                   : entry->second[part]);
    }
  }
  return {tensor_of(table.value_dtype, shape, found)};
}

Tensors insert(std::span<Tensor> inputs, const Attributes& attributes) {
  Table::changeable_in(inputs[0]).insert(inputs[1], inputs[2], attributes.get<bool>("overwrites"));
  return {std::move(inputs[0])};
}

Tensors remove(std::span<Tensor> inputs, const Attributes& /*attributes*/) {
  Table& table = Table::changeable_in(inputs[0]);
  const Tensor& keys = inputs[1];
  table.shape_for(keys);
  for (int64_t index = 0; index < keys.size(); ++index)
    table.entries.erase(std::string(bytes_at(keys, index)));
  return {std::move(inputs[0])};
}

Tensors count(std::span<Tensor> inputs, const Attributes& /*attributes*/) {
  return {Tensor::scalar<int64_t>(std::ssize(Table::in(inputs[0]).entries))};
}

Tensors list_entries(std::span<Tensor> inputs, const Attributes& attributes) {
  const Table& table = Table::in(inputs[0]);
  table.check_values(attributes.get<DType>("value_dtype"), attributes.get<Dims>("value_shape"));
  std::vector<std::string_view> keys;
  std::vector<std::string_view> values;
  for (const auto& [key, value] : table.entries) {
    keys.emplace_back(key);
    values.insert(values.end(), value.begin(), value.end());
  }
  const auto key_dtype = attributes.get<DType>("key_dtype");
  check(key_dtype == table.key_dtype, "the table has keys of type {}, not {}", table.key_dtype, key_dtype);
  const Tensor key_tensor = tensor_of(key_dtype, {std::ssize(keys)}, keys);
  return {key_tensor, tensor_of(table.value_dtype, table.shape_for(key_tensor), values)};
}

constexpr Primitive kTableOf = evaluated("table_of", build);
constexpr Primitive kTableFind = evaluated("table_find", find);
constexpr Primitive kTableInsert = evaluated("table_insert", insert);
constexpr Primitive kTableRemove = evaluated("table_remove", remove);
constexpr Primitive kTableSize = evaluated("table_size", count);
constexpr Primitive kTableExport = evaluated("table_export", list_entries);

Expr changed_table(const Primitive& primitive, const Exprs& inputs, const Attributes& attributes = {}) {
  return apply_declared(primitive, inputs, {{DType::Object, Shape::scalar()}}, attributes)[0];
}

/// Gives floats that stand for one key the same bytes: both zeros, and all NaNs.
Expr as_keys(Expr keys) {
  if (!is_float(keys.dtype())) return keys;
  return ops::where(ops::isnan(keys), like(keys, std::numeric_limits<double>::quiet_NaN()),
                    ops::where(ops::equal(keys, like(keys, 0)), like(keys, 0), keys));
}

}  // namespace

namespace ops {

Tensor empty_table(const TableType& type, bool awaits_contents) {
  for (const DType dtype : {type.key_dtype, type.value_dtype}) {
    if (!is_numeric(dtype) && dtype != DType::String) unsupported("a table of {}", dtype);
  }
  check(Shape(type.value_shape).is_static(), "a table's values cannot have shape {}",
        Shape(type.value_shape));
  return Tensor::holding(DType::Object, std::make_shared<Table>(Table{type, awaits_contents}));
}

TableType table_type(const Tensor& table) { return static_cast<const TableType&>(Table::in(table)); }

bool same_table(const Tensor& a, const Tensor& b) {
  const Table& first = Table::in(a);
  const Table& second = Table::in(b);
  return first.awaits_contents == second.awaits_contents && first.entries == second.entries;
}

Expr table_of(Expr keys, Expr values) { return changed_table(kTableOf, {as_keys(keys), values}); }

Expr table_find(Expr table, Expr keys, Expr fallback, const Dims& value_shape) {
  Dims shape = keys.shape().dims();
  shape.append(value_shape);
  return apply_declared(kTableFind, {table, as_keys(keys), fallback},
                        {{fallback.dtype(), keys.shape().has_rank() ? shape : Shape()}},
                        {{"value_shape", value_shape}})[0];
}

Expr table_insert(Expr table, Expr keys, Expr values, bool overwrites) {
  return changed_table(kTableInsert, {table, as_keys(keys), values}, {{"overwrites", overwrites}});
}

Expr table_remove(Expr table, Expr keys) { return changed_table(kTableRemove, {table, as_keys(keys)}); }

Expr table_size(Expr table) {
  return apply_declared(kTableSize, {table}, {{DType::Int64, Shape::scalar()}})[0];
}

Exprs table_export(Expr table, const TableType& type) {
  const auto& [key_dtype, value_dtype, value_shape] = type;
  Dims shape{kUnknownDim};
  shape.append(value_shape);
  return apply_declared(
      kTableExport, {table}, {Declared::vector(key_dtype), {value_dtype, shape}},
      {{"key_dtype", key_dtype}, {"value_dtype", value_dtype}, {"value_shape", value_shape}});
}

}  // namespace ops
}  // namespace weir
