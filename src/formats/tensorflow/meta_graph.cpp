#include "formats/tensorflow/meta_graph.h"

#include <algorithm>
#include <set>

#include "base/check.h"
#include "formats/tensorflow/data_type.h"
#include "formats/tensorflow/fields.h"
#include "formats/tensorflow/object_graph.h"
#include "formats/tensorflow/values.h"
#include "formats/wire.h"

namespace weir::tensorflow {

namespace {

namespace fs = std::filesystem;

using namespace meta_field;

constexpr std::string_view kInitSignature = "__saved_model_init_op";

using Tags = std::set<std::string_view>;

Tags tags_of(std::string_view meta_graph) {
  const std::vector<std::string_view> tags = wire::find_all(wire::find_bytes(meta_graph, MetaInfo), InfoTags);
  return {tags.begin(), tags.end()};
}

/// A protobuf map from strings, sorted, since a file's order means nothing.
std::map<std::string_view, std::string_view> read_map(std::string_view message, uint32_t field) {
  std::map<std::string_view, std::string_view> map;
  for (const std::string_view entry : wire::find_all(message, field)) {
    const auto [key, value] = read_map_entry(entry);
    map[key] = value;
  }
  return map;
}

Tensor string_scalar(const std::string& text) { return Tensor::scalar<std::string_view>(text); }

/// For each object of a TrackableObjectGraph, the key of its value if it is a variable.
std::vector<std::string> checkpoint_keys(const Tensor& object_graph) {
  enum Field : uint8_t { Objects = 1, SavedTensors = 2, SavedName = 1, SavedKey = 3 };
  std::vector<std::string> keys;
  for (const std::string_view message : object_graph.values<std::string_view>()) {
    for (const std::string_view object : wire::find_all(message, Objects)) {
      const std::string_view saved = wire::find_bytes(object, SavedTensors);
      keys.emplace_back(
          wire::find_bytes(saved, SavedName) == "VARIABLE_VALUE" ? wire::find_bytes(saved, SavedKey) : "");
    }
  }
  return keys;
}

class MetaGraphReader {
 public:
  MetaGraphReader(std::string_view message, File& file)
      : message_(message),
        file_(file),
        signatures_(read_map(message, Signatures)),
        collections_(read_map(message, Collections)) {}

  void read_signatures() const {
    for (const auto& [name, message] : signatures_) {
      if (name.starts_with("__saved_model_")) continue;
      Signature& signature = file_.signatures.emplace_back(Signature{std::string(name)});
      for (const auto& [key, info] : read_map(message, Inputs)) add_endpoints(signature.inputs, key, info);
      for (const auto& [key, info] : read_map(message, Outputs)) add_endpoints(signature.outputs, key, info);
    }
    if (file_.signatures.empty()) file_.signatures.push_back(file_.whole_graph_signature());
  }

  void add_restore(const std::string& prefix) const {
    const std::string_view saver = wire::find_bytes(message_, Saver);
    const std::string_view restore = wire::find_bytes(saver, RestoreOp);
    if (restore.empty()) return;
    Initializer initializer{{node_named(restore)}, asset_feeds()};
    initializer.feeds.emplace_back(value_named(wire::find_bytes(saver, PrefixTensor)), string_scalar(prefix));
    restore_captured_variables(*initializer.targets[0], file_.checkpoint(prefix));
    file_.origin.checkpoint = prefix;
    file_.initializers.push_back(std::move(initializer));
  }

  void add_main_op() const {
    const std::string_view name = main_op_name();
    if (!name.empty()) file_.initializers.push_back({{node_named(name)}, asset_feeds()});
  }

