#include <algorithm>

#include "base/check.h"
#include "formats/tensorflow/data_type.h"
#include "formats/tensorflow/encoding.h"
#include "formats/tensorflow/fields.h"
#include "formats/tensorflow/values.h"
#include "formats/wire.h"
#include "formats/wire_writer.h"

namespace weir::tensorflow {

namespace {

using Kind = Attribute::Kind;

/// Lists the first element, which then stands for all. False if its type is better written as content.
bool list_first_element(wire::Writer& out, const Tensor& tensor) {
  const DType dtype = tensor.dtype();
  if (dtype == DType::Float32) {
    out.real32(tensor_field::Floats, *tensor.data<float>());
  } else if (dtype == DType::Float64) {
    out.real64(tensor_field::Doubles, *tensor.data<double>());
  } else if (dtype == DType::Int32) {
    out.integer(tensor_field::Ints, *tensor.data<int32_t>());
  } else if (dtype == DType::Int64) {
    out.integer(tensor_field::Int64s, *tensor.data<int64_t>());
  } else if (dtype == DType::Bool) {
    out.integer(tensor_field::Bools, *tensor.data<bool>() ? 1 : 0);
  } else {
    return false;
  }
  return true;
}

std::string encode_function_name(const FunctionName& function) {
  wire::Writer out;
  out.bytes(1, function.name);
  for (const auto& [name, value] : function.attributes)
    out.bytes(2, encode_map_entry(name, encode_attribute(value)));
  return out.take();
}

/// A list numbers its fields as a single value does, but for functions.
void write_value(wire::Writer& out, const Attribute& value, uint32_t function_field) {
  using namespace value_field;
  if (const auto* encoded = value.object_if<EncodedTensor>()) {
    out.bytes(TensorValue, encoded->message.bytes);
    return;
  }
  switch (value.kind()) {
    case Kind::String:
      out.bytes(String, value.as<std::string>());
      break;
    case Kind::Int:
      out.integer(Int, value.as<int64_t>());
      break;
    case Kind::Float:
      out.real32(Float, value.as<float>());
      break;
    case Kind::Bool:
      out.integer(Bool, value.as<int64_t>());
      break;
    case Kind::Type:
      out.integer(Type, number_of(value.as<DType>()));
      break;
    case Kind::Shape:
      out.bytes(TensorShape, encode_shape(value.as<Shape>()));
      break;
    case Kind::Tensor:
      out.bytes(TensorValue, encode_tensor(value.as<Tensor>()));
      break;
    case Kind::Function:
      out.bytes(function_field, encode_function_name(value.as<FunctionName>()));
      break;
    default:
      fail(ErrorCode::Unimplemented, "TensorFlow has no attribute that holds {} there", value.kind());
  }
}

}  // namespace

std::string encode_shape(const Shape& shape) {
  wire::Writer out;
  if (!shape.has_rank()) out.integer(shape_field::UnknownRank, 1);
  for (const int64_t size : shape.dims())
    out.bytes(shape_field::Dimension, wire::Writer().integer(1, size).take());
  return out.take();
}

std::string encode_tensor(const Tensor& tensor) {
  if (!is_numeric(tensor.dtype()) && tensor.dtype() != DType::String) {
    fail(ErrorCode::Unimplemented, "TensorFlow has no constant of type {}", tensor.dtype());
  }
  wire::Writer out;
  out.integer(tensor_field::Type, number_of(tensor.dtype()));
  out.bytes(tensor_field::TensorShape, encode_shape(tensor.shape()));
  if (tensor.size() == 0) return out.take();
  const bool repeats = std::ranges::count(tensor.strides(), 0) == tensor.rank();
  if (repeats && list_first_element(out, tensor)) return out.take();
  const Tensor dense = tensor.dense();
  if (tensor.dtype() == DType::String) {
    for (const auto text : dense.values<std::string_view>()) out.bytes(tensor_field::Strings, text);
  } else {
    out.bytes(tensor_field::Content, {dense.data<char>(), dense.byte_size()});
  }
  return out.take();
}

std::string encode_attribute(const Attribute& attribute) {
  wire::Writer out;
  if (attribute.kind() == Kind::List) {
    wire::Writer list;
    for (const Attribute& item : attribute.as<std::vector<Attribute>>())
      write_value(list, item, value_field::Placeholder);
    out.bytes(value_field::List, list.take());
  } else if (attribute) {
    write_value(out, attribute, value_field::Function);
  }
  return out.take();
}

std::string encode_map_entry(std::string_view key, std::string_view value) {
  return wire::Writer().bytes(1, key).bytes(2, value).take();
}

std::string replace_field(std::string_view message, uint32_t field, std::span<const std::string> values) {
  wire::Writer out;
  const auto write_values = [&] {
    for (const std::string& value : std::exchange(values, {})) out.bytes(field, value);
  };
  for (wire::Reader in(message); in.next();) {
    if (in.field() == field) {
      write_values();
    } else {
      out.encoded(in.encoded());
    }
  }
  write_values();
  return out.take();
}

}  // namespace weir::tensorflow
