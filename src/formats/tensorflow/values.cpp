#include "formats/tensorflow/values.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "base/dispatch.h"
#include "formats/tensorflow/data_type.h"
#include "formats/tensorflow/fields.h"
#include "formats/wire.h"

namespace weir::tensorflow {

namespace {

constexpr int kMaxFunctionNesting = 32;

/// A TensorProto with its values as they are listed.
struct TensorFields {
  int64_t type_number = 0;
  std::string_view shape;
  std::string_view content;
  std::vector<float> floats;
  std::vector<double> doubles;
  std::vector<int64_t> integers;
  std::vector<std::string_view> strings;
};

TensorFields read_tensor_fields(std::string_view message) {
  using namespace tensor_field;
  TensorFields fields;
  for (wire::Reader in(message); in.next();) {
    switch (in.field()) {
      case Type:
        fields.type_number = in.integer();
        break;
      case TensorShape:
        fields.shape = in.bytes();
        break;
      case Content:
        fields.content = in.bytes();
        break;
      case Floats:
      case Complex64s:
        in.append_to(fields.floats);
        break;
      case Doubles:
      case Complex128s:
        in.append_to(fields.doubles);
        break;
      case Ints:
      case Int64s:
      case Bools:
      case Halves:
      case UInt32s:
      case UInt64s:
        in.append_to(fields.integers);
        break;
      case Strings:
        fields.strings.push_back(in.bytes());
        break;
      default:
        break;
    }
  }
  return fields;
}

template <class T>
Tensor vector_of(DType dtype, const std::vector<T>& numbers) {
  const auto count = static_cast<int64_t>(numbers.size() * sizeof(T) / element_size(dtype));
  return Tensor::from_bytes(dtype, {count},
                            {reinterpret_cast<const char*>(numbers.data()), numbers.size() * sizeof(T)});
}

/// The values that are listed one by one, as a vector.
Tensor listed_values(const TensorFields& fields, DType dtype) {
  if (dtype == DType::String) return Tensor::vector<std::string_view>(fields.strings);
  if (dtype == DType::Float32 || dtype == DType::Complex64) return vector_of(dtype, fields.floats);
  if (dtype == DType::Float64 || dtype == DType::Complex128) return vector_of(dtype, fields.doubles);
  Tensor values = Tensor::empty(dtype, {std::ssize(fields.integers)});
  // Half-precision numbers are listed as their bits.
  dispatch(kBoolType | kIntegerTypes, is_half(dtype) ? DType::UInt16 : dtype, [&]<class T>() {
    std::ranges::transform(fields.integers, values.data<T>(),
                           [](int64_t value) { return static_cast<T>(value); });
  });
  return values;
}

/// The content of a string tensor is all the lengths, then all the bytes.
std::vector<std::string_view> split_strings(std::string_view content, int64_t count) {
  std::vector<uint64_t> lengths;
  while (std::ssize(lengths) < count) lengths.push_back(wire::take_varint(content));
  std::vector<std::string_view> strings;
  for (const uint64_t length : lengths) {
    check(length <= content.size(), "a string of {} bytes runs past the end of its tensor", length);
    strings.push_back(content.substr(0, length));
    content.remove_prefix(length);
  }
  return strings;
}

/// The last listed value stands for all that follow it. Null if that takes over `max_repeats` copies.
Tensor decode_tensor(const SharedBytes& message, int64_t max_repeats) {
  TensorFields fields = read_tensor_fields(message.bytes);
  const DType dtype = dtype_from_number(fields.type_number);
  if (!is_numeric(dtype) && dtype != DType::String) {
    unsupported("a constant of TensorFlow's type number {}", fields.type_number);
  }
  const Shape shape = read_shape(fields.shape);
  check(shape.is_static(), "a constant cannot have the shape {}", shape);
  const Dims& dims = shape.dims();
  const int64_t count = dims.product();
  if (count == 0) return Tensor::zeros(dtype, dims);
  if (!fields.content.empty()) {
    if (dtype != DType::String) return message.share(fields.content).as_tensor(dtype, dims);
    fields.strings = split_strings(fields.content, count);
  }

  Tensor listed = listed_values(fields, dtype);
  if (listed.size() == 0) listed = Tensor::zeros(dtype, {1});
  if (listed.size() >= count) return listed.view({count}, {1}).reshaped(dims);
  if (listed.size() == 1) return listed.view(dims, Dims::filled(dims.size(), 0));
  const int64_t repeats = count - listed.size();
  if (repeats > max_repeats) return {};
  if (dtype == DType::String) {
    check(count <= kMaxTensorBytes / 64, "a constant of {} strings is too large", count);
    fields.strings.resize(count, fields.strings.back());
    return Tensor::from<std::string_view>(dims, fields.strings);
  }
  const Tensor values = Tensor::empty(dtype, {count});
  values.view(listed.shape(), {1}).copy_from(listed);
  values.view({repeats}, {1}, listed.size()).copy_from(listed.view({repeats}, {0}, listed.size() - 1));
  return values.reshaped(dims);
}

class AttributeReader {
 public:
  AttributeReader(const SharedBytes& file, const Attributes& bindings) : file_(file), bindings_(bindings) {}