 private:
  /// Keras 3 may save a variable under one handle and pass another to its functions, which the restore op
  /// never fills. The object graph says which saved object each captured handle stands for.
  void restore_captured_variables(const Node& restore, const Checkpoint& checkpoint) const {
    constexpr uint32_t kConcreteFunctions = 2;
    constexpr std::string_view kObjectsKey = "_CHECKPOINTABLE_OBJECT_GRAPH";
    if (!checkpoint.has(kObjectsKey)) return;
    std::set<const Variable*> filled;
    for (const Value input : restore.inputs()) filled.insert(input.node->variable.get());
    const auto is_unfilled = [&](Value input) {
      return input.node->op == "VarHandleOp" && input.node->variable &&
             !filled.contains(input.node->variable.get());
    };
    std::vector<const Node*> calls;
    for (const Node* node : file_.graph->nodes()) {
      if (node->op == "StatefulPartitionedCall" && std::ranges::any_of(node->inputs(), is_unfilled))
        calls.push_back(node);
    }
    if (calls.empty()) return;

    const auto functions = read_map(wire::find_bytes(message_, ObjectGraph), kConcreteFunctions);
    const std::vector<std::string> keys = checkpoint_keys(checkpoint.read(kObjectsKey));
    for (const Node* call : calls) {
      const auto function = functions.find(call->attributes.get<FunctionName>("f").name);
      if (function == functions.end()) continue;
      const std::vector<int64_t> objects = captured_objects(function->second);
      if (objects.size() > call->inputs().size()) continue;
      auto input = call->inputs().end() - std::ssize(objects);
      for (const int64_t object : objects) {
        const Value handle = *input++;
        if (!is_unfilled(handle) || object < 0 || object >= std::ssize(keys) || keys[object].empty())
          continue;
        Variable& variable = *handle.node->variable;
        variable.initial = checkpoint.read(keys[object]);
        check(variable.initial.dtype() == variable.dtype &&
                  variable.shape.is_compatible_with(variable.initial.shape()),
              "variable '{}' is {}{}, but is saved as {}", variable.id, variable.dtype, variable.shape,
              variable.initial);
        filled.insert(&variable);
        file_.origin.captured_variables.push_back({variable.id, keys[object], ""});
      }
    }
  }

  /// A sparse or ragged tensor gives one endpoint for each of its parts.
  void add_endpoints(std::vector<Endpoint>& endpoints, std::string_view key, std::string_view info) const {
    if (const std::string_view sparse = wire::find_bytes(info, SparseParts); !sparse.empty()) {
      uint32_t field = 0;
      for (const std::string_view part : {"values", "indices", "dense_shape"}) {
        add_endpoint(endpoints, format("{}/{}", key, part), wire::find_bytes(sparse, ++field), {});
      }
    } else if (const std::string_view composite = wire::find_bytes(info, CompositeParts);
               !composite.empty()) {
      int index = 0;
      for (const std::string_view part : wire::find_all(composite, 2)) {
        add_endpoint(endpoints, format("{}/{}", key, index++), wire::find_bytes(part, TensorName), part);
      }
    } else {
      add_endpoint(endpoints, std::string(key), wire::find_bytes(info, TensorName), info);
    }
  }

  void add_endpoint(std::vector<Endpoint>& endpoints, std::string key, std::string_view tensor,
                    std::string_view info) const {
    // A signature for training may list an op that gives nothing.
    const Node* node = file_.find_node(split_tensor_name(tensor).first);
    Endpoint endpoint = file_.find_tensor(tensor);
    if (!endpoint.value && node != nullptr && node->output_count() == 0) return;
    Port& port = endpoint.port;
    port.name = std::move(key);
    if (port.dtype == DType::Unknown) port.dtype = dtype_from_number(wire::find_integer(info, TensorType));
    const std::vector<std::string_view> shape = wire::find_all(info, TensorShape);
    if (!port.shape.has_rank() && !shape.empty()) port.shape = read_shape(shape.back());
    endpoint.aliases.clear();
    endpoints.push_back(std::move(endpoint));
  }

  Node* node_named(std::string_view name) const {
    Node* node = file_.find_node(split_tensor_name(name).first);
    check(node != nullptr, "loading is to run the node '{}', which does not exist", name);
    return node;
  }

