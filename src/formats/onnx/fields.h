#pragma once

#include <cstdint>

/// The field numbers of the messages in onnx.proto.
namespace weir::onnx {

namespace model_proto {
enum : uint8_t {
  kIrVersion = 1,
  kProducerName = 2,
  kGraph = 7,
  kOpsetImport = 8,
  kMetadata = 14,
  kFunctions = 25
};
}  // namespace model_proto

namespace opset_proto {
enum : uint8_t { kDomain = 1, kVersion = 2 };
}  // namespace opset_proto

namespace graph_proto {
enum : uint8_t {
  kNode = 1,
  kName = 2,
  kInitializer = 5,
  kInput = 11,
  kOutput = 12,
  kValueInfo = 13,
  kSparseInitializer = 15
};
}  // namespace graph_proto

namespace function_proto {
enum : uint8_t {
  kName = 1,
  kInput = 4,
  kOutput = 5,
  kNode = 7,
  kOpsetImport = 9,
  kDomain = 10,
  kAttributeDefault = 11,
  kOverload = 13
};
}  // namespace function_proto

namespace node_proto {
enum : uint8_t {
  kInput = 1,
  kOutput = 2,
  kName = 3,
  kOpType = 4,
  kAttribute = 5,
  kDomain = 7,
  kOverload = 8
};
}  // namespace node_proto

namespace attribute_proto {
enum : uint8_t {
  kName = 1,
  kFloat = 2,
  kInt = 3,
  kString = 4,
  kTensor = 5,
  kGraph = 6,
  kFloats = 7,
  kInts = 8,
  kStrings = 9,
  kTensors = 10,
  kGraphs = 11,
  kType = 14,
  kTypes = 15,
  kKind = 20,
  kReference = 21,
  kSparseTensor = 22,
  kSparseTensors = 23
};
}  // namespace attribute_proto

namespace tensor_proto {
enum : uint8_t {
  kDims = 1,
  kDataType = 2,
  kSegment = 3,
  kFloatData = 4,
  kInt32Data = 5,
  kStringData = 6,
  kInt64Data = 7,
  kName = 8,
  kRawData = 9,
  kDoubleData = 10,
  kUInt64Data = 11,
  kExternalData = 13,
  kDataLocation = 14
};
}  // namespace tensor_proto

namespace sparse_tensor_proto {
enum : uint8_t { kValues = 1, kIndices = 2, kDims = 3 };
}  // namespace sparse_tensor_proto

namespace entry_proto {
enum : uint8_t { kKey = 1, kValue = 2 };
}  // namespace entry_proto

namespace value_info_proto {
enum : uint8_t { kName = 1, kType = 2 };
}  // namespace value_info_proto

namespace type_proto {
enum : uint8_t { kTensor = 1, kSequence = 4, kMap = 5, kOpaque = 7, kSparseTensor = 8, kOptional = 9 };
/// Within a tensor or sequence type.
enum : uint8_t { kElement = 1, kShape = 2 };
}  // namespace type_proto

namespace shape_proto {
enum : uint8_t { kDim = 1 };
/// Within a dimension.
enum : uint8_t { kDimValue = 1, kDimParam = 2 };
}  // namespace shape_proto

}  // namespace weir::onnx
