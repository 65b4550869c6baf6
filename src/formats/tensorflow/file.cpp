#include "formats/tensorflow/file.h"

#include <algorithm>

#include "base/check.h"
#include "formats/edited_file.h"
#include "formats/tensorflow/ops/families.h"
#include "formats/tensorflow/structure.h"

namespace weir::tensorflow {

namespace {

/// `Unknown` if only lowering would tell.
DType declared_dtype(Value value) {
  const Node& node = *value.node;
  const Op* op = op_table().find(node.op);
  return op == nullptr ? DType::Unknown : op->signature.output_dtype(node, value.index);
}

bool is_placeholder(const Node& node) { return node.op == "Placeholder" || node.op == "PlaceholderV2"; }

/// What TensorFlow leaves unused in most graphs: initializers, savers, summaries and the loose ends of
/// branches.
bool is_bookkeeping(const Node& node) {
  if (node.name.starts_with("save/") || node.name.starts_with("save_") || node.op.ends_with("Summary"))
    return true;
  if (node.op == "Const" || node.op == "VarIsInitializedOp" || node.op == "IsVariableInitialized")
    return true;
  if (node.op.starts_with("Placeholder") || node.op == "Assign" || node.op == "ReadVariableOp") return true;
  if (node.op == "Exit" || node.op == "Switch" || (node.variable && !node.variable->is_hidden)) return true;
  const Node* source = node.input(0).node;
  return node.op == "Identity" && source != nullptr &&
         (source->op == "Switch" || source->op.starts_with("Variable"));
}

}  // namespace

File::File(SharedBytes graph_def, const std::filesystem::path& folder)
    : graph_def_(std::move(graph_def)), folder_(path_inside(folder, "")) {
  graph = graph_def_.graph();
}

const File& File::of(const OpContext& op) {
  const auto* edited = dynamic_cast<const EditedFile*>(&op.dialect());
  const auto* file = dynamic_cast<const File*>(edited != nullptr ? edited->original.get() : &op.dialect());
  if (file == nullptr) unsupported("reading a file from a graph that has no folder");
  return *file;
}

const Op* File::find_op(const Node& node) const { return op_table().find(node.op); }

Region File::structure(const Region& region) const { return structure_branches(structure_loops(region)); }

Endpoint File::find_tensor(std::string_view name) const {
  const Value value = graph_def_.find_value(name);
  if (!value) return {};
  Endpoint endpoint{{std::string(name), declared_dtype(value), value.type().shape}, value};
  if (value.index == 0) endpoint.aliases = {value.node->name, value.node->name + ":0"};
  return endpoint;
}

Signature File::whole_graph_signature() const {
  Signature signature;
  std::vector<Endpoint> bookkeeping;
  for (const Node* node : graph->nodes()) {
    if (is_placeholder(*node)) signature.inputs.push_back(find_tensor(node->name + ":0"));
    if (node->is_used()) continue;
    // The second output of a Merge only says which input it took.
    const int count = node->op == "Merge" ? 1 : std::max(node->output_count(), 1);
    for (int index = 0; index < count; ++index) {
      Endpoint output = find_tensor(weir::format("{}:{}", node->name, index));
      if (!output.value || output.port.dtype == DType::Handle) continue;
      (is_bookkeeping(*node) ? bookkeeping : signature.outputs).push_back(std::move(output));
    }
  }
  if (signature.outputs.empty()) signature.outputs = std::move(bookkeeping);
  return signature;
}

const Checkpoint& File::checkpoint(const std::string& prefix) const {
  const std::scoped_lock lock(mutex_);
  return checkpoints_.try_emplace(prefix, folder_, prefix).first->second;
}

}  // namespace weir::tensorflow
