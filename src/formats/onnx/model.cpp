#include "formats/onnx/model.h"

#include <algorithm>

#include "base/check.h"
#include "base/file.h"
#include "formats/onnx/fields.h"
#include "formats/onnx/format.h"
#include "formats/onnx/op_table.h"
#include "formats/onnx/types.h"
#include "formats/wire.h"
#include "kernels/checksum.h"

namespace weir::onnx {
namespace {

/// An input or initializer as its node describes it. Of any other value only the name is known.
Endpoint endpoint_of(std::string_view name, Value value) {
  return {{std::string(name), value.type().dtype, value.type().shape},
          value,
          value.node->attributes.get_or<std::vector<std::string>>(kDimNames, {})};
}

Endpoint declared_endpoint(std::string_view declaration, Value value) {
  const ValueInfo info = read_value_info(declaration);
  if (info.type.dtype == DType::Unknown) return endpoint_of(info.name, value);
  return {{std::string(info.name), info.type.dtype, info.type.shape}, value, info.dim_names};
}

Value find_value(const Graph& graph, std::string_view name) {
  for (const Node* node : graph.nodes()) {
    for (int index = 0; index < node->output_count(); ++index) {
      if (std::ranges::count(node->output_names(index), name) > 0) return node->output(index);
    }
  }
  return {};
}

bool is_onnx_file(const std::filesystem::path& path) { return lower_case_extension(path) == ".onnx"; }

std::shared_ptr<ModelFile> read_model(const std::filesystem::path& path, const LoadOptions& /*options*/) {
  return std::make_shared<OnnxModel>(read_file(path), std::filesystem::absolute(path).parent_path());
}

}  // namespace

OnnxModel::OnnxModel(const SharedBytes& file, const std::string& folder) : context_{{file, folder}} {
  format = "ONNX";
  checksum = crc32c(file.bytes);
  std::string_view main_graph;
  for (wire::Reader in(file.bytes); in.next();) {
    if (in.field() == model_proto::kGraph) {
      main_graph = in.bytes();
    } else if (in.field() == model_proto::kFunctions) {
      context_.add_function(in.bytes());
    } else {
      other_model_fields += in.encoded();
    }
  }
  if (main_graph.empty()) fail(ErrorCode::DataLoss, "expected an ONNX model, but the file holds no graph");
  context_.opsets = read_opsets(other_model_fields, model_proto::kOpsetImport);

  context_.tensors.may_overwrite = true;
  FileGraph read = read_graph(main_graph, context_);
  context_.tensors.may_overwrite = false;
  graph = std::move(read.graph);
  other_graph_fields = std::move(read.other_fields);
  signatures.push_back(own_signature());
}

Signature OnnxModel::own_signature() const {
  Signature signature;
  for (const Value input : graph->inputs()) signature.inputs.push_back(endpoint_of(input.node->name, input));
  for (const std::string_view declaration : wire::find_all(other_graph_fields, graph_proto::kOutput)) {
    signature.outputs.push_back(declared_endpoint(declaration, graph->outputs()[signature.outputs.size()]));
  }
  return signature;
}

const Op* OnnxModel::find_op(const Node& node) const {
  return op_table().find(context_.functions.contains(node.op) ? kCallOp : node.op);
}

Subgraph OnnxModel::function(const FunctionName& name) const {
  const std::scoped_lock lock(mutex_);
  for (auto [instance, end] = instances_.equal_range(name.name); instance != end; ++instance) {
    if (instance->second.attributes == name.attributes) return instance->second.body;
  }
  return instances_.emplace(name.name, Instance{name.attributes, read_function(name, context_)})->second.body;
}

Endpoint OnnxModel::find_tensor(std::string_view name) const {
  const Value value = find_value(*graph, name);
  if (!value) return {};
  const Attributes& attributes = value.node->attributes;
  if (attributes.has(kDeclaration))
    return declared_endpoint(attributes.get<std::string>(kDeclaration), value);
  if (value.node->op == kInputOp) return endpoint_of(name, value);
  for (const uint32_t field : {graph_proto::kOutput, graph_proto::kValueInfo}) {
    for (const std::string_view declaration : wire::find_all(other_graph_fields, field)) {
      if (value_info_name(declaration) == name) return declared_endpoint(declaration, value);
    }
  }
  return endpoint_of(name, value);
}

}  // namespace weir::onnx

const weir::Format& weir::onnx_format() {
  static constexpr Format kFormat{"ONNX", onnx::is_onnx_file, onnx::read_model, onnx::op_table};
  return kFormat;
}
