#include "formats/openvino/format.h"

#include <algorithm>

#include "base/check.h"
#include "base/file.h"
#include "formats/openvino/export/exporter.h"
#include "formats/openvino/inference.h"
#include "formats/openvino/opsets.h"
#include "formats/openvino/reader.h"
#include "formats/openvino/spelling.h"
#include "formats/openvino/writer.h"

namespace weir {
namespace openvino {
namespace {

Endpoint endpoint_of(Value value, std::string_view name) {
  Endpoint endpoint{.port = {std::string(name), value.type().dtype, value.type().shape}, .value = value};
  endpoint.aliases = value.node->output_names(value.index);
  std::erase(endpoint.aliases, name);
  if (value.node->op == "Parameter") {
    const BoundedShape shape = BoundedShape::parse(value.node->attributes.get<std::string>("shape"));
    if (shape.bounds) endpoint.dim_bounds = *shape.bounds;
  }
  return endpoint;
}

std::vector<Endpoint> endpoints_of(const std::vector<Value>& values) {
  std::vector<Endpoint> endpoints;
  endpoints.reserve(values.size());
  for (const Value value : values) {
    endpoints.push_back(endpoint_of(value, value.node->output_names(0).front()));
  }
  return endpoints;
}

class IrFile : public ModelFile {
 public:
  explicit IrFile(const Network& network) : source(network.source) {
    format = weir::format("OpenVINO IR {}", network.version);
    graph = network.graph;
    checksum = network.checksum;
  }

  const Op* find_op(const Node& node) const override {
    return is_in_opset(node.op, node.version) ? op_table().find(node.op) : nullptr;
  }

  /// A producer comes before its Result, so a name that both have stands for the value that can be fed.
  Endpoint find_tensor(std::string_view name) const override {
    for (const Node* node : graph->nodes()) {
      for (int index = 0; index < node->output_count(); ++index) {
        if (std::ranges::count(node->output_names(index), name) > 0) {
          return endpoint_of(node->output(index), name);
        }
      }
    }
    return {};
  }

  Attribute source;
};

bool recognizes(const std::filesystem::path& path) { return lower_case_extension(path) == ".xml"; }

std::shared_ptr<ModelFile> read(const std::filesystem::path& path, const LoadOptions& /*options*/) {
  auto file = std::make_shared<IrFile>(read_network(path));
  infer_shapes(file);
  file->signatures.push_back({"", endpoints_of(file->graph->inputs()), endpoints_of(file->graph->outputs())});
  return file;
}

bool is_native(const ModelFile& original, const std::filesystem::path& /*path*/) {
  return dynamic_cast<const IrFile*>(&original) != nullptr;
}

void adopt_constant(Node& node) {
  node.op = "Const";
  node.version = 1;
}

void write_native(const NativeModel& model, const std::filesystem::path& path) {
  write_network(model.file.graph, model.file.signatures.at(0), model.values,
                static_cast<const IrFile&>(model.original).source, path);
}

}  // namespace
}  // namespace openvino

const FormatWriter& openvino_writer() {
  static constexpr FormatWriter kWriter{openvino::recognizes,
                                        openvino::is_native,
                                        openvino::write_native,
                                        openvino::export_target,
                                        [](const std::filesystem::path& /*path*/) { return true; },
                                        openvino::write_exported,
                                        openvino::adopt_constant};
  return kWriter;
}

const Format& openvino_format() {
  static constexpr Format kFormat{"OpenVINO", openvino::recognizes, openvino::read, openvino::op_table};
  return kFormat;
}

}  // namespace weir
