#include "api/graphs/mixed_file.h"

#include <algorithm>
#include <array>

#include "api/graphs/custom_ops.h"
#include "api/graphs/vocabulary.h"
#include "base/check.h"
#include "formats/onnx/op_table.h"
#include "formats/openvino/opsets.h"
#include "formats/tensorflow/graph_def.h"
#include "formats/tensorflow/ops/families.h"
#include "formats/tensorflow/structure.h"

namespace weir {
namespace {

struct Family {
  std::string_view prefix;
  /// How `ModelFile::format` starts.
  std::string_view title;
  const OpTable& (*ops)();
  int newest_version;
};

constexpr auto kFamilies = std::to_array<Family>({
    {"onnx", "ONNX", onnx::op_table, onnx::kNewestOpset},
    {"openvino", "OpenVINO", openvino::op_table, openvino::kNewestOpset},
    {"tf", "TensorFlow", tensorflow::op_table, 0},
});

const Family* family_named(std::string_view prefix) {
  const auto* found = std::ranges::find(kFamilies, prefix, &Family::prefix);
  return found == kFamilies.end() ? nullptr : found;
}

const Op* find_in(const Family& family, std::string_view op, int version) {
  return family.prefix == "openvino" && !openvino::is_in_opset(op, version) ? nullptr : family.ops().find(op);
}

/// Null if the op has no format's prefix. Otherwise takes the prefix off.
const Family* take_prefix(std::string_view& op) {
  const size_t dot = op.find('.');
  const Family* family = dot == std::string_view::npos ? nullptr : family_named(op.substr(0, dot));
  if (family != nullptr) op.remove_prefix(dot + 1);
  return family;
}

}  // namespace

MixedFile::MixedFile(std::string_view format) : native(format) {
  check(format.empty() || family_named(format) != nullptr,
        "there is no format '{}'; the formats are onnx, openvino and tf", format);
  this->format = "Weir graph";
  graph = std::make_shared<Graph>();
}

MixedFile::MixedFile(const std::shared_ptr<const ModelFile>& file) {
  ModelFile::operator=(*file);
  original = file;
  for (const Family& family : kFamilies) {
    if (format.starts_with(family.title)) native = family.prefix;
  }
  if (native != "onnx") return;
  for (const Node* node : graph->nodes()) {
    if (node->op.find('.') == std::string::npos) native_version_ = std::max(native_version_, node->version);
  }
}

const Op* MixedFile::find_op(const Node& node) const {
  std::string_view name = node.op;
  if (const Family* family = take_prefix(name)) return find_in(*family, name, node.version);
  const Op* op = nullptr;
  if (original) {
    op = original->find_op(node);
  } else if (const Family* family = family_named(native)) {
    op = find_in(*family, name, node.version);
  }
  if (op == nullptr) op = vocabulary().find(name);
  if (op == nullptr && (is_frame_op(name) || name.starts_with('_'))) op = tensorflow::op_table().find(name);
  return op != nullptr ? op : find_custom_op(name);
}

Subgraph MixedFile::function(const FunctionName& name) const {
  if (const auto found = functions.find(name.name); found != functions.end()) return found->second;
  return original ? original->function(name) : Dialect::function(name);
}

Region MixedFile::structure(const Region& region) const {
  if (std::ranges::none_of(region.graph->nodes(), [](const Node* node) { return is_frame_op(node->op); }))
    return region;
  return tensorflow::structure_branches(tensorflow::structure_loops(region));
}

Endpoint MixedFile::find_tensor(std::string_view name) const {
  const Value value = find_value(*graph, name);
  if (!value) return {};
  const ValueType& type = value.type();
  return {{std::string(name), type.dtype == DType::Reference ? DType::Unknown : type.dtype, type.shape},
          value};
}

std::pair<std::string_view, std::string_view> MixedFile::split_op(const Node& node) const {
  const Op* op = find_op(node);
  if (op == nullptr) return {"", node.op};
  const std::string_view own_name = op->def->name();
  for (const Family& family : kFamilies) {
    const bool is_candidate = family.prefix == native || node.op.starts_with(family.prefix) ||
                              (family.prefix == "tf" && is_frame_op(node.op));
    if (is_candidate && family.ops().find(own_name) == op) return {family.prefix, own_name};
  }
  return {"", node.op};
}

std::string MixedFile::spell(std::string_view format, std::string_view op) const {
  const bool is_bare = format.empty() || format == native || (format == "tf" && is_frame_op(op));
  return is_bare ? std::string(op) : weir::format("{}.{}", format, op);
}

const Op& MixedFile::name_op(Node& node, std::string_view op, int version) const {
  std::string_view bare = op;
  const Family* family = take_prefix(bare);
  node.op = spell(family != nullptr ? family->prefix : "", bare);
  if (family == nullptr && vocabulary().find(bare) == nullptr) family = family_named(native);
  if (family != nullptr && version == 0)
    version = family->prefix == native && native_version_ > 0 ? native_version_ : family->newest_version;
  node.version = version;
  const Op* found = find_op(node);
  if (found == nullptr)
    fail(ErrorCode::NotFound, "there is no op '{}'{}", op,
         version > 0 ? weir::format(" in opset {}", version) : "");
  return *found;
}

bool is_frame_op(std::string_view op) {
  if (op.starts_with("Ref")) op.remove_prefix(3);
  return op == "Enter" || op == "Exit" || op == "Switch" || op == "_SwitchN" || op == "Merge" ||
         op == "NextIteration" || op == "LoopCond" || op == "ControlTrigger";
}

bool starts_next_trip(const Node& node) { return tensorflow::is_op(node, "NextIteration"); }

Value find_value(const Graph& graph, std::string_view name) {
  const auto [node_name, index] = tensorflow::split_tensor_name(name);
  Value by_node;
  for (const Node* node : graph.nodes()) {
    for (int output = 0; output < node->output_count(); ++output) {
      if (std::ranges::count(node->output_names(output), name) > 0) return node->output(output);
    }
    if (!by_node && node->name == node_name && index < node->output_count()) by_node = node->output(index);
  }
  return by_node;
}

}  // namespace weir
