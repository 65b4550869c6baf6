#include "formats/tensorflow/text_schema.h"

#include <algorithm>
#include <array>

namespace weir::tensorflow {

namespace {

constexpr auto kSavedModel =
    std::to_array<TextField>({{"saved_model_schema_version", 1, "int"}, {"meta_graphs", 2, "MetaGraphDef"}});
constexpr auto kMetaGraphDef = std::to_array<TextField>({
    {"meta_info_def", 1, "MetaInfoDef"},
    {"graph_def", 2, "GraphDef"},
    {"saver_def", 3, "SaverDef"},
    {"collection_def", 4, "map CollectionDef"},
    {"signature_def", 5, "map SignatureDef"},
    {"asset_file_def", 6, "AssetFileDef"},
    {"object_graph_def", 7, "SavedObjectGraph"},
});
constexpr auto kMetaInfoDef = std::to_array<TextField>({
    {"meta_graph_version", 1, "bytes"},
    {"stripped_op_list", 2, "OpList"},
    {"any_info", 3, "Any"},
    {"tags", 4, "bytes"},
    {"tensorflow_version", 5, "bytes"},
    {"tensorflow_git_version", 6, "bytes"},
    {"stripped_default_attrs", 7, "int"},
    {"function_aliases", 8, "map bytes"},
});
constexpr auto kSaverDef = std::to_array<TextField>({
    {"filename_tensor_name", 1, "bytes"},
    {"save_tensor_name", 2, "bytes"},
    {"restore_op_name", 3, "bytes"},
    {"max_to_keep", 4, "int"},
    {"sharded", 5, "int"},
    {"keep_checkpoint_every_n_hours", 6, "float"},
    {"version", 7, "enum CheckpointFormatVersion"},
});
constexpr auto kCollectionDef = std::to_array<TextField>({
    {"node_list", 1, "BytesList"},
    {"bytes_list", 2, "BytesList"},
    {"int64_list", 3, "Int64List"},
    {"float_list", 4, "FloatList"},
    {"any_list", 5, "AnyList"},
});
constexpr auto kBytesList = std::to_array<TextField>({{"value", 1, "bytes"}});
constexpr auto kAnyList = std::to_array<TextField>({{"value", 1, "Any"}});
constexpr auto kAny = std::to_array<TextField>({
    {"type_url", 1, "bytes"},
    {"value", 2, "bytes"},
    {"[type.googleapis.com/tensorflow.AssetFileDef]", 2, "AssetFileDef"},
});
constexpr auto kAssetFileDef =
    std::to_array<TextField>({{"tensor_info", 1, "TensorInfo"}, {"filename", 2, "bytes"}});
constexpr auto kSignatureDef = std::to_array<TextField>({
    {"inputs", 1, "map TensorInfo"},
    {"outputs", 2, "map TensorInfo"},
    {"method_name", 3, "bytes"},
    {"defaults", 4, "map TensorProto"},
});
constexpr auto kTensorInfo = std::to_array<TextField>({
    {"name", 1, "bytes"},
    {"dtype", 2, "DataType"},
    {"tensor_shape", 3, "TensorShapeProto"},
    {"coo_sparse", 4, "CooSparse"},
    {"composite_tensor", 5, "CompositeTensor"},
});
constexpr auto kCooSparse = std::to_array<TextField>({
    {"values_tensor_name", 1, "bytes"},
    {"indices_tensor_name", 2, "bytes"},
    {"dense_shape_tensor_name", 3, "bytes"},
});
constexpr auto kCompositeTensor =
    std::to_array<TextField>({{"type_spec", 1}, {"components", 2, "TensorInfo"}});
constexpr auto kGraphDef = std::to_array<TextField>({
    {"node", 1, "NodeDef"},
    {"library", 2, "FunctionDefLibrary"},
    {"version", 3, "int"},
    {"versions", 4, "VersionDef"},
    {"debug_info", 5},
});
constexpr auto kVersionDef = std::to_array<TextField>({
    {"producer", 1, "int"},
    {"min_consumer", 2, "int"},
    {"bad_consumers", 3, "int"},
});
constexpr auto kNodeDef = std::to_array<TextField>({
    {"name", 1, "bytes"},
    {"op", 2, "bytes"},
    {"input", 3, "bytes"},
    {"device", 4, "bytes"},
    {"attr", 5, "map AttrValue"},
    {"experimental_debug_info", 6, "DebugInfo"},
    {"experimental_type", 7, "FullTypeDef"},
});
constexpr auto kAttrValue = std::to_array<TextField>({
    {"list", 1, "ListValue"},
    {"s", 2, "bytes"},
    {"i", 3, "int"},
    {"f", 4, "float"},
    {"b", 5, "int"},
    {"type", 6, "DataType"},
    {"shape", 7, "TensorShapeProto"},
    {"tensor", 8, "TensorProto"},
    {"placeholder", 9, "bytes"},
    {"func", 10, "NameAttrList"},
});
constexpr auto kListValue = std::to_array<TextField>({
    {"s", 2, "bytes"},
    {"i", 3, "int"},
    {"f", 4, "float"},
    {"b", 5, "int"},
    {"type", 6, "DataType"},
    {"shape", 7, "TensorShapeProto"},
    {"tensor", 8, "TensorProto"},
    {"func", 9, "NameAttrList"},
});
constexpr auto kNameAttrList = std::to_array<TextField>({{"name", 1, "bytes"}, {"attr", 2, "map AttrValue"}});
constexpr auto kTensorShapeProto = std::to_array<TextField>({{"dim", 2, "Dim"}, {"unknown_rank", 3, "int"}});
constexpr auto kDim = std::to_array<TextField>({{"size", 1, "int"}, {"name", 2, "bytes"}});
constexpr auto kTensorProto = std::to_array<TextField>({
    {"dtype", 1, "DataType"},
    {"tensor_shape", 2, "TensorShapeProto"},
    {"version_number", 3, "int"},
    {"tensor_content", 4, "bytes"},
    {"float_val", 5, "float"},
    {"double_val", 6, "double"},
    {"int_val", 7, "int"},
    {"string_val", 8, "bytes"},
    {"scomplex_val", 9, "float"},
    {"int64_val", 10, "int"},
    {"bool_val", 11, "int"},
    {"dcomplex_val", 12, "double"},
    {"half_val", 13, "int"},
    {"resource_handle_val", 14, "ResourceHandleProto"},
    {"variant_val", 15, "VariantTensorDataProto"},
    {"uint32_val", 16, "int"},
    {"uint64_val", 17, "unsigned"},
    {"float8_val", 18, "bytes"},
});
constexpr auto kFunctionDefLibrary = std::to_array<TextField>({
    {"function", 1, "FunctionDef"},
    {"gradient", 2, "GradientDef"},
    {"registered_gradients", 3, "RegisteredGradient"},
});
constexpr auto kFunctionDef = std::to_array<TextField>({
    {"signature", 1, "OpDef"},
    {"node_def", 3, "NodeDef"},
    {"ret", 4, "map bytes"},
    {"attr", 5, "map AttrValue"},
    {"control_ret", 6, "map bytes"},
    {"arg_attr", 7, "ArgAttrEntry"},
    {"resource_arg_unique_id", 8, "UniqueIdEntry"},
});
constexpr auto kOpDef = std::to_array<TextField>({
    {"name", 1, "bytes"},
    {"input_arg", 2, "ArgDef"},
    {"output_arg", 3, "ArgDef"},
    {"attr", 4, "AttrDef"},
    {"summary", 5, "bytes"},
    {"description", 6, "bytes"},
    {"deprecation", 8, "OpDeprecation"},
    {"is_aggregate", 16, "int"},
    {"is_stateful", 17, "int"},
    {"is_commutative", 18, "int"},
    {"allows_uninitialized_input", 19, "int"},
    {"control_output", 20, "bytes"},
    {"is_distributed_communication", 21, "int"},
});
constexpr auto kArgDef = std::to_array<TextField>({
    {"name", 1, "bytes"},
    {"description", 2, "bytes"},
    {"type", 3, "DataType"},
    {"type_attr", 4, "bytes"},
    {"number_attr", 5, "bytes"},
    {"type_list_attr", 6, "bytes"},
    {"handle_data", 7, "DtypeAndShape"},
    {"is_ref", 16, "int"},
    {"experimental_full_type", 17, "FullTypeDef"},
});
constexpr auto kAttrDef = std::to_array<TextField>({
    {"name", 1, "bytes"},
    {"type", 2, "bytes"},
    {"default_value", 3, "AttrValue"},
    {"description", 4, "bytes"},
    {"has_minimum", 5, "int"},
    {"minimum", 6, "int"},
    {"allowed_values", 7, "AttrValue"},
});
constexpr auto kSavedObjectGraph =
    std::to_array<TextField>({{"nodes", 1}, {"concrete_functions", 2, "map SavedConcreteFunction"}});
constexpr auto kSavedConcreteFunction = std::to_array<TextField>({
    {"bound_inputs", 2, "int"},
    {"canonicalized_input_signature", 3},
    {"output_signature", 4},
    {"function_spec", 5},
});
constexpr auto kCheckpointState = std::to_array<TextField>({
    {"model_checkpoint_path", 1, "bytes"},
    {"all_model_checkpoint_paths", 2},
    {"all_model_checkpoint_timestamps", 3},
    {"last_preserved_timestamp", 4},
});
constexpr auto kInt64List = std::to_array<TextField>({{"value", 1, "int"}});
constexpr auto kFloatList = std::to_array<TextField>({{"value", 1, "float"}});
constexpr auto kOpList = std::to_array<TextField>({{"op", 1, "OpDef"}});
constexpr auto kDebugInfo =
    std::to_array<TextField>({{"original_node_names", 1, "bytes"}, {"original_func_names", 2, "bytes"}});
constexpr auto kFullTypeDef = std::to_array<TextField>(
    {{"type_id", 1, "enum FullTypeId"}, {"args", 2, "FullTypeDef"}, {"s", 3, "bytes"}, {"i", 4, "int"}});
constexpr auto kResourceHandleProto = std::to_array<TextField>({
    {"device", 1, "bytes"},
    {"container", 2, "bytes"},
    {"name", 3, "bytes"},
    {"hash_code", 4, "unsigned"},
    {"maybe_type_name", 5, "bytes"},
    {"dtypes_and_shapes", 6, "DtypeAndShape"},
});
constexpr auto kDtypeAndShape =
    std::to_array<TextField>({{"dtype", 1, "DataType"}, {"shape", 2, "TensorShapeProto"}});
constexpr auto kVariantTensorDataProto = std::to_array<TextField>(
    {{"type_name", 1, "bytes"}, {"metadata", 2, "bytes"}, {"tensors", 3, "TensorProto"}});
constexpr auto kGradientDef =
    std::to_array<TextField>({{"function_name", 1, "bytes"}, {"gradient_func", 2, "bytes"}});
constexpr auto kRegisteredGradient =
    std::to_array<TextField>({{"gradient_func", 1, "bytes"}, {"registered_op_type", 2, "bytes"}});
constexpr auto kArgAttrEntry = std::to_array<TextField>({{"key", 1, "int"}, {"value", 2, "ArgAttrs"}});
constexpr auto kArgAttrs = std::to_array<TextField>({{"attr", 1, "map AttrValue"}});
constexpr auto kUniqueIdEntry = std::to_array<TextField>({{"key", 1, "int"}, {"value", 2, "int"}});
constexpr auto kOpDeprecation =
    std::to_array<TextField>({{"version", 1, "int"}, {"explanation", 2, "bytes"}});
constexpr auto kCheckpointFormatVersion = std::to_array<TextField>({{"LEGACY", 0}, {"V1", 1}, {"V2", 2}});
constexpr auto kFullTypeId = std::to_array<TextField>({{"TFT_UNSET", 0},
                                                       {"TFT_VAR", 1},
                                                       {"TFT_ANY", 2},
                                                       {"TFT_PRODUCT", 3},
                                                       {"TFT_NAMED", 4},
                                                       {"TFT_FOR_EACH", 20},
                                                       {"TFT_CALLABLE", 100},
                                                       {"TFT_BOOL", 200},
                                                       {"TFT_UINT8", 201},
                                                       {"TFT_UINT16", 202},
                                                       {"TFT_UINT32", 203},
                                                       {"TFT_UINT64", 204},
                                                       {"TFT_INT8", 205},
                                                       {"TFT_INT16", 206},
                                                       {"TFT_INT32", 207},
                                                       {"TFT_INT64", 208},
                                                       {"TFT_HALF", 209},
                                                       {"TFT_FLOAT", 210},
                                                       {"TFT_DOUBLE", 211},
                                                       {"TFT_COMPLEX64", 212},
                                                       {"TFT_COMPLEX128", 213},
                                                       {"TFT_STRING", 214},
                                                       {"TFT_BFLOAT16", 215},
                                                       {"TFT_TENSOR", 1000},
                                                       {"TFT_ARRAY", 1001},
                                                       {"TFT_OPTIONAL", 1002},
                                                       {"TFT_LITERAL", 1003},
                                                       {"TFT_ENCODED", 1004},
                                                       {"TFT_SHAPE_TENSOR", 1005},
                                                       {"TFT_DATASET", 10102},
                                                       {"TFT_RAGGED", 10103},
                                                       {"TFT_ITERATOR", 10104},
                                                       {"TFT_MUTEX_LOCK", 10202},
                                                       {"TFT_LEGACY_VARIANT", 10203}});

struct Message {
  std::string_view name;
  std::span<const TextField> fields;
};

constexpr auto kMessages = std::to_array<Message>({
    {"SavedModel", kSavedModel},
    {"MetaGraphDef", kMetaGraphDef},
    {"MetaInfoDef", kMetaInfoDef},
    {"SaverDef", kSaverDef},
    {"CollectionDef", kCollectionDef},
    {"BytesList", kBytesList},
    {"AnyList", kAnyList},
    {"Any", kAny},
    {"AssetFileDef", kAssetFileDef},
    {"SignatureDef", kSignatureDef},
    {"TensorInfo", kTensorInfo},
    {"CooSparse", kCooSparse},
    {"CompositeTensor", kCompositeTensor},
    {"GraphDef", kGraphDef},
    {"VersionDef", kVersionDef},
    {"NodeDef", kNodeDef},
    {"AttrValue", kAttrValue},
    {"ListValue", kListValue},
    {"NameAttrList", kNameAttrList},
    {"TensorShapeProto", kTensorShapeProto},
    {"Dim", kDim},
    {"TensorProto", kTensorProto},
    {"FunctionDefLibrary", kFunctionDefLibrary},
    {"FunctionDef", kFunctionDef},
    {"OpDef", kOpDef},
    {"ArgDef", kArgDef},
    {"AttrDef", kAttrDef},
    {"SavedObjectGraph", kSavedObjectGraph},
    {"SavedConcreteFunction", kSavedConcreteFunction},
    {"CheckpointState", kCheckpointState},
    {"Int64List", kInt64List},
    {"FloatList", kFloatList},
    {"OpList", kOpList},
    {"DebugInfo", kDebugInfo},
    {"FullTypeDef", kFullTypeDef},
    {"ResourceHandleProto", kResourceHandleProto},
    {"DtypeAndShape", kDtypeAndShape},
    {"VariantTensorDataProto", kVariantTensorDataProto},
    {"GradientDef", kGradientDef},
    {"RegisteredGradient", kRegisteredGradient},
    {"ArgAttrEntry", kArgAttrEntry},
    {"ArgAttrs", kArgAttrs},
    {"UniqueIdEntry", kUniqueIdEntry},
    {"OpDeprecation", kOpDeprecation},
    {"enum CheckpointFormatVersion", kCheckpointFormatVersion},
    {"enum FullTypeId", kFullTypeId},
});

}  // namespace

std::span<const TextField> fields_of(std::string_view message) {
  const auto* const found = std::ranges::find(kMessages, message, &Message::name);
  return found == kMessages.end() ? std::span<const TextField>() : found->fields;
}

std::span<const TextField> enumerators_of(std::string_view type) {
  return type.starts_with("enum ") ? fields_of(type) : std::span<const TextField>();
}

TextMessage::TextMessage(std::string_view type) : is_map_(type.starts_with("map ")) {
  if (is_map_) {
    entry_ = {{{"key", 1, "bytes"}, {"value", 2, type.substr(type.find(' ') + 1)}}};
  } else {
    fields_ = fields_of(type);
  }
}

}  // namespace weir::tensorflow
