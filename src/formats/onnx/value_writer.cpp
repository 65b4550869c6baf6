#include "formats/onnx/value_writer.h"

#include <bit>

#include "formats/onnx/fields.h"
#include "formats/onnx/types.h"
#include "formats/wire.h"

namespace weir::onnx {
namespace {

void write_type(Message& parent, uint32_t field, DType dtype, const Shape& shape,
                const std::vector<std::string>& dim_names) {
  Message type(parent, field);
  Message tensor(type, type_proto::kTensor);
  tensor.add_int64(type_proto::kElement, type_code(dtype));
  if (!shape.has_rank()) return;
  // A nested writer would drop a message that stays empty.
  std::string dims;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    std::string dim;
    if (shape[axis] != kUnknownDim) {
      Message(dim).add_int64(shape_proto::kDimValue, shape[axis]);
    } else if (axis < std::ssize(dim_names) && !dim_names[axis].empty()) {
      Message(dim).add_string(shape_proto::kDimParam, dim_names[axis]);
    }
    Message(dims).add_message(shape_proto::kDim, dim);
  }
  tensor.add_message(type_proto::kShape, dims);
}

}  // namespace

void add_encoded(Message& message, std::string_view fields) {
  using protozero::pbf_wire_type;
  for (wire::Reader in(fields); in.next();) {
    const auto type = static_cast<pbf_wire_type>(in.encoded()[0] & 7);
    if (type == pbf_wire_type::varint) message.add_int64(in.field(), in.integer());
    if (type == pbf_wire_type::fixed32) message.add_fixed32(in.field(), in.fixed32());
    if (type == pbf_wire_type::fixed64) message.add_fixed64(in.field(), std::bit_cast<uint64_t>(in.real64()));
    if (type == pbf_wire_type::length_delimited) add_text(message, in.field(), in.bytes());
  }
}

void write_tensor(Message& parent, uint32_t field, std::string_view name, const Tensor& value) {
  Message tensor(parent, field);
  for (const int64_t size : value.shape()) tensor.add_int64(tensor_proto::kDims, size);
  tensor.add_int64(tensor_proto::kDataType, type_code(value.dtype()));
  if (!name.empty()) add_text(tensor, tensor_proto::kName, name);
  const Tensor dense = value.dense();
  if (dense.dtype() != DType::String)
    return add_text(tensor, tensor_proto::kRawData, {dense.data<char>(), dense.byte_size()});
  for (const std::string_view text : dense.values<std::string_view>())
    add_text(tensor, tensor_proto::kStringData, text);
}

void write_value_info(Message& parent, uint32_t field, std::string_view name, const ValueType& type,
                      const std::vector<std::string>& dim_names, std::string_view other_fields) {
  Message info(parent, field);
  add_text(info, value_info_proto::kName, name);
  if (type.list) {
    Message outer(info, value_info_proto::kType);
    Message sequence(outer, type_proto::kSequence);
    write_type(sequence, type_proto::kElement, type.list->dtype, type.list->element_shape, {});
  } else if (type.dtype != DType::Unknown) {
    write_type(info, value_info_proto::kType, type.dtype, type.shape, dim_names);
  }
  add_encoded(info, other_fields);
}

}  // namespace weir::onnx