  Value value_named(std::string_view name) const {
    const Value value = file_.find_tensor(name).value;
    check(static_cast<bool>(value), "loading is to feed the tensor '{}', which does not exist", name);
    return value;
  }

  /// The items of a collection that is of the kind `field`.
  std::vector<std::string_view> collection(std::string_view name, uint32_t field) const {
    const auto found = collections_.find(name);
    if (found == collections_.end()) return {};
    return wire::find_all(wire::find_bytes(found->second, field), 1);
  }

  std::string_view main_op_name() const {
    if (const auto signature = signatures_.find(kInitSignature); signature != signatures_.end()) {
      return wire::find_bytes(read_map(signature->second, Outputs)[kInitSignature], TensorName);
    }
    constexpr uint32_t kNodeList = 1;
    for (const std::string_view name : {"saved_model_main_op", "legacy_init_op"}) {
      const std::vector<std::string_view> nodes = collection(name, kNodeList);
      check(nodes.size() <= 1, "the collection '{}' must hold one node, but holds {}", name, nodes.size());
      if (!nodes.empty()) return nodes[0];
    }
    return {};
  }

  /// Each asset's tensor is fed the path of its file.
  std::vector<std::pair<Value, Tensor>> asset_feeds() const {
    constexpr uint32_t kAnyList = 5;
    std::vector<std::string_view> assets = wire::find_all(message_, Assets);
    if (assets.empty()) {
      for (const auto any : collection("saved_model_assets", kAnyList))
        assets.push_back(wire::find_bytes(any, 2));
    }
    std::vector<std::pair<Value, Tensor>> feeds;
    for (const std::string_view asset : assets) {
      const fs::path path = fs::path(file_.folder()) / "assets" / wire::find_bytes(asset, 2);
      feeds.emplace_back(value_named(wire::find_bytes(wire::find_bytes(asset, 1), TensorName)),
                         string_scalar(path));
    }
    return feeds;
  }

  std::string_view message_;
  File& file_;
  std::map<std::string_view, std::string_view> signatures_;
  std::map<std::string_view, std::string_view> collections_;
};

}  // namespace

SharedBytes choose_meta_graph(const SharedBytes& saved_model, const std::vector<std::string>& tags) {
  const std::vector<std::string_view> all = wire::find_all(saved_model.bytes, saved_model_field::MetaGraphs);
  check(!all.empty(), "the SavedModel has no MetaGraph");
  if (tags.empty() && all.size() == 1) return saved_model.share(all[0]);
  const Tags wanted = tags.empty() ? Tags{"serve"} : Tags(tags.begin(), tags.end());
  std::vector<std::string> present;
  for (const std::string_view meta_graph : all) {
    if (tags_of(meta_graph) == wanted) return saved_model.share(meta_graph);
    present.push_back(format("[{}]", tags_of(meta_graph)));
  }
  fail(ErrorCode::NotFound, "no MetaGraph has the tags [{}] (present: {})", wanted, present);
}

std::shared_ptr<File> read_meta_graph(const SharedBytes& message, const fs::path& folder,
                                      const std::string& checkpoint, bool needs_checkpoint) {
  auto file = std::make_shared<File>(message.share(wire::find_bytes(message.bytes, GraphMessage)), folder);
  file->origin.meta_graph = message;
  const MetaGraphReader reader(message.bytes, *file);
  reader.read_signatures();
  std::error_code ignored;
  const bool has_checkpoint = fs::exists(folder / (checkpoint + ".index"), ignored);
  if (!has_checkpoint && fs::is_regular_file(folder / checkpoint, ignored)) {
    unsupported("the checkpoint '{}', of the format from before TensorFlow 0.12,", checkpoint);
  }
  const auto is_variable = [](const Node* node) { return node->variable && !node->variable->is_hidden; };
  if (has_checkpoint || (needs_checkpoint && std::ranges::any_of(file->graph->nodes(), is_variable))) {
    reader.add_restore(checkpoint);
  }
  reader.add_main_op();
  return file;
}

}  // namespace weir::tensorflow
