#pragma once

#include <cstdint>

/// The numbers of the fields that are both read and written.
namespace weir::tensorflow {

enum GraphField : uint8_t { GraphNodes = 1, GraphLibrary = 2, GraphVersions = 4 };
enum NodeField : uint8_t { NodeName = 1, NodeOp, NodeInputs, NodeDevice, NodeAttributes };
enum FunctionField : uint8_t {
  FunctionSignature = 1,
  FunctionNodes = 3,
  FunctionResults = 4,
  FunctionEffects = 6
};
/// Of an OpDef.
enum SignatureField : uint8_t {
  SignatureName = 1,
  SignatureInputs,
  SignatureOutputs,
  SignatureAttributes,
  SignatureIsStateful = 17,
  SignatureEffects = 20
};
enum ArgumentField : uint8_t {
  ArgumentName = 1,
  ArgumentType = 3,
  ArgumentTypeAttribute,
  ArgumentCountAttribute,
  ArgumentTypeListAttribute
};

namespace shape_field {
enum Field : uint8_t { Dimension = 2, UnknownRank = 3 };
}  // namespace shape_field

namespace tensor_field {
enum Field : uint8_t {
  Type = 1,
  TensorShape = 2,
  Content = 4,
  Floats = 5,
  Doubles = 6,
  Ints = 7,
  Strings = 8,
  Complex64s = 9,
  Int64s = 10,
  Bools = 11,
  Complex128s = 12,
  Halves = 13,
  UInt32s = 16,
  UInt64s = 17,
};
}  // namespace tensor_field

/// Of an AttrValue.
namespace value_field {
enum Field : uint8_t {
  List = 1,
  String,
  Int,
  Float,
  Bool,
  Type,
  TensorShape,
  TensorValue,
  Placeholder,
  Function
};
}  // namespace value_field

namespace saved_model_field {
enum Field : uint8_t { SchemaVersion = 1, MetaGraphs };
}  // namespace saved_model_field

/// Of a MetaGraphDef and its parts.
namespace meta_field {
enum MetaGraph : uint8_t { MetaInfo = 1, GraphMessage, Saver, Collections, Signatures, Assets, ObjectGraph };
enum Info : uint8_t { InfoTags = 4 };
enum SignatureDef : uint8_t { Inputs = 1, Outputs, MethodName };
enum TensorInfo : uint8_t { TensorName = 1, TensorType, TensorShape, SparseParts, CompositeParts };
enum SaverDef : uint8_t { PrefixTensor = 1, SaveTensor, RestoreOp, SaverVersion = 7 };
}  // namespace meta_field

/// Of a checkpoint's header and entries.
namespace bundle_field {
enum Header : uint8_t { ShardCount = 1, IsBigEndian, Version };
enum Entry : uint8_t { Type = 1, TensorShape, Shard, Offset, Size, Checksum, Slices };
}  // namespace bundle_field

}  // namespace weir::tensorflow
