// Reading the attributes of a graph's nodes.

#include <algorithm>

#include "formats/tensorflow/encoding.h"
#include "formats/tensorflow/fields.h"
#include "formats/tensorflow/values.h"
#include "formats/wire.h"
#include "formats/wire_writer.h"
#include "tf_api/graph.h"
#include "tf_api/tensor.h"

using namespace weir;
using namespace weir::tf_api;

namespace {

using Kind = Attribute::Kind;
using List = std::vector<Attribute>;

/// The AttrValue that the node keeps as bytes. Empty if there is none.
std::string_view spelling(const Node& node, std::string_view name) {
  std::string_view found;
  for (const std::string_view entry : wire::find_all(node.unknown_fields, tensorflow::NodeAttributes)) {
    if (const auto [key, value] = tensorflow::read_map_entry(entry); key == name) found = value;
  }
  return found;
}

Attribute find_attribute(const TF_Operation* operation, const char* name, ErrorCode if_missing) {
  const GraphLock lock(operation->graph->mutex);
  const Node& node = *operation->node;
  const Op* op = find_op(node.op);
  if (const Attribute* value =
          op != nullptr ? op->signature.find_attribute(node, name) : node.attributes.find(name)) {
    const auto* encoded = value->object_if<tensorflow::EncodedTensor>();
    return encoded != nullptr ? tensorflow::read_tensor(encoded->message) : *value;
  }
  const std::string_view spelled = spelling(node, name);
  if (spelled.empty()) fail(if_missing, "Operation '{}' has no attr named '{}'.", node.name, name);
  return tensorflow::read_attribute(SharedBytes::from(std::string(spelled)), {});
}

const Attribute& expect(const Attribute& value, Kind kind, const char* name) {
  check(value.kind() == kind, "attribute '{}' is {}, not {}", name, to_string(value.kind()), to_string(kind));
  return value;
}

Attribute single(const TF_Operation* operation, const char* name, Kind kind) {
  return expect(find_attribute(operation, name, ErrorCode::NotFound), kind, name);
}

/// At most `capacity` of the items.
List several(const TF_Operation* operation, const char* name, Kind kind, int capacity) {
  auto list =
      expect(find_attribute(operation, name, ErrorCode::InvalidArgument), Kind::List, name).as<List>();
  for (const Attribute& item : list) expect(item, kind, name);
  list.resize(std::clamp<int64_t>(capacity, 0, std::ssize(list)));
  return list;
}

TF_AttrType type_of(const Attribute& value) {
  switch (value.kind()) {
    case Kind::String:
      return TF_ATTR_STRING;
    case Kind::Int:
      return TF_ATTR_INT;
    case Kind::Float:
      return TF_ATTR_FLOAT;
    case Kind::Bool:
      return TF_ATTR_BOOL;
    case Kind::Type:
      return TF_ATTR_TYPE;
    case Kind::Shape:
      return TF_ATTR_SHAPE;
    case Kind::Function:
      return TF_ATTR_FUNC;
    case Kind::None:
      return TF_ATTR_PLACEHOLDER;
    default:
      return TF_ATTR_TENSOR;
  }
}

int64_t total_size(const Attribute& value) {
  if (value.kind() == Kind::String) return std::ssize(value.as<std::string>());
  return value.kind() == Kind::Shape && value.as<Shape>().has_rank() ? value.as<Shape>().rank() : -1;
}

/// With lists of numbers packed, as TensorFlow writes them.
std::string encode_packed(const Attribute& value) {
  namespace field = tensorflow::value_field;
  std::string message = tensorflow::encode_attribute(value);
  std::string packed;
  uint32_t number = 0;
  for (wire::Reader in(wire::find_bytes(message, field::List)); in.next();) {
    number = in.field();
    if (number < field::Int || number > field::Type) return message;
    packed += in.encoded().substr(1);
  }
  if (number == 0) return message;
  return wire::Writer().bytes(field::List, wire::Writer().bytes(number, packed).take()).take();
}

}  // namespace

TF_AttrMetadata TF_OperationGetAttrMetadata(TF_Operation* operation, const char* name, TF_Status* status) {
  return guarded(status, [&]() -> TF_AttrMetadata {
    const Attribute value = find_attribute(operation, name, ErrorCode::InvalidArgument);
    if (value.kind() != Kind::List) return {0, -1, type_of(value), total_size(value)};
    const auto list = value.as<List>();
    const Op* op = find_op(operation->node->op);
    const TF_AttrType type = list.empty()
                                 ? attribute_type(op != nullptr ? attribute_kind(op->signature, name) : "")
                                 : type_of(list[0]);
    int64_t total = type == TF_ATTR_STRING || type == TF_ATTR_SHAPE ? 0 : -1;
    for (const Attribute& item : list) total += std::max<int64_t>(total_size(item), 0);
    return {1, std::ssize(list), type, total};
  });
}

void TF_OperationGetAttrValueProto(TF_Operation* operation, const char* name, TF_Buffer* message,
                                   TF_Status* status) {
  locked(*operation->graph, status, [&](ClientGraph&) {
    const Attribute value = find_attribute(operation, name, ErrorCode::InvalidArgument);
    const std::string_view spelled = spelling(*operation->node, name);
    const bool is_current = !spelled.empty() && tensorflow::read_attribute({spelled}, {}) == value;
    fill_buffer(message, is_current ? std::string(spelled) : encode_packed(value));
  });
}