  Attribute value(std::string_view message, int depth) const {
    Attribute found;
    for (wire::Reader in(message); in.next();) {
      if (in.field() <= Function) found = one(static_cast<Field>(in.field()), in, depth);
    }
    return found;
  }

 private:
  using Field = value_field::Field;
  using enum value_field::Field;

  Attribute one(Field field, const wire::Reader& in, int depth) const {
    switch (field) {
      case List:
        return list(in.bytes(), depth);
      case String:
        return std::string(in.bytes());
      case Float:
        return double{in.real32()};
      case TensorShape:
        return shape(in.bytes());
      case TensorValue:
        return tensor(in.bytes());
      case Placeholder: {
        const Attribute* bound = bindings_.find(in.bytes());
        return bound != nullptr ? *bound : Attribute();
      }
      case Function:
        return function(in.bytes(), depth);
      default:
        return number(field, in.integer());
    }
  }

  static Attribute number(Field field, int64_t value) {
    if (field == Bool) return value != 0;
    return field == Type ? Attribute(dtype_from_number(value)) : Attribute(value);
  }

  /// A list numbers its fields as a single value does, but has functions where that has placeholders.
  Attribute list(std::string_view message, int depth) const {
    std::vector<Attribute> items;
    for (wire::Reader in(message); in.next();) {
      if (in.field() < String || in.field() > Placeholder) continue;
      const auto field = static_cast<Field>(in.field());
      if (field == Int || field == Bool || field == Type) {
        std::vector<int64_t> values;
        in.append_to(values);
        for (const int64_t value : values) items.push_back(number(field, value));
      } else if (field == Float) {
        std::vector<float> values;
        in.append_to(values);
        for (const float value : values) items.emplace_back(double{value});
      } else {
        items.push_back(one(field == Placeholder ? Function : field, in, depth));
      }
    }
    return items;
  }

  static Attribute shape(std::string_view message) {
    // No tensor has such a rank, so whatever is said of it is never used.
    const bool is_too_deep =
        message.size() > 2 * size_t{kMaxRank} && wire::find_all(message, 2).size() > kMaxRank;
    return is_too_deep ? Shape() : read_shape(message);
  }

  Attribute tensor(std::string_view message) const {
    try {
      if (Tensor value = decode_tensor(file_.share(message), std::ssize(message))) return value;
    } catch (const Error& error) {
      if (error.code() == ErrorCode::DataLoss) throw;
    }
    return Attribute::object(EncodedTensor{file_.share(message)});
  }

  Attribute function(std::string_view message, int depth) const {
    check(depth < kMaxFunctionNesting, "function attributes are nested more than {} deep",
          kMaxFunctionNesting);
    FunctionName function{std::string(wire::find_bytes(message, 1))};
    for (const std::string_view entry : wire::find_all(message, 2)) {
      const auto [name, encoded] = read_map_entry(entry);
      function.attributes.set(name, value(encoded, depth + 1));
    }
    return function;
  }

  const SharedBytes& file_;
  const Attributes& bindings_;
};

}  // namespace

Shape read_shape(std::string_view message) {
  using namespace shape_field;
  Dims dims;
  for (wire::Reader in(message); in.next();) {
    if (in.field() == UnknownRank && in.boolean()) return {};
    if (in.field() == Dimension) dims.push_back(std::max(wire::find_integer(in.bytes(), 1), kUnknownDim));
  }
  return dims;
}

Tensor read_tensor(const SharedBytes& message) { return decode_tensor(message, kMaxTensorBytes); }

Attribute read_attribute(const SharedBytes& message, const Attributes& bindings) {
  return AttributeReader(message, bindings).value(message.bytes, 0);
}

std::pair<std::string_view, std::string_view> read_map_entry(std::string_view message) {
  std::pair<std::string_view, std::string_view> entry;
  for (wire::Reader in(message); in.next();) {
    if (in.field() == 1) entry.first = in.bytes();
    if (in.field() == 2) entry.second = in.bytes();
  }
  return entry;
}

}  // namespace weir::tensorflow
