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
    {"stripped_op_list", 2},
    {"any_info", 3},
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
    {"version", 7},
});
constexpr auto kCollectionDef = std::to_array<TextField>({
    {"node_list", 1, "BytesList"},
    {"bytes_list", 2, "BytesList"},
    {"int64_list", 3},
    {"float_list", 4},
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
    {"experimental_debug_info", 6},
    {"experimental_type", 7},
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
    {"resource_handle_val", 14},
    {"variant_val", 15},
    {"uint32_val", 16, "int"},
    {"uint64_val", 17, "int"},
    {"float8_val", 18, "bytes"},
});
constexpr auto kFunctionDefLibrary = std::to_array<TextField>({
    {"function", 1, "FunctionDef"},
    {"gradient", 2},
    {"registered_gradients", 3},
});
constexpr auto kFunctionDef = std::to_array<TextField>({
    {"signature", 1, "OpDef"},
    {"node_def", 3, "NodeDef"},
    {"ret", 4, "map bytes"},
    {"attr", 5, "map AttrValue"},
    {"control_ret", 6, "map bytes"},
    {"arg_attr", 7},
    {"resource_arg_unique_id", 8},
});
constexpr auto kOpDef = std::to_array<TextField>({
    {"name", 1, "bytes"},
    {"input_arg", 2, "ArgDef"},
    {"output_arg", 3, "ArgDef"},
    {"attr", 4, "AttrDef"},
    {"summary", 5, "bytes"},
    {"description", 6, "bytes"},
    {"deprecation", 8},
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
    {"handle_data", 7},
    {"is_ref", 16, "int"},
    {"experimental_full_type", 17},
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
});

}  // namespace

std::span<const TextField> fields_of(std::string_view message) {
  const auto* const found = std::ranges::find(kMessages, message, &Message::name);
  return found == kMessages.end() ? std::span<const TextField>() : found->fields;
}

}  // namespace weir::tensorflow