void TF_OperationGetAttrString(TF_Operation* operation, const char* name, void* value, size_t capacity,
                               TF_Status* status) {
  guarded(status, [&] {
    single(operation, name, Kind::String).as<std::string>().copy(static_cast<char*>(value), capacity);
  });
}
void TF_OperationGetAttrStringList(TF_Operation* operation, const char* name, void** values, size_t* lengths,
                                   int capacity, void* storage, size_t storage_size, TF_Status* status) {
  guarded(status, [&] {
    size_t used = 0;
    for (const Attribute& item : several(operation, name, Kind::String, capacity)) {
      const auto string = item.as<std::string>();
      check(string.size() <= storage_size - used, "the strings of attribute '{}' need more storage", name);
      char* place = static_cast<char*>(storage) + used;
      *values++ = place;
      used += * lengths++ = string.copy(place, string.size());
    }
  });
}
void TF_OperationGetAttrInt(TF_Operation* operation, const char* name, int64_t* value, TF_Status* status) {
  guarded(status, [&] { *value = single(operation, name, Kind::Int).as<int64_t>(); });
}
void TF_OperationGetAttrIntList(TF_Operation* operation, const char* name, int64_t* values, int capacity,
                                TF_Status* status) {
  guarded(status, [&] {
    for (const Attribute& item : several(operation, name, Kind::Int, capacity))
      *values++ = item.as<int64_t>();
  });
}
void TF_OperationGetAttrFloat(TF_Operation* operation, const char* name, float* value, TF_Status* status) {
  guarded(status, [&] { *value = single(operation, name, Kind::Float).as<float>(); });
}
void TF_OperationGetAttrFloatList(TF_Operation* operation, const char* name, float* values, int capacity,
                                  TF_Status* status) {
  guarded(status, [&] {
    for (const Attribute& item : several(operation, name, Kind::Float, capacity))
      *values++ = item.as<float>();
  });
}
void TF_OperationGetAttrBool(TF_Operation* operation, const char* name, unsigned char* value,
                             TF_Status* status) {
  guarded(status, [&] { *value = single(operation, name, Kind::Bool).as<bool>() ? 1 : 0; });
}
void TF_OperationGetAttrBoolList(TF_Operation* operation, const char* name, unsigned char* values,
                                 int capacity, TF_Status* status) {
  guarded(status, [&] {
    for (const Attribute& item : several(operation, name, Kind::Bool, capacity))
      *values++ = item.as<bool>() ? 1 : 0;
  });
}
void TF_OperationGetAttrType(TF_Operation* operation, const char* name, TF_DataType* value,
                             TF_Status* status) {
  locked(*operation->graph, status, [&](ClientGraph&) {
    const auto dtype = single(operation, name, Kind::Type).as<DType>();
    const auto spelled = static_cast<TF_DataType>(
        wire::find_integer(spelling(*operation->node, name), tensorflow::value_field::Type));
    *value = spelled != 0 && dtype_of(spelled) == dtype ? spelled : data_type_of(dtype);
  });
}
void TF_OperationGetAttrTypeList(TF_Operation* operation, const char* name, TF_DataType* values, int capacity,
                                 TF_Status* status) {
  guarded(status, [&] {
    for (const Attribute& item : several(operation, name, Kind::Type, capacity))
      *values++ = data_type_of(item.as<DType>());
  });
}
void TF_OperationGetAttrShape(TF_Operation* operation, const char* name, int64_t* dims, int capacity,
                              TF_Status* status) {
  guarded(status, [&] {
    const auto shape = single(operation, name, Kind::Shape).as<Shape>();
    std::copy_n(shape.dims().begin(), std::min(capacity, shape.rank()), dims);
  });
}
void TF_OperationGetAttrShapeList(TF_Operation* operation, const char* name, int64_t** dims, int* ranks,
                                  int capacity, int64_t* storage, int storage_size, TF_Status* status) {
  guarded(status, [&] {
    for (const Attribute& item : several(operation, name, Kind::Shape, capacity)) {
      const auto shape = item.as<Shape>();
      storage_size -= shape.rank();
      check(storage_size >= 0, "the shapes of attribute '{}' need more storage", name);
      *ranks++ = static_cast<int>(total_size(item));
      *dims++ = storage;
      storage = std::ranges::copy(shape.dims(), storage).out;
    }
  });
}
void TF_OperationGetAttrTensorShapeProto(TF_Operation* operation, const char* name, TF_Buffer* value,
                                         TF_Status* status) {
  guarded(status, [&] {
    fill_buffer(value, tensorflow::encode_shape(single(operation, name, Kind::Shape).as<Shape>()));
  });
}
void TF_OperationGetAttrTensorShapeProtoList(TF_Operation* operation, const char* name, TF_Buffer** values,
                                             int capacity, TF_Status* status) {
  guarded(status, [&] {
    for (const Attribute& item : several(operation, name, Kind::Shape, capacity))
      fill_buffer(*values++ = TF_NewBuffer(), tensorflow::encode_shape(item.as<Shape>()));
  });
}
void TF_OperationGetAttrTensor(TF_Operation* operation, const char* name, TF_Tensor** value,
                               TF_Status* status) {
  *value = guarded(status, [&] {
    return new TF_Tensor(tensor_of(single(operation, name, Kind::Tensor).as<Tensor>().clone()));
  });
}
void TF_OperationGetAttrTensorList(TF_Operation* operation, const char* name, TF_Tensor** values,
                                   int capacity, TF_Status* status) {
  guarded(status, [&] {
    for (const Attribute& item : several(operation, name, Kind::Tensor, capacity))
      *values++ = new TF_Tensor(tensor_of(item.as<Tensor>()));
  });
}
