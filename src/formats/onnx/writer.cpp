#include <algorithm>
#include <limits>

#include "base/check.h"
#include "base/replace.h"
#include "formats/onnx/export/exporter.h"
#include "formats/onnx/fields.h"
#include "formats/onnx/format.h"
#include "formats/onnx/graph_writer.h"
#include "formats/onnx/model.h"

namespace weir::onnx {
namespace {

/// The first that has `kExportOpset`.
constexpr int kExportIrVersion = 9;

void write_file(const std::filesystem::path& path, const std::string& bytes) {
  if (bytes.size() > std::numeric_limits<int32_t>::max())
    unsupported("writing an ONNX model of more than 2 GiB");
  replace_file(path, bytes);
}

bool is_native(const ModelFile& original, const std::filesystem::path& /*path*/) {
  return dynamic_cast<const OnnxModel*>(&original) != nullptr;
}

void write_native(const NativeModel& model, const std::filesystem::path& path) {
  const auto& original = static_cast<const OnnxModel&>(model.original);
  std::string bytes = original.other_model_fields;
  Message message(bytes);
  write_graph(message, model.file.graph, model.file.signatures.at(0), original.other_graph_fields,
              original.context());
  std::vector<std::string_view> functions;
  for (const auto& [name, function] : original.context().functions) functions.push_back(function);
  std::ranges::sort(functions, {}, &std::string_view::data);  // As in the file.
  for (const std::string_view function : functions) add_text(message, model_proto::kFunctions, function);
  write_file(path, bytes);
}

void write_exported(const ExportedModel& model, const std::filesystem::path& path) {
  Signature signature;
  const Subgraph graph = export_graph(model, signature);
  std::string bytes;
  Message message(bytes);
  message.add_int64(model_proto::kIrVersion, kExportIrVersion);
  message.add_string(model_proto::kProducerName, "Weir");
  write_graph(message, graph, signature, "", ModelContext{{{}, ""}});
  Message(message, model_proto::kOpsetImport).add_int64(opset_proto::kVersion, kExportOpset);
  for (const ExportedModel::State& state : model.state) {
    Message entry(message, model_proto::kMetadata);
    entry.add_string(entry_proto::kKey, "state:" + state.port.name);
    entry.add_string(entry_proto::kValue, state.output);
  }
  write_file(path, bytes);
}

}  // namespace
}  // namespace weir::onnx

const weir::FormatWriter& weir::onnx_writer() {
  static constexpr FormatWriter kWriter{
      [](const std::filesystem::path& path) { return onnx_format().recognizes(path); },
      onnx::is_native,
      onnx::write_native,
      onnx::export_target,
      [](const std::filesystem::path& /*path*/) { return false; },
      onnx::write_exported,
      [](Node& node) { node.op = onnx::kInitializerOp; }};
  return kWriter;
}
